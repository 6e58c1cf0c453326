/* safetensors: an 8-byte header length, a JSON header, then the tensors' bytes with no gaps.
 * These are the header's rules, for both reading and writing. */
#ifndef LC_GOLDEN_SAFETENSORS_HEADER_H
#define LC_GOLDEN_SAFETENSORS_HEADER_H

#include "golden/json/json_document.h"

#define LC_SAFETENSORS_LENGTH_BYTES 8
#define LC_SAFETENSORS_METADATA_KEY "__metadata__"

/* Between a type and its name in the header, such as "BF16". */
const char *lc_safetensors_dtype_name(lc_dtype dtype);
bool lc_find_safetensors_dtype(const char *name, lc_dtype *dtype);

/* The bits of one value of a packed type. */
static inline int64_t lc_packed_bits(lc_dtype dtype) {
    return dtype == LC_DTYPE_F4_PACKED ? 4 : 6;
}

/* Refuses what cJSON lets pass and the format's own parser does not. `text` ends in a NUL. */
lc_status lc_check_header_text(const char *text, size_t length, lc_error *error);

lc_status lc_check_unique_keys(const cJSON *object, lc_error *error);

#endif
