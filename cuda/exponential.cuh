/* exp(x) and g(x) = exp(x) - 1 - x in float32, each with one special-function instruction. */
#ifndef LC_CUDA_EXPONENTIAL_CUH
#define LC_CUDA_EXPONENTIAL_CUH

#include <cuda_runtime.h>

namespace lc {

#ifdef __CUDACC__
/* Good to 2 ulp; a subnormal result becomes 0. CUDA's intrinsics flush only under -ftz, which
 * would also hide subnormal differences between the rows. The emulator has its own definition. */
__device__ __forceinline__ float exp2_flushing(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}
#endif

__device__ __forceinline__ float fast_exp(float x) {
    constexpr float log2_e = 0x1.715476p+0F;
    return exp2_flushing(x * log2_e);
}

constexpr float series_range = 0.5F;

/* For |x| < series_range: a polynomial through the Chebyshev nodes of g(x) / x^2, good to 1e-6. */
__device__ __forceinline__ float small_exp_excess(float x) {
    float series = 0x1.6e2054p-10F;
    series = fmaf(series, x, 0x1.131b00p-7F);
    series = fmaf(series, x, 0x1.555450p-5F);
    series = fmaf(series, x, 0x1.55534ap-3F);
    series = fmaf(series, x, 0x1.000000p-1F);
    return x * x * series;
}

/* Beyond the series, g exceeds 0.1, so the subtraction keeps the exponential's error below 2e-6.
 * Keeps NaN. */
__device__ __forceinline__ float exp_excess(float x) {
    const float near_zero = small_exp_excess(x);
    const float far_from_zero = (fast_exp(x) - 1.0F) - x;
    return fabsf(x) < series_range ? near_zero : far_from_zero;
}

} // namespace lc

#endif
