/* The second pass of the row kernel, and its hot loop: the sums of one tile. */
#ifndef LC_HOST_CPU_ROW_SUMS_H
#define LC_HOST_CPU_ROW_SUMS_H

#include "host/cpu/row_tile.h"

/* From cheapest to most general. A tile is summed by the method that suited the one before it,
 * and again if its own sums show that this was not enough. */
typedef enum sum_method {
    SUM_NEAR,   /* every |d| is within POLYNOMIAL_RANGE */
    SUM_MIDDLE, /* or within MIDDLE_RANGE; only the quick pass has a loop for this */
    SUM_FAR,    /* any d, as long as the rounding of b - a does not matter */
    SUM_GENERAL /* keeps that rounding error, and copes with gaps and with w underflowing */
} sum_method;

typedef struct tile_sums {
    vec min_delta, max_delta;
    double weight, drift, excess;
    bool may_beat_rel_diff;
} tile_sums;

/* The next tile of one row, which is fetched from memory while this one is summed. */
typedef struct lookahead {
    const char *address;
    size_t element_size;
} lookahead;

enum {
    CACHE_LINE_FLOATS = 16,
    LOOP_COLUMNS = 2 * LANES > CACHE_LINE_FLOATS ? 2 * LANES : CACHE_LINE_FLOATS
};

SPECIALISED tile_sums sum_tile_as(sum_method method, bool has_gaps, const row_tile *tile,
                                  const lc_row_state *state, const lookahead ahead[2]) {
    const float rounded_centre = (float)state->centre;
    const vec centre = vec_set(rounded_centre);
    const vec centre_error = vec_set((float)(state->centre - rounded_centre));
    const vec peak = vec_set(state->peak);
    /* A little under the record, so that rounding cannot hide a column that beats it. The floor
     * is below any ratio of unequal floats; it spares equal rows the sign of a zero product. */
    const float record = state->rel_diff.value * (1 - 0x1p-22F);
    const vec ratio = vec_set(record > 0x1p-30F ? record : 0x1p-30F);
    const float *golden = tile->golden.values, *port = tile->port.values;

    vec weight = vec_set(0), drift = vec_set(0), excess = vec_set(0);
    vec min_delta = vec_set(INFINITY), max_delta = vec_set(-INFINITY);
    vec_words sign_changes = {0};
    for (int64_t first = 0; first < tile->columns; first += LOOP_COLUMNS) {
#pragma GCC unroll 4
        for (int i = 0; i < LOOP_COLUMNS; i += LANES) {
            const int64_t column = first + i;
            if (i % CACHE_LINE_FLOATS == 0) {
                __builtin_prefetch(ahead[0].address + column * ahead[0].element_size);
                __builtin_prefetch(ahead[1].address + column * ahead[1].element_size);
            }
            const vec a = vec_load(golden + column), b = vec_load(port + column);
            const vec delta = b - a;
            min_delta = vec_quiet_min(delta, min_delta);
            max_delta = vec_quiet_max(delta, max_delta);
            /* ratio * a +- delta differ in sign where |delta| > ratio * |a|: no division. */
            sign_changes |=
                (vec_words)vec_fma(ratio, a, delta) ^ (vec_words)vec_fma(ratio, a, -delta);

            /* NaN on either side is in d, and so reaches `drift`. */
            vec d = delta - centre, depth = a - peak;
            if (method == SUM_GENERAL) {
                d += vec_subtraction_error(b, a, delta) - centre_error;
                depth = vec_quiet_max(depth, vec_set(LC_LOWEST_EXPONENT));
            }
            vec w = vec_exp(depth);
            if (has_gaps)
                w *= vec_load(tile->is_live + column);
            const vec g = method == SUM_NEAR ? vec_small_exp_excess(d) : vec_exp_excess(d);
            weight += w;
            drift = vec_fma(w, d, drift);
            excess = vec_fma(w, g, excess);
        }
    }
    return (tile_sums){min_delta,      max_delta,       vec_sum(weight),
                       vec_sum(drift), vec_sum(excess), vec_any_sign_bit(sign_changes)};
}

static inline tile_sums sum_tile(sum_method method, const row_tile *tile, const lc_row_state *state,
                                 const lookahead ahead[2]) {
    if (method == SUM_NEAR)
        return sum_tile_as(SUM_NEAR, false, tile, state, ahead);
    if (method != SUM_GENERAL)
        return sum_tile_as(SUM_FAR, false, tile, state, ahead);
    if (tile->has_gaps)
        return sum_tile_as(SUM_GENERAL, true, tile, state, ahead);
    return sum_tile_as(SUM_GENERAL, false, tile, state, ahead);
}

/* Whether the first pass already rules out the cheaper methods. */
static inline bool needs_general_sum(const row_tile *tile, float peak) {
    return tile->has_gaps ||
           vec_any(vec_greater(vec_set(LC_LOWEST_EXPONENT), tile->golden_min - vec_set(peak)));
}

/* The cheapest method that is good enough for sums like these, over this range of b - a. */
static inline sum_method method_needed(const tile_sums *sums, vec min_delta, vec max_delta,
                                       double centre) {
    /* Rounding b - a and the centre moves each d by up to 2^-23 * |centre|. While the typical
     * |d| is at least |centre| / 3, that changes `excess` by less than 1e-6 of itself. */
    if (!(16 * sums->excess >= centre * centre * sums->weight))
        return SUM_GENERAL;
    const vec middle = vec_set((float)centre);
    const vec reach = vec_max(max_delta - middle, middle - min_delta);
    if (!vec_any(vec_greater(reach, vec_set(POLYNOMIAL_RANGE))))
        return SUM_NEAR;
    return vec_any(vec_greater(reach, vec_set(MIDDLE_RANGE))) ? SUM_FAR : SUM_MIDDLE;
}

#endif
