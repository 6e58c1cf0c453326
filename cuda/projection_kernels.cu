/* A block takes a row. Loads are one element wide, which suits any width and alignment; the
 * product between these kernels does thousands of operations for each element that they touch. */
#include "cuda/projection_kernels.h"

#include "core/element.h"

#include <cassert>

namespace lc {
namespace {

constexpr int row_threads = 128;

__global__ void __launch_bounds__(row_threads) gather_rows(Gather gather) {
    // 64-bit, as a caller's array may hold more than 2^31 elements.
    const int64_t to = static_cast<int64_t>(blockIdx.x) * gather.width;
    const int64_t from = gather.starts ? __ldg(gather.starts + blockIdx.x) : to;
    for (int i = static_cast<int>(threadIdx.x); i < gather.width; i += row_threads) {
        float value;
        if (gather.dtype == LC_DTYPE_F32) {
            value = __ldg(static_cast<const float *>(gather.values) + from + i);
        } else if (gather.dtype == LC_DTYPE_F64) {
            value =
                static_cast<float>(__ldg(static_cast<const double *>(gather.values) + from + i));
        } else {
            const uint16_t bits = __ldg(static_cast<const uint16_t *>(gather.values) + from + i);
            value = gather.dtype == LC_DTYPE_BF16 ? lc_bf16_to_float(bits) : lc_f16_to_float(bits);
            if (gather.unchanged)
                gather.unchanged[to + i] = bits;
        }
        gather.floats[to + i] = value;
    }
}

/* Each step keeps NaN. The cap turns an infinity into the cap itself. */
__global__ void __launch_bounds__(row_threads) finish_logits(Epilogue epilogue) {
    float *row = epilogue.logits + static_cast<int64_t>(blockIdx.x) * epilogue.columns;
    for (int i = static_cast<int>(threadIdx.x); i < epilogue.columns; i += row_threads) {
        float logit = row[i];
        if (epilogue.bias)
            logit += __ldg(epilogue.bias + i);
        logit *= epilogue.scale;
        if (epilogue.soft_cap != 0)
            logit = epilogue.soft_cap * tanhf(logit / epilogue.soft_cap);
        row[i] = logit;
    }
}

} // namespace

cudaError_t launch_gather(const Gather &gather, cudaStream_t stream) {
    assert(gather.rows >= 1 && gather.width >= 1 && gather.values);
    const cudaLaunchConfig_t grid = grid_of(gather.rows, row_threads, stream);
    return cudaLaunchKernelEx(&grid, gather_rows, gather);
}

cudaError_t launch_epilogue(const Epilogue &epilogue, cudaStream_t stream) {
    assert(epilogue.rows >= 1 && epilogue.columns >= 1 && epilogue.logits);
    if (!epilogue.bias && epilogue.scale == 1 && epilogue.soft_cap == 0)
        return cudaSuccess;
    const cudaLaunchConfig_t grid = grid_of(epilogue.rows, row_threads, stream);
    return cudaLaunchKernelEx(&grid, finish_logits, epilogue);
}

} // namespace lc
