/* One side of a comparison, from a file or an array, opened as a list of sequences. */
#ifndef LC_HOST_CASE_SIDE_H
#define LC_HOST_CASE_SIDE_H

#include "host/context.h"

#include <logitcheck/compare.h>

/* What a sequence's rows were given as. */
typedef enum lc_row_content {
    LC_UNNAMED_ROWS, /* logits, unless they fit an LM head */
    LC_LOGITS,
    LC_HIDDEN_STATES,
    LC_LISTED_TOKENS
} lc_row_content;

/* One prompt. Its tokens and mask need not be as long as its logits. */
typedef struct lc_sequence {
    lc_rows logits;
    int64_t *tokens, *attention_mask; /* owned; NULL when absent */
    int64_t token_count, mask_count;
    const lc_record *record; /* NULL for an array */
    lc_row_content content;
    void *derived; /* for free(): the source of `logits`, where that stands in for other rows */
} lc_sequence;

typedef struct lc_side {
    const char *label; /* the location as given, or "the golden array" */
    lc_dump *dump;     /* NULL for an array */
    lc_source array;
    int gpu; /* which GPU holds the array, or LC_NO_GPU */
    lc_sequence *sequences;
    size_t sequence_count;
} lc_side;

/* `label` names an array in messages. `side` starts zeroed and must not move. Close it whatever
 * this returns. */
lc_status lc_side_open(lc_context *context, const lc_logits *logits, const char *label,
                       void *stream, lc_side *side, lc_error *error);

/* Hands out the tokens of all sequences, given one after another. Those that the side already
 * has must agree. */
lc_status lc_side_adopt_tokens(lc_side *side, const int64_t *tokens, size_t count, lc_error *error);

void lc_side_close(lc_side *side);

#endif
