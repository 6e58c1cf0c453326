/* A shard's bytes are a header and then one measure for each row. They pass between processes of
 * one release, and are no file format. */
#ifndef LC_HOST_COMPARE_SHARD_H
#define LC_HOST_COMPARE_SHARD_H

#include "host/compare/measure.h"

#include <logitcheck/shards.h>

/* Raise the number whenever the header or lc_row_measure changes. */
#define LC_SHARD_SIGNATURE "lcshard2"

typedef struct lc_shard_header {
    char signature[8];
    int64_t batch, first_row, rows, first_column, columns;
    double atol, rtol;
    int32_t dtypes[LC_ROLE_COUNT];
    char device[16];
} lc_shard_header;

static inline size_t lc_shard_size(const lc_shard_header *header) {
    return sizeof *header + (size_t)(header->batch * header->rows) * sizeof(lc_row_measure);
}

#endif
