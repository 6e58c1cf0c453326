/* What a dump holds, and how precise its floats really are. */
#ifndef LC_CLI_INSPECT_INSPECT_H
#define LC_CLI_INSPECT_INSPECT_H

#include "golden/dump.h"

typedef struct lc_inspected_tensor {
    size_t record;
    const lc_tensor *tensor;
    lc_dtype real_dtype; /* a narrower type that holds every value, else the stored one */
} lc_inspected_tensor;

typedef struct lc_inspection {
    const lc_dump *dump;
    lc_inspected_tensor *tensors; /* by record, only the selected name if any; for free() */
    size_t tensor_count;
} lc_inspection;

/* `result` starts zeroed. Free its tensors whatever this returns. */
lc_status lc_inspect(const lc_dump *dump, int threads, lc_inspection *result, lc_error *error);

#endif
