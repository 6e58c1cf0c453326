/* Quantised data as a source of float32, which also says how far from the original its format lets
 * a value be. */
#ifndef LC_GOLDEN_QUANT_ENCODING_H
#define LC_GOLDEN_QUANT_ENCODING_H

#include "core/element.h"
#include "core/tensor.h"

/* For an original value w, whose group's largest magnitude is A, and its span's S, rounding to the
 * nearest code is off by at most
 *
 *     max(of_group * A, of_value * |w|, |w| - reach * A) + of_span * S + floor.
 *
 * A and S come from the original, never from the stored scales, so a scale that is too large
 * cannot excuse the error that it causes. */
typedef struct lc_error_limit {
    float of_group, of_value, reach, of_span, floor;
} lc_error_limit;

typedef enum lc_method {
    LC_ROUNDED,
    LC_CALIBRATED, /* single values may be further off, to help the others: GPTQ, or clipping */
    LC_RESCALED    /* and rows and columns trade factors with other tensors: AWQ, SmoothQuant */
} lc_method;

typedef struct lc_encoding {
    const char *name; /* NULL for floats that are only rearranged, from the type `stored` */
    lc_error_limit limit;
    /* Both are runs along the last axis. A group of 0 is the row, and a span of 0 the tensor. */
    int64_t group, span;
    lc_method method;
    const lc_source *columns; /* factors that were applied after the rounding, or NULL */
    lc_dtype stored;
} lc_encoding;

#define LC_MAX_DECODED 8192 /* values in one call of a decoder */
#define LC_DECODED_UNIT 256 /* no format's block is longer, and each divides it */

/* The start of a decoder's state. */
typedef struct lc_decoder {
    lc_encoding encoding;
    int64_t row_length;
    /* `column` is a multiple of LC_DECODED_UNIT, and so is `count` unless it ends the row. */
    lc_status (*decode)(const struct lc_decoder *self, int64_t row, int64_t column, int64_t count,
                        float *values, lc_error *error);
    void (*destroy)(void *self);
} lc_decoder;

/* Takes over the decoder. */
lc_source lc_decoded_source(lc_decoder *decoder);

/* NULL unless the source is quantised. */
const lc_encoding *lc_encoding_of(const lc_source *source);

/* The type that the source's values were rounded to, which tolerances follow. */
lc_dtype lc_stored_dtype(const lc_source *source);

/* These two are arithmetic, so that loops over them become vector code. Each puts the code's bits
 * into a float's and adds the difference of the biases, which is right for all but subnormal codes.
 */
static inline float lc_e2m1_to_float(uint32_t code) {
    const uint32_t magnitude = code & 7;
    const uint32_t normal = (magnitude << 22) + (126U << 23);
    const uint32_t small = (0U - (magnitude & 1)) & (126U << 23);
    const uint32_t is_normal = 0U - (magnitude > 1);
    return lc_float_from_bits((normal & is_normal) | (small & ~is_normal) | (code & 8) << 28);
}

static inline float lc_e4m3_to_float(uint32_t code) {
    const uint32_t magnitude = code & 127;
    const uint32_t normal =
        ((magnitude << 20) + (120U << 23)) | ((0U - (magnitude == 127)) & 0x7fc00000U);
    const uint32_t small = lc_float_bits((float)(int32_t)magnitude * 0x1p-9F);
    const uint32_t is_normal = 0U - (magnitude > 7);
    return lc_float_from_bits((normal & is_normal) | (small & ~is_normal) | (code & 128) << 24);
}

/* The limits of the float formats, which several containers share. A scale may be half as large
 * again as the group needs, as some quantisers choose it. `of_span` is the smallest step under a
 * scale for the whole tensor, which may be shared with a fused neighbour of 16 times its range. */
#define LC_NVFP4_LIMIT .of_group = 1.0F / 16, .of_value = 0.2F, .reach = 1, .of_span = 4e-5F
#define LC_MXFP4_LIMIT .of_group = 1.0F / 12, .of_value = 0.25F, .reach = 1

#endif
