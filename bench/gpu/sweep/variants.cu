#include "bench/gpu/sweep/variants.h"

#include "cuda/scan_parts.cuh"

#include <array>
#include <utility>

namespace {

/* As the last four fields of ScanTuning. Only the first two make another kernel. */
constexpr int shapes[][4] = {
    {1, 16, 16, 0}, {1, 16, 16, 1}, {1, 16, 16, 2}, {1, 16, 16, 4}, {1, 16, 4, 1},
    {1, 16, 8, 1},  {1, 16, 8, 2},  {1, 16, 32, 0}, {1, 16, 32, 2}, {1, 16, 47, 2},
    {1, 12, 16, 2}, {1, 20, 16, 0}, {1, 20, 16, 2}, {1, 20, 32, 2}, {2, 16, 16, 2},
    {2, 24, 16, 0}, {2, 24, 32, 2}, {4, 16, 8, 1},  {4, 16, 16, 2}, {4, 16, 32, 2},
};

constexpr auto list_tunings() {
    constexpr size_t type_pairs = std::size(lc::scan_tunings) - 1;
    std::array<lc::ScanTuning, type_pairs * std::size(shapes)> all{};
    for (size_t i = 0; i < all.size(); i++) {
        const lc::ScanTuning &types = lc::scan_tunings[i / std::size(shapes)];
        const int *shape = shapes[i % std::size(shapes)];
        all[i] = {types.golden_dtype, types.port_dtype, shape[0], shape[1], shape[2], shape[3]};
    }
    return all;
}

constexpr auto tunings = list_tunings();

template <size_t... indices>
std::vector<lc::ScanVariant> make_variants(std::index_sequence<indices...> /*all*/) {
    return {lc::make_variant<tunings, indices>()...};
}

constexpr int read_threads = 256;

__device__ __forceinline__ uint32_t xor_of(Packs packs) {
    uint32_t checksum = 0;
#pragma unroll 4
    for (int64_t i = blockIdx.x * read_threads + threadIdx.x; i < packs.count;
         i += int64_t{read_warps} * lc::warp_lanes) {
        const uint4 pack = __ldg(static_cast<const uint4 *>(packs.data) + i);
        checksum ^= pack.x ^ pack.y ^ pack.z ^ pack.w;
    }
    return checksum;
}

__global__ void __launch_bounds__(read_threads)
    read_both(Packs first, Packs second, uint32_t *checksums) {
    const uint32_t checksum = lc::warp_reduce(xor_of(first) ^ xor_of(second),
                                              [](uint32_t a, uint32_t b) { return a ^ b; });
    if (lc::lane_index() == 0)
        checksums[lc::warp_index()] = checksum;
}

} // namespace

std::vector<lc::ScanVariant> sweep_variants() {
    return make_variants(std::make_index_sequence<tunings.size()>());
}

cudaError_t launch_read(Packs first, Packs second, uint32_t *checksums) {
    const cudaLaunchConfig_t grid =
        lc::grid_of(read_warps * lc::warp_lanes / read_threads, read_threads, nullptr);
    return cudaLaunchKernelEx(&grid, read_both, first, second, checksums);
}
