/* Vectors of floats for any processor, in the compiler's portable vector types.
 *
 * Every simd_*.h defines these same names, and the kernels are written against them. This one
 * documents them. Loads and stores need no alignment. */
#ifndef LC_HOST_CPU_SIMD_PLAIN_H
#define LC_HOST_CPU_SIMD_PLAIN_H

#include "core/dtype.h"

#define LANES 4

typedef float vec __attribute__((vector_size(16)));
typedef int32_t vec_mask __attribute__((vector_size(16)));
typedef uint32_t vec_words __attribute__((vector_size(16)));

static inline vec vec_set(float value) {
    return (vec){value, value, value, value};
}

static inline vec vec_load(const float *values) {
    vec loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

static inline vec vec_load_bf16(const uint16_t *values) {
    return (vec)((vec_words){values[0], values[1], values[2], values[3]} << 16);
}

static inline vec vec_load_f16(const uint16_t *values) {
    return (vec){lc_f16_to_float(values[0]), lc_f16_to_float(values[1]), lc_f16_to_float(values[2]),
                 lc_f16_to_float(values[3])};
}

static inline void vec_store(float *values, vec a) {
    memcpy(values, &a, sizeof a);
}

#define HAS_FUSED_FMA false

/* a * b + c, fused only where that is fast. */
static inline vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}

/* Comparisons are false for NaN. */
static inline vec_mask vec_greater(vec a, vec b) {
    return a > b;
}

static inline vec_mask vec_at_most(vec a, vec b) {
    return a <= b;
}

static inline vec_mask vec_equal(vec a, vec b) {
    return a == b;
}

/* Bit i is lane i. */
static inline unsigned vec_mask_bits(vec_mask mask) {
    const vec_mask bits = mask & (vec_mask){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

static inline vec vec_select(vec_mask mask, vec where_set, vec where_clear) {
    return (vec)((mask & (vec_mask)where_set) | (~mask & (vec_mask)where_clear));
}

/* Both give `kept` where `candidate` is NaN. */
static inline vec vec_max(vec candidate, vec kept) {
    return vec_select(candidate > kept, candidate, kept);
}

static inline vec vec_min(vec candidate, vec kept) {
    return vec_select(candidate < kept, candidate, kept);
}

/* The sum of the lanes, added in double. */
static inline double vec_sum(vec a) {
    return ((double)a[0] + a[1]) + ((double)a[2] + a[3]);
}

#endif
