/* Launching the kernels that find the largest logits of some rows. */
#ifndef LC_CUDA_RANK_KERNEL_H
#define LC_CUDA_RANK_KERNEL_H

#include "cuda/scan_kernel.h"

namespace lc {

struct RankArguments {
    DeviceMatrix golden, port;
    const RowTask *tasks; /* only their rows count */
    int pair_count, columns;
    int size; /* of a table: from 1 to `columns` */
};

size_t rank_scratch_bytes(int64_t pair_count, int columns);

/* Fills tables as lc_rank_request describes them. Every pointer is to device memory. It neither
 * allocates nor waits. */
cudaError_t launch_rank(const RankArguments &arguments, void *scratch, lc_extreme *tables,
                        cudaStream_t stream);

} // namespace lc

#endif
