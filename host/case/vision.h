/* The one rule for which tokens belong to an image or a video. */
#ifndef LC_HOST_CASE_VISION_H
#define LC_HOST_CASE_VISION_H

#include "host/case/side.h"
#include "preprocess/preset.h"

typedef enum lc_row_kind {
    LC_TEXT_ROW,   /* and any row of a tensor that has none for each token */
    LC_MARKER_ROW, /* a vision token that stands around the placeholders */
    LC_IMAGE_ROW,  /* a placeholder, whose input is part of a picture */
    LC_DECODED_ROW,
    LC_PADDING_ROW, /* and any other row that is not compared */
    LC_ROW_KIND_COUNT
} lc_row_kind;

typedef struct lc_vision_ids {
    const char *source; /* "mask-ids", "model", "metadata", "tokens" or "none" */
    int64_t *ids;       /* for free() */
    size_t count;
    int64_t slots[LC_VISION_TOKEN_COUNT]; /* which of them is what; LC_NO_TOKEN where none is */
} lc_vision_ids;

/* From the first of: --mask-ids, --model, the golden's metadata, and a known family's ids among the
 * prompt's tokens. `model_ids` are those of options->model when that is set. */
lc_status lc_find_vision_ids(const lc_compare_options *options, const int64_t *model_ids,
                             const lc_sequence *golden, const lc_sequence *port,
                             lc_vision_ids *vision, lc_error *error);

/* Text, marker or image. */
lc_row_kind lc_kind_of_token(const lc_vision_ids *vision, int64_t token);

#endif
