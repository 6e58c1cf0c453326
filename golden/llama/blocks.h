/* The quantised block types of GGUF. */
#ifndef LC_GOLDEN_LLAMA_BLOCKS_H
#define LC_GOLDEN_LLAMA_BLOCKS_H

#include "golden/io/file.h"
#include "golden/quant/encoding.h"

typedef struct lc_block_type {
    lc_encoding encoding;
    int values, bytes; /* of one block */
    /* NULL for a type that is only known by name. */
    void (*decode)(const uint8_t *blocks, int64_t count, float *values);
} lc_block_type;

/* NULL for a plain type, and for an unknown one. */
const lc_block_type *lc_find_block_type(uint32_t id);

/* `count` values, a whole number of blocks, from `offset` on. */
lc_status lc_open_block_source(const lc_file *file, int64_t offset, int64_t count,
                               const lc_block_type *type, lc_method method, lc_source *source,
                               lc_error *error);

#endif
