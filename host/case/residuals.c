/* Nothing in a dump says which tensor is the residual stream, so all near ones are tried. */
#include "host/case/residuals.h"

#include "core/dtype.h"
#include "host/case/likeness.h"

#include <stdlib.h>

enum {
    EARLIER_WAYS = 6,    /* the branch plus an earlier tensor, which is the stream */
    DIFFERENCE_WAYS = 3, /* the layer's output less its last branch: the stream in mid-layer */
    LATER_WAYS = 2,      /* the layer's output, which is its last branch plus the stream */
    FARTHEST = 64        /* no layer has more activations than this */
};
_Static_assert(1 + EARLIER_WAYS + DIFFERENCE_WAYS + LATER_WAYS == LC_RESIDUAL_WAYS,
               "all are counted");

/* The tensor that is `steps` away, counting only those of the same shape; or NULL. */
static const lc_tensor *alike_at(const lc_activations *golden, int64_t index, int steps) {
    const lc_tensor *own = golden->items[index];
    const int direction = steps < 0 ? -1 : 1;
    for (int64_t at = index + direction;
         at >= 0 && at < golden->count && llabs(at - index) <= FARTHEST; at += direction) {
        const lc_tensor *other = golden->items[at];
        if (lc_shapes_equal(&other->shape, &own->shape) && lc_dtype_is_float(other->source.dtype))
            steps -= direction;
        if (steps == 0)
            return other;
    }
    return NULL;
}

lc_expected lc_with_residual(const lc_activations *golden, int64_t index, int way) {
    if (way == 0)
        return (lc_expected){.first = golden->items[index]};
    if (way <= EARLIER_WAYS)
        return (lc_expected){alike_at(golden, index, -way), golden->items[index], 1};
    way -= EARLIER_WAYS;
    if (way <= DIFFERENCE_WAYS)
        return (lc_expected){alike_at(golden, index, way + 1), alike_at(golden, index, way), -1};
    return (lc_expected){.first = alike_at(golden, index, way - DIFFERENCE_WAYS)};
}

static lc_status sample_golden(const lc_pair *pair, lc_expected expected, lc_sample *sample,
                               lc_error *error) {
    lc_view view;
    lc_view_golden(&view, NULL, expected, &pair->arrangement);
    return lc_take_sample(&view, pair->arrangement.plan, sample, error);
}

lc_status lc_pair_distance(const lc_pair *pair, lc_expected expected, float *distance,
                           lc_error *error) {
    lc_view view;
    lc_sample golden, port;
    LC_TRY(sample_golden(pair, expected, &golden, error));
    lc_view_port(&view, pair->port, &pair->arrangement);
    LC_TRY(lc_take_sample(&view, pair->arrangement.plan, &port, error));
    *distance = lc_sample_distance(&golden, &port, false);
    return LC_OK;
}

/* Whether `output` less the pair's branch is one or two of the tensors before it: the stream, and
 * perhaps the layer's first branch. Else it is just a neighbour, such as k after q. */
static lc_status is_layer_output(const lc_pairing *pairing, const lc_pair *pair,
                                 const lc_tensor *output, bool *is_output, lc_error *error) {
    lc_sample rest, sum;
    LC_TRY(sample_golden(pair, (lc_expected){output, pair->golden, -1}, &rest, error));
    *is_output = false;
    const lc_activations *golden = &pairing->sides[LC_GOLDEN];
    const int64_t index = pair - pairing->pairs;
    for (int far = 1; far <= 2 * EARLIER_WAYS && !*is_output; far++) {
        const lc_tensor *stream = alike_at(golden, index, -far);
        for (int near = 0; stream && near < far && !*is_output; near++) {
            const lc_tensor *branch = near ? alike_at(golden, index, -near) : NULL;
            LC_TRY(sample_golden(pair, (lc_expected){stream, branch, 1}, &sum, error));
            *is_output = lc_sample_distance(&rest, &sum, false) < LC_CLOSE_DISTANCE;
        }
    }
    return LC_OK;
}

lc_status lc_has_residual(const lc_pairing *pairing, const lc_pair *pair, int way, bool *has,
                          lc_error *error) {
    const lc_expected sum =
        lc_with_residual(&pairing->sides[LC_GOLDEN], pair - pairing->pairs, way);
    float distance = INFINITY, from_stream = INFINITY;
    if (sum.first)
        LC_TRY(lc_pair_distance(pair, sum, &distance, error));
    if (sum.second && distance < LC_CLOSE_DISTANCE)
        LC_TRY(lc_pair_distance(pair, (lc_expected){.first = sum.first}, &from_stream, error));
    *has = distance < LC_CLOSE_DISTANCE && 2 * distance < from_stream;
    return *has && !sum.second ? is_layer_output(pairing, pair, sum.first, has, error) : LC_OK;
}
