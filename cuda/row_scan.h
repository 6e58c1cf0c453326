/* The host's half of a row scan: reads rows in place or stages them, and collects the states. */
#ifndef LC_CUDA_ROW_SCAN_H
#define LC_CUDA_ROW_SCAN_H

#include "core/backend.h"
#include "cuda/device.h"

namespace lc {

/* `device` must be current. lc_backend has the contracts. */
lc_status scan_rows(Device &device, const lc_row_job &job, lc_row_state *states, lc_error *error);
lc_status scan_ranges(Device &device, const lc_row_job &job, const lc_column_ranges &ranges,
                      lc_row_state *states, lc_error *error);

} // namespace lc

#endif
