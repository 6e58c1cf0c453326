/* Agreement among the lanes of a warp. All 32 must make each call, and all get the result. */
#ifndef LC_CUDA_WARP_CUH
#define LC_CUDA_WARP_CUH

#include <cuda_runtime.h>

#include <cstdint>

namespace lc {

constexpr int warp_lanes = 32;
constexpr unsigned all_lanes = 0xffffffffU;

__device__ __forceinline__ int lane_index() {
    return static_cast<int>(threadIdx.x % warp_lanes);
}

__device__ __forceinline__ bool any_lane(bool condition) {
    return __any_sync(all_lanes, condition);
}

__device__ __forceinline__ float value_in_lane(float value, int lane) {
    return __shfl_sync(all_lanes, value, lane);
}

/* The lowest lane in which the condition holds; -1 for none. */
__device__ __forceinline__ int first_lane(bool condition) {
    return __ffs(static_cast<int>(__ballot_sync(all_lanes, condition))) - 1;
}

/* `combine` must be commutative, so that all lanes get the same bits. */
template <class Value, class Combine>
__device__ __forceinline__ Value warp_reduce(Value value, Combine combine) {
#pragma unroll
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
    return value;
}

/* Drops NaN. */
__device__ __forceinline__ float warp_max(float value) {
    return warp_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ __forceinline__ int warp_min(int value) {
    return warp_reduce(value, [](int a, int b) { return a < b ? a : b; });
}

template <class Value>
__device__ __forceinline__ Value warp_sum(Value value) {
    return warp_reduce(value, [](Value a, Value b) { return a + b; });
}

__device__ __forceinline__ uint32_t warp_or(uint32_t bits) {
    return warp_reduce(bits, [](uint32_t a, uint32_t b) { return a | b; });
}

/* Which warp of the whole grid this is. */
__device__ __forceinline__ int warp_index() {
    return static_cast<int>(blockIdx.x * (blockDim.x / warp_lanes) + threadIdx.x / warp_lanes);
}

} // namespace lc

#endif
