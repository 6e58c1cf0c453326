/* The vectors of simd_plain.h in AVX-512 F, BW and DQ. */
#ifndef LC_HOST_CPU_SIMD_AVX512_H
#define LC_HOST_CPU_SIMD_AVX512_H

#include <immintrin.h>
#include <stdint.h>

#define LANES 16

typedef __m512 vec;
typedef __mmask16 vec_mask;
typedef uint32_t vec_words __attribute__((vector_size(64)));

static inline vec vec_set(float value) {
    return _mm512_set1_ps(value);
}

static inline vec vec_load(const float *values) {
    return _mm512_loadu_ps(values);
}

/* One shuffle puts element i into the upper half of lane i and clears the lower half. */
static inline vec vec_load_bf16(const uint16_t *values) {
    const vec_words sources = (vec_words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
                              << 16;
    const __m512i loaded = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)values));
    return (vec)_mm512_maskz_permutexvar_epi16(0xaaaaaaaaU, (__m512i)sources, loaded);
}

static inline vec vec_load_f16(const uint16_t *values) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)values));
}

static inline void vec_store(float *values, vec a) {
    _mm512_storeu_ps(values, a);
}

static inline vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

static inline vec_mask vec_greater(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
}

static inline vec_mask vec_at_most(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

static inline vec_mask vec_equal(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

static inline unsigned vec_mask_bits(vec_mask mask) {
    return mask;
}

static inline vec vec_select(vec_mask mask, vec where_set, vec where_clear) {
    return _mm512_mask_blend_ps(mask, where_clear, where_set);
}

static inline vec vec_max(vec candidate, vec kept) {
    return _mm512_max_ps(candidate, kept);
}

static inline vec vec_min(vec candidate, vec kept) {
    return _mm512_min_ps(candidate, kept);
}

/* See vector_math.h. The mode takes the smaller magnitude and clears its sign. */
#define HAS_VEC_LEAST_MAGNITUDE
static inline vec vec_least_magnitude(vec kept, vec candidate) {
    return _mm512_range_ps(kept, candidate, 0xa);
}

/* Only this instruction set has the next two, which shorten exp(). */
#define HAS_VEC_SCALE

/* a - floor(a) */
static inline vec vec_fraction(vec a) {
    return _mm512_reduce_ps(a, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

/* a * 2^floor(exponent) */
static inline vec vec_scale(vec a, vec exponent) {
    return _mm512_scalef_ps(a, exponent);
}

static inline double vec_sum(vec a) {
    return _mm512_reduce_add_pd(_mm512_cvtps_pd(_mm512_castps512_ps256(a)) +
                                _mm512_cvtps_pd(_mm512_extractf32x8_ps(a, 1)));
}

#endif
