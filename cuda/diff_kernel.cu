/* Every figure of an element-wise comparison in one read of both sides. A block reduces its groups
 * to a state, and a second kernel merges those. The grid depends on the element count alone, so
 * the result does not depend on the size of the GPU. */
#include "cuda/diff_kernel.h"

#include "core/dtype.h"
#include "cuda/float_diff.cuh"
#include "cuda/group.cuh"

#include <cassert>
#include <cub/block/block_reduce.cuh>
#include <cuda_fp16.h>

namespace lc {
namespace {

constexpr int block_threads = 128;
/* Enough work to outweigh a block's reduction, and enough blocks to fill the largest GPU. */
constexpr int min_block_elements = 8 * block_threads * group_elements;
constexpr int max_blocks = 2048;

int count_blocks(int64_t element_count) {
    const int64_t blocks = (element_count + min_block_elements - 1) / min_block_elements;
    return blocks < max_blocks ? static_cast<int>(blocks) : max_blocks;
}

struct MergeStates {
    __device__ __forceinline__ lc_diff_state operator()(const lc_diff_state &a,
                                                        const lc_diff_state &b) const {
        return lc_merge_diff_states(a, b);
    }
};

__device__ __forceinline__ void reduce_block(const lc_diff_state &state, lc_diff_state *results) {
    using BlockReduce = cub::BlockReduce<lc_diff_state, block_threads>;
    __shared__ BlockReduce::TempStorage storage;
    const lc_diff_state merged = BlockReduce(storage).Reduce(state, MergeStates{});
    if (threadIdx.x == 0)
        results[blockIdx.x] = merged;
}

__device__ __forceinline__ int64_t first_group_start(const DiffArguments &diff) {
    return diff.begin - diff.lead + (blockIdx.x * block_threads + threadIdx.x) * group_elements;
}

__device__ __forceinline__ int64_t grid_elements() {
    return gridDim.x * block_threads * group_elements;
}

template <class Word>
__device__ __forceinline__ void
add_in_double(const DiffArguments &diff, lc_dtype reference_dtype, Group<Word> reference,
              lc_dtype port_dtype, Group<Word> port, int64_t start, lc_diff_state &state) {
#pragma unroll 1
    for (int64_t index = start; index < start + group_elements; index++) {
        const lc_element r = lc_decode_element(reference_dtype, reference.pop_front());
        const lc_element p = lc_decode_element(port_dtype, port.pop_front());
        if (index >= diff.begin && index < diff.end)
            lc_add_element(&state, &diff.rule, r, p, index);
    }
}

__global__ void __launch_bounds__(block_threads, 2)
    diff_in_double(DiffArguments diff, FloatRule /* unused */, lc_diff_state *parts) {
    lc_diff_state state = lc_empty_diff_state();
    for (int64_t start = first_group_start(diff); start < diff.end; start += grid_elements()) {
        const auto [reference, port] =
            load_groups<uint64_t>(diff, diff.reference.element_size, diff.port.element_size, start);
        add_in_double(diff, diff.reference.dtype, reference, diff.port.dtype, port, start, state);
    }
    reduce_block(state, parts);
}

/* One side's type: a constant, or with any_dtype a value whose branches are uniform. */
template <int fixed>
struct FloatType {
    lc_dtype dtype;
    int size;

    __device__ explicit FloatType(const DeviceElements &side)
        : dtype(fixed == any_dtype ? side.dtype : static_cast<lc_dtype>(fixed)),
          size(fixed == any_dtype ? side.element_size : (fixed == LC_DTYPE_F32 ? 4 : 2)) {}

    __device__ __forceinline__ float widen(uint32_t bits) const {
        if (size == 4)
            return __uint_as_float(bits);
        switch (dtype) {
        case LC_DTYPE_BF16:
            return __uint_as_float(bits << 16);
        case LC_DTYPE_F16:
            return __half2float(__ushort_as_half(static_cast<uint16_t>(bits)));
        case LC_DTYPE_I16:
            return static_cast<int16_t>(bits);
        case LC_DTYPE_U16:
            return static_cast<uint16_t>(bits);
        case LC_DTYPE_I8:
            return static_cast<int8_t>(bits);
        default:
            if (dtype >= LC_DTYPE_F8_E4M3 && dtype <= LC_DTYPE_F8_E8M0)
                return lc_f8_to_float(dtype, static_cast<uint8_t>(bits));
            return static_cast<uint8_t>(bits);
        }
    }
};

template <int reference_dtype, int port_dtype>
__global__ void __launch_bounds__(block_threads, 3)
    diff_in_float(DiffArguments diff, FloatRule rule, lc_diff_state *parts) {
    const FloatType<reference_dtype> reference_type(diff.reference);
    const FloatType<port_dtype> port_type(diff.port);
    lc_diff_state state = lc_empty_diff_state();
    FloatDiff float_diff;
    for (int64_t start = first_group_start(diff); start < diff.end; start += grid_elements()) {
        const auto [reference, port] =
            load_groups<uint32_t>(diff, reference_type.size, port_type.size, start);
        float r[group_elements], p[group_elements];
#pragma unroll
        for (int i = 0; i < group_elements; i++) {
            r[i] = reference_type.widen(reference.bits[i]);
            p[i] = port_type.widen(port.bits[i]);
        }
        const bool is_whole = start >= diff.begin && start + group_elements <= diff.end;
        if (!is_whole || !float_diff.try_add(rule, r, p, start, state))
            add_in_double(diff, reference_type.dtype, reference, port_type.dtype, port, start,
                          state);
    }
    float_diff.finish(state);
    reduce_block(state, parts);
}

__global__ void __launch_bounds__(block_threads, 1)
    merge_parts(const lc_diff_state *parts, int part_count, lc_diff_state *result) {
    lc_diff_state state = lc_empty_diff_state();
    for (int i = static_cast<int>(threadIdx.x); i < part_count; i += block_threads)
        state = lc_merge_diff_states(state, parts[i]);
    reduce_block(state, result);
}

using DiffKernel = void (*)(DiffArguments, FloatRule, lc_diff_state *);

DiffKernel choose_kernel(const DiffArguments &diff) {
    const lc_dtype reference = diff.reference.dtype, port = diff.port.dtype;
    if (!diff.rule.is_float32 || !lc_dtype_fits_float32(reference) || !lc_dtype_fits_float32(port))
        return diff_in_double;
    if (reference == LC_DTYPE_F32 && port == LC_DTYPE_F32)
        return diff_in_float<LC_DTYPE_F32, LC_DTYPE_F32>;
    if (reference == LC_DTYPE_F32 && port == LC_DTYPE_BF16)
        return diff_in_float<LC_DTYPE_F32, LC_DTYPE_BF16>;
    if (reference == LC_DTYPE_BF16 && port == LC_DTYPE_BF16)
        return diff_in_float<LC_DTYPE_BF16, LC_DTYPE_BF16>;
    if (reference == LC_DTYPE_F16 && port == LC_DTYPE_F16)
        return diff_in_float<LC_DTYPE_F16, LC_DTYPE_F16>;
    return diff_in_float<any_dtype, any_dtype>;
}

} // namespace

size_t diff_scratch_bytes(int64_t element_count) {
    return count_blocks(element_count) * sizeof(lc_diff_state);
}

cudaError_t launch_diff(const DiffArguments &arguments, void *scratch, lc_diff_state *result,
                        cudaStream_t stream) {
    assert(arguments.begin >= 0 && arguments.begin <= arguments.end);
    assert(arguments.lead >= 0 && arguments.lead < group_elements && scratch && result);
    const int blocks = count_blocks(arguments.end - arguments.begin);
    auto *parts = static_cast<lc_diff_state *>(scratch);
    const cudaLaunchConfig_t diff_grid = grid_of(blocks, block_threads, stream);
    const cudaError_t launched = cudaLaunchKernelEx(&diff_grid, choose_kernel(arguments), arguments,
                                                    narrow_rule(arguments.rule), parts);
    if (launched != cudaSuccess)
        return launched;
    const cudaLaunchConfig_t merge_grid = grid_of(1, block_threads, stream);
    return cudaLaunchKernelEx(&merge_grid, merge_parts, parts, blocks, result);
}

} // namespace lc
