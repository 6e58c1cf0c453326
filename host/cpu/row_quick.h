/* Sums a whole tile in one pass, straight from the rows, on the guess that it is like most tiles:
 * no new peak, no gaps, and no need for the rounding error of b - a. It notes just enough to test
 * that guess afterwards, and to rule out records without looking for them. */
#ifndef LC_HOST_CPU_ROW_QUICK_H
#define LC_HOST_CPU_ROW_QUICK_H

#include "host/cpu/row_sums.h"

typedef struct quick_tile {
    tile_sums sums; /* in the units of quick_scale, and without may_beat_rel_diff */
    vec golden_min, golden_max;
    vec least_magnitude; /* of the golden */
} quick_tile;

/* The pass computes exp(a) / 2^power, because a whole power of two costs no operation where
 * subtracting the peak would. `factor` turns that into w. */
typedef struct quick_scale {
    float power;
    double factor;
} quick_scale;

/* Beyond this, `power` would not be exact in vec_exp_over_power(), nor would gaps stand out. */
#define QUICK_MAGNITUDE 1000.0F

static inline quick_scale scale_for_peak(float peak) {
    const double exponent = (double)peak * LOG2_E;
    return (quick_scale){(float)floor(exponent), exp2(floor(exponent) - exponent)};
}

typedef struct quick_job {
    const void *golden, *port; /* the tile's first elements */
    const lookahead *ahead;    /* of both */
    float power, centre;
} quick_job;

SPECIALISED quick_tile sum_quickly_as(sum_method method, lc_dtype golden_dtype, lc_dtype port_dtype,
                                      const quick_job *job) {
    const vec centre = vec_set(job->centre);
    const float power = job->power;
    vec weight = vec_set(0), drift = vec_set(0), excess = vec_set(0);
    vec min_delta = vec_set(INFINITY), max_delta = vec_set(-INFINITY);
    vec golden_min = min_delta, golden_max = max_delta, least_magnitude = min_delta;
    for (int64_t first = 0; first < TILE_COLUMNS; first += LOOP_COLUMNS) {
#pragma GCC unroll 4
        for (int i = 0; i < LOOP_COLUMNS; i += LANES) {
            const int64_t column = first + i;
            if (i % CACHE_LINE_FLOATS == 0) {
                __builtin_prefetch(job->ahead[0].address + column * element_size(golden_dtype));
                __builtin_prefetch(job->ahead[1].address + column * element_size(port_dtype));
            }
            /* NaN on either side reaches `excess`, and the tile is then summed again. */
            const vec a = vec_load_as(golden_dtype, job->golden, column);
            const vec delta = vec_load_as(port_dtype, job->port, column) - a;
            golden_min = vec_quiet_min(golden_min, a);
            golden_max = vec_quiet_max(golden_max, a);
            least_magnitude = vec_least_magnitude(least_magnitude, a);
            min_delta = vec_quiet_min(min_delta, delta);
            max_delta = vec_quiet_max(max_delta, delta);

            const vec w = vec_exp_over_power(a, power), d = delta - centre;
            const vec weighted = w * d;
            weight += w;
            drift += weighted;
            excess = method == SUM_FAR
                         ? vec_fma(w, vec_exp_excess(d), excess)
                         : vec_fma(weighted * d,
                                   method == SUM_NEAR ? vec_near_series(d) : vec_middle_series(d),
                                   excess);
        }
    }
    return (quick_tile){
        {min_delta, max_delta, vec_sum(weight), vec_sum(drift), vec_sum(excess), false},
        golden_min,
        golden_max,
        least_magnitude};
}

SPECIALISED quick_tile sum_types_quickly(sum_method method, lc_dtype golden_dtype,
                                         lc_dtype port_dtype, const quick_job *job) {
    if (method == SUM_NEAR)
        return sum_quickly_as(SUM_NEAR, golden_dtype, port_dtype, job);
    if (method == SUM_MIDDLE)
        return sum_quickly_as(SUM_MIDDLE, golden_dtype, port_dtype, job);
    return sum_quickly_as(SUM_FAR, golden_dtype, port_dtype, job);
}

/* The usual pairs have loops of their own: a float32 golden, or one type on both sides. */
static inline bool has_quick_sum(lc_dtype golden, lc_dtype port) {
    return HAS_FUSED_FMA && (golden == LC_DTYPE_F32 || golden == port);
}

static inline quick_tile sum_quickly(sum_method method, lc_dtype golden, lc_dtype port,
                                     const quick_job *job) {
    if (golden == LC_DTYPE_BF16)
        return sum_types_quickly(method, LC_DTYPE_BF16, LC_DTYPE_BF16, job);
    if (golden == LC_DTYPE_F16)
        return sum_types_quickly(method, LC_DTYPE_F16, LC_DTYPE_F16, job);
    if (port == LC_DTYPE_BF16)
        return sum_types_quickly(method, LC_DTYPE_F32, LC_DTYPE_BF16, job);
    if (port == LC_DTYPE_F16)
        return sum_types_quickly(method, LC_DTYPE_F32, LC_DTYPE_F16, job);
    return sum_types_quickly(method, LC_DTYPE_F32, LC_DTYPE_F32, job);
}

#endif
