/* What all instruction sets build in the same way on their simd_*.h, which is included first. */
#ifndef LC_HOST_CPU_VECTOR_MATH_H
#define LC_HOST_CPU_VECTOR_MATH_H

#include "core/dtype.h"

#include <math.h>

/* For functions whose constant arguments pick a variant of a loop. */
#define SPECIALISED static inline __attribute__((always_inline))

#define ALL_LANES ((1U << LANES) - 1)

#define LOG2_E 0x1.715476p+0F

/* Up to this |x|, the polynomials below need no range reduction. It is just under ln(2) / 2. */
#define POLYNOMIAL_RANGE 0.34F

/* And up to this one, the longer series for g. It covers most bfloat16 ports of trained models. */
#define MIDDLE_RANGE 1.25F

/* Whether vec_fma() rounds only once. */
#ifndef HAS_FUSED_FMA
#define HAS_FUSED_FMA true
#endif

SPECIALISED vec vec_load_as(lc_dtype dtype, const void *values, int64_t index) {
    if (dtype == LC_DTYPE_F32)
        return vec_load((const float *)values + index);
    const uint16_t *halves = (const uint16_t *)values + index;
    return dtype == LC_DTYPE_BF16 ? vec_load_bf16(halves) : vec_load_f16(halves);
}

static inline vec vec_abs(vec a) {
    return (vec)((vec_words)a & 0x7fffffffU);
}

/* vec_max and vec_min where `kept` is not NaN and `candidate` comes from arithmetic, which gives
 * no signalling NaN. Of two zeros, either may result. */
#ifndef HAS_VEC_QUIET_EXTREMES
#define vec_quiet_max vec_max
#define vec_quiet_min vec_min
#endif

/* The smaller of `kept`, which is not negative, and |candidate|. Where that is NaN, either. */
#ifndef HAS_VEC_LEAST_MAGNITUDE
static inline vec vec_least_magnitude(vec kept, vec candidate) {
    return vec_quiet_min(kept, vec_abs(candidate));
}
#endif

static inline bool vec_any(vec_mask mask) {
    return vec_mask_bits(mask) != 0;
}

static inline int vec_count(vec_mask mask) {
    return __builtin_popcount(vec_mask_bits(mask));
}

static inline bool vec_any_sign_bit(vec_words words) {
    const vec signed_ones = (vec)((words & 0x80000000U) | (vec_words)vec_set(1));
    return vec_any(vec_greater(vec_set(0), signed_ones));
}

static inline uint32_t vec_or_lanes(vec_words words) {
    uint32_t bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= words[lane];
    return bits;
}

/* No lane may be NaN. */
static inline float vec_largest(vec a) {
    float largest = a[0];
    for (int lane = 1; lane < LANES; lane++)
        largest = a[lane] > largest ? a[lane] : largest;
    return largest;
}

/* What rounding took from `difference`, which is b - a (Knuth's two-sum). */
static inline vec vec_subtraction_error(vec b, vec a, vec difference) {
    const vec rounded_b = difference + a;
    const vec rounded_a = rounded_b - difference;
    return (b - rounded_b) + (rounded_a - a);
}

/* exp(x) = power * exp(rest), where power is a power of 2 and |rest| <= ln(2) / 2. */
typedef struct reduced_exponent {
    vec power, rest;
} reduced_exponent;

/* Valid for |x| <= 87. NaN reaches `rest`. */
static inline reduced_exponent vec_reduce_exponent(vec x) {
    /* Adding 1.5 * 2^23 rounds to an integer in the low bits; 127 more make it a float exponent. */
    const vec rounder = vec_set(0x1.8p23F + 127);
    const vec biased = vec_fma(x, vec_set(LOG2_E), rounder);
    return (reduced_exponent){(vec)((vec_words)biased << 23),
                              vec_fma(biased - rounder, vec_set(-0x1.62e430p-1F), x)};
}

static inline vec vec_quartic(vec x, const float coefficients[5]) {
    vec sum = vec_set(coefficients[4]);
    for (int power = 3; power >= 0; power--)
        sum = vec_fma(sum, x, vec_set(coefficients[power]));
    return sum;
}

#ifdef HAS_VEC_SCALE
static inline vec vec_exp2(vec exponent) {
    static const float exp2m1_over_x[] = {0x1.62e4bap-1F, 0x1.ebdb56p-3F, 0x1.c91ce6p-5F,
                                          0x1.277852p-7F, 0x1.e97502p-10F};
    const vec fraction = vec_fraction(exponent);
    return vec_scale(vec_fma(vec_quartic(fraction, exp2m1_over_x), fraction, vec_set(1)), exponent);
}
#endif

/* Valid for |x| <= 87, and exactly 1 at 0. */
static inline vec vec_exp(vec x) {
#ifdef HAS_VEC_SCALE
    return vec_exp2(x * vec_set(LOG2_E));
#else
    static const float expm1_over_x[] = {0x1.fffff6p-1F, 0x1.fffdc2p-2F, 0x1.555a70p-3F,
                                         0x1.573b4ap-5F, 0x1.0fa77cp-7F};
    const reduced_exponent e = vec_reduce_exponent(x);
    return e.power * vec_fma(vec_quartic(e.rest, expm1_over_x), e.rest, vec_set(1));
#endif
}

/* exp(x) / 2^power, for a whole `power` below 2^21 and a result that is a normal number. Only a
 * fused product keeps the digits of a large x. */
static inline vec vec_exp_over_power(vec x, float power) {
#ifdef HAS_VEC_SCALE
    return vec_exp2(vec_fma(x, vec_set(LOG2_E), vec_set(-power)));
#else
    static const float exp2m1_over_x[] = {0x1.62e42ap-1F, 0x1.ebf9b8p-3F, 0x1.c6b75ap-5F,
                                          0x1.3ceb6ap-7F, 0x1.5bb92ap-10F};
    const vec rounder = vec_set(0x1.8p23F - power); /* as in vec_reduce_exponent() */
    const vec biased = vec_fma(x, vec_set(LOG2_E), rounder);
    const vec rest = vec_fma(x, vec_set(LOG2_E), rounder - biased);
    const vec mantissa = vec_fma(vec_quartic(rest, exp2m1_over_x), rest, vec_set(1));
    return (vec)((vec_words)mantissa + ((vec_words)biased << 23));
#endif
}

/* g(x) / x^2, where g(x) = exp(x) - 1 - x, for |x| <= ln(2) / 2, to full relative precision. */
static inline vec vec_near_series(vec x) {
    static const float excess_over_square[] = {0x1.0p-1F, 0x1.5554dcp-3F, 0x1.5555bap-5F,
                                               0x1.120b9cp-7F, 0x1.6c6a1cp-10F};
    return vec_quartic(x, excess_over_square);
}

/* The same within MIDDLE_RANGE, good to 5e-7. */
static inline vec vec_middle_series(vec x) {
    static const float from_third[] = {0x1.555478p-5F, 0x1.10e226p-7F, 0x1.6c36e0p-10F,
                                       0x1.afc084p-13F, 0x1.a4acbep-16F};
    const vec from_second = vec_fma(vec_quartic(x, from_third), x, vec_set(0x1.5555dap-3F));
    return vec_fma(from_second, x, vec_set(0.5F));
}

static inline vec vec_small_exp_excess(vec x) {
    return x * x * vec_near_series(x);
}

/* g(x) for |x| <= 87, as power * (1 + rest + g(rest)) - 1 - x. Where power is 1, the terms of
 * first order cancel exactly before g(rest) is added. */
static inline vec vec_exp_excess(vec x) {
    const reduced_exponent e = vec_reduce_exponent(x);
    const vec first_order = vec_fma(e.power, e.rest, (e.power - vec_set(1)) - x);
    return vec_fma(e.power, vec_small_exp_excess(e.rest), first_order);
}

#endif
