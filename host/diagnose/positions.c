/* Compares the position ids with each other, and with the ones that we build. */
#include "preprocess/positions.h"

#include "host/case/dump_prompt.h"
#include "host/diagnose/walk.h"

#include <inttypes.h>
#include <stdlib.h>

/* All ids are [3, count]. */
typedef struct id_pair {
    lc_walk *walk;
    lc_prompt prompt; /* may have no tokens */
    int64_t count;
    double *golden, *port, *built;
    int64_t first; /* the first token at which they differ */
} id_pair;

static bool is_real(const id_pair *pair, int64_t at) {
    return !pair->prompt.attention_mask || pair->prompt.attention_mask[at];
}

static bool is_vision(const id_pair *pair, int64_t at) {
    return pair->prompt.tokens && lc_is_placeholder(pair->walk, pair->prompt.tokens[at]);
}

/* The first token where a's axes differ from the given axes of b, or -1. */
static int64_t first_difference(const id_pair *pair, const double *a, const double *b,
                                const int axes[3]) {
    for (int64_t at = 0; at < pair->count; at++)
        for (int axis = 0; axis < 3 && is_real(pair, at); axis++)
            if (a[axis * pair->count + at] != b[axes[axis] * pair->count + at])
                return at;
    return -1;
}

static const int same_axes[3] = {0, 1, 2};

/* Whether the port's ids from `begin` to `end` are the golden's plus one constant. */
static bool is_shifted(const id_pair *pair, int64_t begin, int64_t end) {
    const double shift = pair->port[begin] - pair->golden[begin];
    for (int64_t i = 0; i < 3 * pair->count; i++)
        if (i % pair->count >= begin && i % pair->count < end && is_real(pair, i % pair->count) &&
            pair->port[i] - pair->golden[i] != shift)
            return false;
    return true;
}

static int64_t end_of_prompt(const id_pair *pair) {
    return (pair->first / pair->prompt.length + 1) * pair->prompt.length;
}

static bool is_offset(const id_pair *pair) {
    int64_t start = pair->first - pair->first % pair->prompt.length;
    while (!is_real(pair, start))
        start++;
    const double shift = pair->port[start] - pair->golden[start];
    return start == pair->first && is_shifted(pair, start, end_of_prompt(pair)) &&
           lc_add_cause(pair->walk->result, LC_CAUSE("positions-offset", shift),
                        "every position is the golden's %+g", shift);
}

static bool is_plain_count(const id_pair *pair) {
    bool covers_vision = !pair->prompt.tokens;
    for (int64_t at = 0; at < pair->count; at++) {
        const bool follows = at % pair->prompt.length && is_real(pair, at - 1);
        if (is_real(pair, at) && (pair->port[pair->count + at] != pair->port[at] ||
                                  pair->port[2 * pair->count + at] != pair->port[at] ||
                                  (follows && pair->port[at] != pair->port[at - 1] + 1)))
            return false;
        covers_vision |= is_vision(pair, at);
    }
    return covers_vision &&
           lc_add_cause(pair->walk->result, LC_CAUSE("positions-1d", NAN),
                        "the port counts 0, 1, 2, ... on all three axes, also inside images");
}

static bool has_swapped_axes(const id_pair *pair) {
    static const struct {
        int axes[3];
        const char *names;
    } orders[] = {{{0, 2, 1}, "time, width, height"},
                  {{1, 0, 2}, "height, time, width"},
                  {{1, 2, 0}, "height, width, time"},
                  {{2, 0, 1}, "width, time, height"},
                  {{2, 1, 0}, "width, height, time"}};
    for (size_t i = 0; i < LC_COUNT_OF(orders); i++)
        if (first_difference(pair, pair->port, pair->golden, orders[i].axes) < 0)
            return lc_add_cause(
                pair->walk->result,
                LC_CAUSE(i == 0 ? "positions-hw-swapped" : "positions-axes-swapped", NAN),
                "the port's axes are exactly the golden's %s", orders[i].names);
    return false;
}

static bool resumes_wrongly(const id_pair *pair) {
    const int64_t first = pair->first;
    int64_t end = first, block = 0;
    while (end < end_of_prompt(pair) && !is_vision(pair, end))
        end++;
    while (block < first && is_vision(pair, first - 1 - block))
        block++;
    if (!block || end == first || !is_shifted(pair, first, end))
        return false;
    const double shift = pair->port[first] - pair->golden[first],
                 start = pair->golden[first - block];
    return lc_add_cause(pair->walk->result, LC_CAUSE("positions-after-image", shift),
                        "the text after an image of %" PRId64
                        " tokens resumes %g past its start, and not %g",
                        block, pair->port[first] - start, pair->golden[first] - start);
}

static bool loses_delta(const id_pair *pair) {
    const int64_t first = pair->first, index = first % pair->prompt.length;
    const double shift = pair->port[first] - pair->golden[first];
    const bool counts_tokens = pair->port[first] == (double)index;
    return index > 0 && !is_vision(pair, first) && is_shifted(pair, first, end_of_prompt(pair)) &&
           counts_tokens &&
           lc_add_cause(pair->walk->result, LC_CAUSE("positions-decode-delta", -shift),
                        "from token %" PRId64
                        "%s the port uses the token's index, which drops the delta of %g",
                        first,
                        index == pair->walk->alignment->prefill_rows ? ", the first decoded one,"
                                                                     : " on",
                        -shift);
}

static bool has_other_time_step(const id_pair *pair) {
    const int64_t first = pair->first;
    if (!is_vision(pair, first))
        return false;
    for (int64_t at = first; at < pair->count && is_vision(pair, at); at++)
        if (pair->port[pair->count + at] != pair->golden[pair->count + at] ||
            pair->port[2 * pair->count + at] != pair->golden[2 * pair->count + at])
            return false;
    return lc_add_cause(
        pair->walk->result,
        LC_CAUSE("positions-time-step", pair->port[first] - pair->golden[first]),
        "inside a vision block only the time axis differs: %g in the port against %g",
        pair->port[first], pair->golden[first]);
}

/* Where both would fit, the first decoded row tells a lost delta from a wrong start. */
static bool starts_at_decoding(const id_pair *pair) {
    return pair->walk->alignment->prefill_rows &&
           pair->first % pair->prompt.length == pair->walk->alignment->prefill_rows &&
           loses_delta(pair);
}

static bool (*const detectors[])(const id_pair *pair) = {
    is_offset,       is_plain_count, has_swapped_axes,   starts_at_decoding,
    resumes_wrongly, loses_delta,    has_other_time_step};

static void blame(const id_pair *pair, const char *reference) {
    lc_diagnosis *result = pair->walk->result;
    const int64_t at = pair->first, count = pair->count;
    lc_blame_stage(result, "positions",
                   "token %" PRId64 " has (%g, %g, %g) in the port, and (%g, %g, %g) in %s", at,
                   pair->port[at], pair->port[count + at], pair->port[2 * count + at],
                   pair->golden[at], pair->golden[count + at], pair->golden[2 * count + at],
                   reference);
    if (pair->built && first_difference(pair, pair->port, pair->built, same_axes) < 0) {
        lc_add_cause(result, LC_CAUSE("reference-positions", NAN),
                     "the port follows the rules of %s, and the golden does not",
                     pair->walk->model.preset.name);
        return;
    }
    for (size_t i = 0; i < LC_COUNT_OF(detectors); i++)
        if (detectors[i](pair))
            return;
    bool has_vision = false;
    for (int64_t i = 0; i < pair->count; i++)
        has_vision |= is_vision(pair, i);
    lc_add_message(&result->candidates, has_vision
                                            ? "another grid, merge size or rule for blocks; "
                                              "`logitcheck positions` prints the right ids"
                                            : "positions that count a slot of the cache, or a "
                                              "token, which the prompt does not have");
}

/* Leaves `built` NULL where the dump does not hold enough. */
static lc_status build_own_ids(id_pair *pair, lc_error *error) {
    int64_t *ids = lc_allocate(3 * pair->count + pair->prompt.batch, sizeof *ids);
    if (!ids)
        return lc_out_of_memory(error);
    const bool is_built =
        pair->prompt.tokens && lc_build_positions(&pair->walk->model, &pair->prompt, ids,
                                                  ids + 3 * pair->count, NULL) == LC_OK;
    pair->built = is_built ? lc_allocate(3 * pair->count, sizeof *pair->built) : NULL;
    for (int64_t i = 0; pair->built && i < 3 * pair->count; i++)
        pair->built[i] = (double)ids[i];
    free(ids);
    return is_built && !pair->built ? lc_out_of_memory(error) : LC_OK;
}

static lc_status compare_ids(id_pair *pair, const lc_tensor *golden, const lc_tensor *port,
                             lc_error *error) {
    lc_walk *walk = pair->walk;
    lc_diagnosis *result = walk->result;
    LC_TRY(build_own_ids(pair, error));
    if (golden)
        LC_TRY(lc_read_position_ids(golden, pair->prompt.batch, pair->prompt.length, &pair->golden,
                                    error));
    const int64_t golden_fault =
        golden && pair->built ? first_difference(pair, pair->golden, pair->built, same_axes) : -1;
    if (golden_fault >= 0)
        lc_add_message(&result->warnings,
                       "the golden's position_ids leave the rules of %s at token %" PRId64 "%s",
                       walk->model.preset.name, golden_fault,
                       walk->options->model ? "" : "; is that the model? --model says which");
    /* Our own ids stand in for the golden's only where the user has given the model. */
    if (!golden && walk->options->model) {
        pair->golden = pair->built;
        pair->built = NULL;
    }
    if (!port || !pair->golden) {
        lc_add_message(&result->untested, "positions");
        return LC_OK;
    }
    walk->compared_stages++;
    lc_error cause;
    const lc_status status =
        lc_read_position_ids(port, pair->prompt.batch, pair->prompt.length, &pair->port, &cause);
    if (status == LC_ERROR_INCOMPARABLE)
        lc_blame_stage(result, "positions", "the port's %s", cause.message);
    else if (status != LC_OK)
        return lc_fail(error, status, "%s", cause.message);
    else if ((pair->first = first_difference(pair, pair->port, pair->golden, same_axes)) >= 0)
        blame(pair, golden ? "the golden" : "our own ids");
    else
        lc_add_message(&result->matched, "positions: equal%s",
                       !golden                           ? " to our own ids"
                       : pair->built && golden_fault < 0 ? ", and as we build them"
                                                         : "");
    return LC_OK;
}

lc_status lc_diagnose_positions(lc_walk *walk, lc_error *error) {
    const lc_tensor *golden = lc_record_named(walk->sides[LC_GOLDEN], LC_NAME_POSITION_IDS);
    const lc_tensor *port = lc_record_named(walk->sides[LC_PORT], LC_NAME_POSITION_IDS);
    id_pair pair = {.walk = walk, .prompt = walk->prompt};
    if (!pair.prompt.tokens && golden) {
        const lc_shape *shape = &golden->shape;
        const bool has_axes =
            shape->rank > 1 && (shape->sizes[0] == 3 || shape->sizes[shape->rank - 1] == 3);
        pair.prompt.batch = shape->rank == 3                ? shape->sizes[shape->sizes[0] == 3]
                            : shape->rank == 2 && !has_axes ? shape->sizes[0]
                                                            : 1;
        pair.prompt.length =
            lc_shape_count(shape) / (has_axes ? 3 : 1) / lc_max(pair.prompt.batch, 1);
    }
    pair.count = pair.prompt.batch * pair.prompt.length;
    if (pair.count != walk->prompt.length)
        pair.prompt.attention_mask = NULL;
    if (!pair.count) {
        lc_add_message(&walk->result->untested, "positions");
        return LC_OK;
    }
    const lc_status status = compare_ids(&pair, golden, port, error);
    free(pair.golden);
    free(pair.port);
    free(pair.built);
    return status;
}
