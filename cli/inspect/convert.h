/* Saves a dump of any format as safetensors, without loss. */
#ifndef LC_CLI_INSPECT_CONVERT_H
#define LC_CLI_INSPECT_CONVERT_H

#include "golden/dump.h"

typedef struct lc_conversion {
    const lc_dump *dump; /* its notes say what else the user should know */
    const char *output_path;
    size_t tensor_count;
    int64_t data_bytes;
} lc_conversion;

/* Turns the dump's JSON tensors to float64 where float32 would round them, and notes that. */
lc_status lc_convert(lc_dump *dump, const char *path, int threads, lc_conversion *result,
                     lc_error *error);

#endif
