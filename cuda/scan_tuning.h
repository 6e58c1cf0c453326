/* How the scan is laid over a GPU. bench_gpu_sweep tries other values, and prints the fastest as
 * lines for this table. */
#ifndef LC_CUDA_SCAN_TUNING_H
#define LC_CUDA_SCAN_TUNING_H

#include "cuda/runtime.h"

namespace lc {

struct ScanTuning {
    int golden_dtype, port_dtype;
    int block_warps;    /* warps work alone, so this only changes how they are handed out */
    int resident_warps; /* on one multiprocessor; more of them leave each fewer registers */
    /* Longer parts spread a warp's first records and last reduction over more tiles. Shorter ones
     * let a few rows reach every multiprocessor. Changing this changes the results' last bits. */
    int part_tiles;
    int prefetch_tiles; /* how far ahead a warp asks for its data; 0 for not at all */
};

/* The first line that fits both types serves. Each line is a kernel of its own. */
constexpr ScanTuning scan_tunings[] = {
    {LC_DTYPE_F32, LC_DTYPE_F32, 1, 16, 16, 1},
    {LC_DTYPE_F32, LC_DTYPE_BF16, 1, 16, 16, 1},
    {LC_DTYPE_BF16, LC_DTYPE_BF16, 1, 16, 16, 1},
    {any_dtype, any_dtype, 1, 12, 16, 1},
};

} // namespace lc

#endif
