/* A weight that a checkpoint keeps in several tensors: codes, scales, and perhaps zero points. Its
 * value is (code - zero) * scale, where a block of rows and columns shares a scale. */
#ifndef LC_GOLDEN_QUANT_PACKED_H
#define LC_GOLDEN_QUANT_PACKED_H

#include "golden/quant/encoding.h"

typedef enum lc_code {
    LC_CODE_UNSIGNED,
    LC_CODE_INT4,
    LC_CODE_INT8,
    LC_CODE_E2M1,
    LC_CODE_E4M3,
    LC_CODE_E5M2
} lc_code;

/* Where the code of row n and column k lies. The lowest bits come first. */
typedef enum lc_packing {
    LC_BYTES,
    LC_NIBBLES,
    LC_NIBBLES_DOWN, /* [N / 2, K] */
    LC_GPTQ_WORDS,   /* [K / 8, N], with scales [G, N] and zeros [G, N / 8] */
    LC_AWQ_WORDS,    /* [K, N / 8], in the order 0 2 4 6 1 3 5 7; scales and zeros as GPTQ's */
    LC_TURNED        /* nibbles of the transposed matrix, as gpt-oss has its experts */
} lc_packing;

/* All sources are borrowed. One that is absent has no ops and no data. */
typedef struct lc_packed {
    lc_decoder base;
    lc_shape shape; /* [N, K], or a stack of those */
    lc_code code;
    lc_packing packing;
    lc_source codes, scales, zeros;
    lc_source groups;  /* each column's, where they are not consecutive */
    lc_source columns; /* a factor for each */
    int64_t row_bytes; /* of the codes */
    int64_t block_rows, block_columns, scale_rows, scale_columns;
    int zero_bits; /* of zeros that are packed down the rows into words; else 0 */
    float zero;    /* added to any that are stored */
    float global;  /* multiplies each scale */
    bool global_divides;
} lc_packed;

static inline bool lc_is_present(const lc_source *source) {
    return source->ops || source->data;
}

/* Copies `packed`. */
lc_status lc_open_packed_source(const lc_packed *packed, lc_source *source, lc_error *error);

#endif
