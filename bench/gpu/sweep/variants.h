/* The kernels that the sweep times. */
#ifndef LC_BENCH_GPU_SWEEP_VARIANTS_H
#define LC_BENCH_GPU_SWEEP_VARIANTS_H

#include "cuda/scan_kernel.h"

#include <vector>

/* For each pair of types that scan_tunings has a line for, but the last. */
std::vector<lc::ScanVariant> sweep_variants();

/* Only reads `count` 16-byte packs of each array, which is the limit for any scan. It leaves the
 * xor of their words spread over read_warps checksums. */
constexpr int read_warps = 132 * 64;

struct Packs {
    const void *data;
    int64_t count;
};

cudaError_t launch_read(Packs first, Packs second, uint32_t *checksums);

#endif
