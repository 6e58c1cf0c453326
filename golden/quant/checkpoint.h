/* A checkpoint's quantised weights, as the floats that they stand for. */
#ifndef LC_GOLDEN_QUANT_CHECKPOINT_H
#define LC_GOLDEN_QUANT_CHECKPOINT_H

#include "golden/quant/schemes.h"

/* Reads the configs in or beside `path`, which may be NULL. */
lc_status lc_read_quantiser(const char *path, lc_quantiser *quantiser, lc_error *error);

/* False for a method whose tensors cannot be decoded. */
bool lc_is_known_quantiser(const lc_quantiser *quantiser);

typedef struct lc_dequantising {
    lc_quantiser quantiser;
    const lc_record *twin; /* a weight whose codes this has too is left as it is; may be NULL */
    const char *only;      /* the name of the one weight to join, or NULL */
    lc_record parts;       /* what was taken out, and is still read; for lc_record_free() */
} lc_dequantising;

/* Puts one decoded tensor in the place of each weight's parts, and takes out the activations'
 * scales. A quantiser that is not known is an error. Messages leave out the path. */
lc_status lc_dequantise(lc_record *record, lc_dequantising *job, lc_error *error);

#endif
