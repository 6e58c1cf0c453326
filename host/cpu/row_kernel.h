/* The row kernel, compiled once for each instruction set: include a simd_*.h first.
 * It walks a row in tiles that fit the first-level cache. docs/internals/numerics.md explains it.
 */
#ifndef LC_HOST_CPU_ROW_KERNEL_H
#define LC_HOST_CPU_ROW_KERNEL_H

#include "core/dtype.h"
#include "host/cpu/row_quick.h"

#include <assert.h>

typedef struct row_scan {
    /* These stay in lanes until the span ends. */
    vec min_delta, max_delta;

    lc_row_state state;
    sum_method method;
    /* The bits that the rows' types can have, and that no tile has shown yet. */
    uint32_t golden_unseen, port_unseen;
    quick_scale scale; /* for the state's peak */
} row_scan;

typedef enum quantity {
    GOLDEN_LOGIT,
    PORT_LOGIT,
    ABS_DIFF,
    REL_DIFF
} quantity;

SPECIALISED vec quantity_at(quantity which, const row_tile *tile, int32_t column) {
    const vec a = vec_load(tile->golden.values + column), b = vec_load(tile->port.values + column);
    if (which == GOLDEN_LOGIT || which == PORT_LOGIT)
        return which == GOLDEN_LOGIT ? a : b;
    if (which == ABS_DIFF)
        return vec_abs(b - a);
    return vec_abs(b - a) /
           vec_select(vec_equal(a, vec_set(0)), vec_set(LC_RELATIVE_FLOOR), vec_abs(a));
}

/* Takes the tile's maximum, given by lane, if it beats the record. That happens only a few times
 * in a row, so the hot loop tracks no columns and this one looks for the column afterwards. */
SPECIALISED bool raise_record(quantity which, const row_tile *tile, vec max, lc_extreme *record) {
    if (!vec_any(vec_greater(max, vec_set(record->value))))
        return false;
    const float largest = vec_largest(max);
    for (int32_t column = 0; column < tile->columns; column += LANES) {
        const unsigned found =
            vec_mask_bits(vec_equal(quantity_at(which, tile, column), vec_set(largest)));
        if (found) {
            const int32_t first = column + __builtin_ctz(found);
            /* A leading gap is only a copy of the first live column. */
            const int32_t live = first < tile->first_live ? tile->first_live : first;
            *record = (lc_extreme){largest, tile->first_column + live};
            return true;
        }
    }
    return false;
}

static void raise_rel_diff(const row_tile *tile, lc_extreme *record) {
    vec max = vec_set(-INFINITY);
    for (int32_t column = 0; column < tile->columns; column += LANES)
        max = vec_max(quantity_at(REL_DIFF, tile, column), max);
    raise_record(REL_DIFF, tile, max, record);
}

/* Moves the sums to the golden's new top, if the tile has one. */
static inline void raise_tops(const row_tile *tile, lc_row_state *state) {
    raise_record(PORT_LOGIT, tile, tile->port.max, &state->port_top);
    if (raise_record(GOLDEN_LOGIT, tile, tile->golden.max, &state->golden_top) &&
        state->golden_top.value > state->peak) {
        const int32_t top = state->golden_top.column - tile->first_column;
        const float peak = tile->golden.values[top];
        lc_move_row_state(state, peak, (double)tile->port.values[top] - peak);
    }
}

static int32_t count_not_close(const row_tile *tile, float atol, float rtol) {
    int32_t count = 0;
    for (int32_t column = 0; column < tile->columns; column += LANES) {
        const vec limit =
            vec_set(atol) + vec_set(rtol) * vec_abs(quantity_at(GOLDEN_LOGIT, tile, column));
        vec_mask passes = vec_at_most(quantity_at(ABS_DIFF, tile, column), limit);
        if (tile->has_gaps)
            passes |= vec_equal(vec_load(tile->is_live + column), vec_set(0));
        count += LANES - vec_count(passes);
    }
    return count;
}

static inline void add_sums(const tile_sums *sums, double factor, lc_row_state *state) {
    state->weight += factor * sums->weight;
    state->drift += factor * sums->drift;
    state->excess += factor * sums->excess;
    state->gross_excess += factor * sums->excess;
}

static inline vec max_abs_diff(const tile_sums *sums) {
    return vec_max(-sums->min_delta, sums->max_delta) + vec_set(0); /* which turns -0 into +0 */
}

static inline void add_bits(const row_tile *tile, row_scan *scan) {
    if (!(scan->golden_unseen | scan->port_unseen))
        return;
    scan->state.golden_bits |= vec_or_lanes(tile->golden.bits);
    scan->state.port_bits |= vec_or_lanes(tile->port.bits);
    scan->golden_unseen &= ~scan->state.golden_bits;
    scan->port_unseen &= ~scan->state.port_bits;
}

static inline void add_tile(const row_tile *tile, const lookahead ahead[2], row_scan *scan) {
    lc_row_state *state = &scan->state;
    const float earlier_peak = state->peak;
    raise_tops(tile, state);
    if (state->peak != earlier_peak)
        scan->scale = scale_for_peak(state->peak);

    tile_sums sums;
    sum_method used;
    do {
        used = needs_general_sum(tile, state->peak) ? SUM_GENERAL : scan->method;
        sums = sum_tile(used, tile, state, ahead);
        scan->min_delta = vec_min(sums.min_delta, scan->min_delta);
        scan->max_delta = vec_max(sums.max_delta, scan->max_delta);
        /* Judging by the whole row's range keeps the method from flipping with every tile. */
        scan->method = method_needed(&sums, scan->min_delta, scan->max_delta, state->centre);
    } while (scan->method > used);

    add_sums(&sums, 1, state);
    add_bits(tile, scan);
    if (!tile->has_gaps && vec_any(vec_equal(sums.min_delta, vec_set(-INFINITY))))
        state->port_minus_inf += count_minus_inf(&tile->port, tile->columns);
    raise_record(ABS_DIFF, tile, max_abs_diff(&sums), &state->abs_diff);
    if (sums.may_beat_rel_diff || state->rel_diff.value < 0)
        raise_rel_diff(tile, &state->rel_diff);
}

/* Looks for what the quick pass's bounds leave possible, while the tile is still in the cache. */
static inline void raise_possible_records(const lc_row_span *span, int32_t offset,
                                          const quick_tile *quick, row_tile *tile, row_scan *scan) {
    lc_row_state *state = &scan->state;
    const vec abs_diff = max_abs_diff(&quick->sums);
    /* Both margins are wider than any rounding within QUICK_MAGNITUDE. */
    const vec port_bound = quick->golden_max + quick->sums.max_delta + vec_set(0x1p-10F);
    const vec ratio = vec_set(state->rel_diff.value * (1 - 0x1p-22F));
    const bool may_beat_rel_diff = vec_any(vec_greater(abs_diff, ratio * quick->least_magnitude));
    if (!may_beat_rel_diff && !(scan->golden_unseen | scan->port_unseen) &&
        !vec_any(vec_greater(port_bound, vec_set(state->port_top.value)) |
                 vec_greater(abs_diff, vec_set(state->abs_diff.value))) &&
        !span->count_not_close)
        return;
    load_tile(span, offset, tile, state);
    add_bits(tile, scan);
    raise_record(PORT_LOGIT, tile, tile->port.max, &state->port_top);
    raise_record(ABS_DIFF, tile, abs_diff, &state->abs_diff);
    if (may_beat_rel_diff)
        raise_rel_diff(tile, &state->rel_diff);
}

/* False, with nothing added, when the tile turns out to need both passes. */
static inline bool add_tile_quickly(const lc_row_span *span, int32_t offset,
                                    const lookahead ahead[2], row_tile *tile, row_scan *scan) {
    lc_row_state *state = &scan->state;
    if (scan->method == SUM_GENERAL || tile->has_gaps || span->columns - offset < TILE_COLUMNS ||
        !(fabsf(state->peak) < QUICK_MAGNITUDE && fabs(state->centre) < QUICK_MAGNITUDE))
        return false;
    const quick_job job = {element_address(span->golden, offset),
                           element_address(span->port, offset), ahead, scan->scale.power,
                           (float)state->centre};
    const quick_tile quick = sum_quickly(scan->method, span->golden.dtype, span->port.dtype, &job);
    const vec min_delta = vec_min(quick.sums.min_delta, scan->min_delta);
    const vec max_delta = vec_max(quick.sums.max_delta, scan->max_delta);
    const sum_method needed = method_needed(&quick.sums, min_delta, max_delta, state->centre);
    if (needed > scan->method ||
        vec_any(vec_greater(quick.golden_max, vec_set(state->golden_top.value)) |
                vec_greater(vec_set(state->peak + LC_LOWEST_EXPONENT + 1), quick.golden_min)))
        return false;
    scan->min_delta = min_delta;
    scan->max_delta = max_delta;
    add_sums(&quick.sums, scan->scale.factor, state);
    raise_possible_records(span, offset, &quick, tile, scan);
    return true;
}

static inline lookahead look_ahead(lc_values row, int32_t offset, int32_t columns) {
    /* Near the end, fetch the last whole tile, which stays inside the span. */
    const int32_t next = offset + TILE_COLUMNS, last = columns - TILE_COLUMNS;
    if (last < 0)
        return (lookahead){row.data, 0};
    return (lookahead){element_address(row, next < last ? next : last), element_size(row.dtype)};
}

static void keep_next_token(const lc_row_span *span, lc_row_state *state) {
    const int64_t index = span->next_token - span->first_column;
    if (index < 0 || index >= span->columns)
        return;
    const float a = element_value(span->golden, (int32_t)index);
    const float b = element_value(span->port, (int32_t)index);
    if (!(a <= LC_SUPPRESSED && b <= LC_SUPPRESSED)) {
        state->golden_next = a;
        state->port_next = b;
    }
}

static uint32_t possible_bits(lc_dtype dtype) {
    return dtype == LC_DTYPE_F32 ? UINT32_MAX : dtype == LC_DTYPE_F16 ? 0xffffe000U : 0xffff0000U;
}

/* The centre holds until the golden exceeds `peak`. */
static lc_row_state scan_from(const lc_row_span *span, float peak, double centre) {
    row_scan scan = {.state = lc_empty_row_state(),
                     .min_delta = vec_set(INFINITY),
                     .max_delta = vec_set(-INFINITY),
                     .method = SUM_GENERAL,
                     .golden_unseen = possible_bits(span->golden.dtype),
                     .port_unseen = possible_bits(span->port.dtype),
                     .scale = scale_for_peak(peak)};
    lc_move_row_state(&scan.state, peak, centre);
    const bool may_be_quick = has_quick_sum(span->golden.dtype, span->port.dtype);
    row_tile tile; /* the last one that was loaded */
    for (int32_t offset = 0; offset < span->columns; offset += TILE_COLUMNS) {
        const lookahead ahead[2] = {look_ahead(span->golden, offset, span->columns),
                                    look_ahead(span->port, offset, span->columns)};
        if (!may_be_quick || !add_tile_quickly(span, offset, ahead, &tile, &scan)) {
            if (!load_tile(span, offset, &tile, &scan.state))
                continue;
            add_tile(&tile, ahead, &scan);
        }
        if (span->count_not_close)
            scan.state.not_close += count_not_close(&tile, span->atol, span->rtol);
    }
    scan.state.min_delta = -vec_largest(-scan.min_delta);
    scan.state.max_delta = vec_largest(scan.max_delta);
    keep_next_token(span, &scan.state);
    return scan.state;
}

static lc_row_state scan_span(const lc_row_span *span) {
    assert(lc_is_kernel_dtype(span->golden.dtype) && lc_is_kernel_dtype(span->port.dtype));
    assert(span->first_column >= 0 && span->columns >= 1);
    const lc_row_state state = scan_from(span, -INFINITY, 0);
    const double mean_delta = state.centre + state.drift / state.weight;
    double kl;
    if (lc_row_state_kl(&state, &kl) || state.irregular || !isfinite(mean_delta))
        return state;
    /* In a flat row the top column can be an outlier in b - a, and sums around it cancel. Around
     * the mean they do not, and a second scan from the cache is far cheaper than one in double. */
    return scan_from(span, state.peak, mean_delta);
}

#endif
