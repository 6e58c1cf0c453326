/* Nothing in a dump says which tensor is the residual stream, so all near ones are tried. */
#include "host/case/residuals.h"

#include "core/dtype.h"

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
