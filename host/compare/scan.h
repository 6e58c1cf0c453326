/* Measures the aligned rows of some cases, and ranks the last compared row of each. */
#ifndef LC_HOST_COMPARE_SCAN_H
#define LC_HOST_COMPARE_SCAN_H

#include "host/compare/result.h"

/* Cases whose rows lie in one matrix on each side. They are one job, so that a GPU is started and
 * waited for only once. */
typedef struct lc_batch {
    lc_measure_job job; /* without pairs or ranks, and with each side's own number of columns */
    lc_case *cases;
    size_t case_count;
    bool skip_masked;
    int top_k;
} lc_batch;

lc_status lc_scan_batch(lc_backend *backend, const lc_batch *batch, lc_error *error);

#endif
