/* Launching the kernels that turn pairs of rows into row states. */
#ifndef LC_CUDA_SCAN_KERNEL_H
#define LC_CUDA_SCAN_KERNEL_H

#include "core/row_state.h"
#include "cuda/scan_tuning.h"

#include <cuda_runtime_api.h>

namespace lc {

/* What a warp loads at once. */
constexpr int tile_columns = 512;

struct DeviceMatrix {
    const char *data;
    int64_t pitch;  /* in bytes */
    lc_dtype dtype; /* F32, BF16 or F16 */
};

struct RowTask {
    int64_t golden_row, port_row;
    int64_t next_token;
    double centre; /* NaN to take b - a at the golden's peak */
};

struct RowResult {
    lc_row_state state;
    double better_centre; /* NaN, unless the row is hard only because its sums cancel */
};

struct Tolerance {
    bool is_checked;
    float atol, rtol;
};

struct ScanArguments {
    DeviceMatrix golden, port;
    const RowTask *tasks;
    int row_count, columns;
    /* Above 0, these are later columns of rows whose earlier ones the results already hold. */
    int first_column;
    Tolerance tolerance;
};

/* How a row is shared among warps. The last part also takes what the others leave. */
struct RowSplit {
    int part_count, part_columns;
    int prefetch_columns;
};

struct ScanVariant {
    ScanTuning tuning;
    void (*kernel)(ScanArguments, RowSplit, lc_row_state *parts);
};

/* The line of scan_tunings for these types. */
const ScanVariant &choose_scan(lc_dtype golden, lc_dtype port);

size_t scan_scratch_bytes(const ScanVariant &variant, int64_t row_count, int columns);

/* Every pointer is to device memory. It neither allocates nor waits. */
cudaError_t launch_scan(const ScanVariant &variant, const ScanArguments &arguments, void *scratch,
                        RowResult *results, cudaStream_t stream);

} // namespace lc

#endif
