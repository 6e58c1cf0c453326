/* `inspect` says what a dump holds, and how precise its floats really are. `convert` saves it as
 * safetensors, without loss. Their reports start alike. */
#ifndef LC_CLI_INSPECT_INSPECT_H
#define LC_CLI_INSPECT_INSPECT_H

#include "golden/dump.h"
#include "host/report/renderers.h"

typedef struct lc_inspected_tensor {
    size_t record;
    const lc_tensor *tensor;
    lc_dtype real_dtype;  /* a narrower type that holds every value, else the stored one */
    const char *encoding; /* of quantised values or codes; else NULL */
} lc_inspected_tensor;

typedef struct lc_inspection {
    const lc_dump *dump;
    lc_inspected_tensor *tensors; /* by record, only the selected name if any; for free() */
    size_t tensor_count;
} lc_inspection;

typedef struct lc_conversion {
    const lc_dump *dump; /* its notes say what else the user should know */
    const char *output_path;
    size_t tensor_count;
    int64_t data_bytes;
} lc_conversion;

extern const lc_renderers lc_inspection_renderers, lc_conversion_renderers;

#endif
