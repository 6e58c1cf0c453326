/* A shard's bytes are a header and then one measure for each row. */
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

size_t lc_v1_measure_size(void);
lc_row_measure lc_read_v1_measure(const void *bytes);

static inline bool lc_is_v1_shard(const void *header) {
    return memcmp(header, "lcshard1", sizeof LC_SHARD_SIGNATURE - 1) == 0;
}

static inline size_t lc_measure_size(const lc_shard_header *header) {
    return lc_is_v1_shard(header) ? lc_v1_measure_size() : sizeof(lc_row_measure);
}

static inline size_t lc_shard_size(const lc_shard_header *header) {
    return sizeof *header + (size_t)(header->batch * header->rows) * lc_measure_size(header);
}

#endif
