/* Finds an image's markers that no mask covers, such as SmolVLM's row, column and wrapper tokens.
 * The model was not trained to predict anything after them, so their rows are its noisiest. */
#ifndef LC_HOST_CASE_MARKERS_H
#define LC_HOST_CASE_MARKERS_H

#include "golden/json/tokenizer.h"
#include "host/case/align.h"

/* Gives their places the kind LC_MARKER_ROW. The ids come from the first of: the golden's metadata
 * `marker_token_ids`, their spelling in `tokenizer` (which may be NULL), and the prompt's
 * structure. A token counts only beside a picture, and only if the golden holds the tokens: a port
 * must not be able to loosen its own gates. */
lc_status lc_find_markers(const lc_tokenizer *tokenizer, lc_alignment *alignment, lc_error *error);

/* Whether a tokenizer could change what lc_find_markers() finds. */
bool lc_markers_need_tokenizer(const lc_alignment *alignment);

#endif
