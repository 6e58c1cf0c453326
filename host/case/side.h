/* One side of a check, from a file or from arrays: opened once, and split into its prompts. */
#ifndef LC_HOST_CASE_SIDE_H
#define LC_HOST_CASE_SIDE_H

#include "host/case/role.h"
#include "host/case/view.h"
#include "host/context.h"

#include <logitcheck/compare.h>

/* What a sequence's rows were given as. */
typedef enum lc_row_content {
    LC_NO_ROWS,
    LC_UNNAMED_ROWS, /* logits, unless they fit an LM head */
    LC_LOGITS,
    LC_HIDDEN_STATES,
    LC_LISTED_TOKENS
} lc_row_content;

/* One prompt: a record, or one entry of a record's batch. Its tokens and mask need not be as long
 * as its logits. */
typedef struct lc_sequence {
    const lc_dump *dump;
    const lc_record *record; /* an empty one for a bare array */
    int64_t entry, entry_count;
    /* Where a batch was recorded call by call, its entries take turns. Then these are the record's
     * rows that belong to this one. Otherwise it is NULL, and each entry is one block of rows. */
    int64_t *own_rows;
    int64_t own_row_count, record_row_count;

    int64_t *tokens, *attention_mask; /* NULL when absent */
    int64_t token_count, mask_count;
    int64_t first_row;     /* the position of the first row that the side computed */
    int64_t prefill_rows;  /* 0 unless later positions were decoded */
    int64_t prompt_tokens; /* 0 unless an engine chose the tokens after so many */
    int64_t logprob_range; /* 0 unless -inf stands for anything this far below the row's top */

    lc_row_content content;
    bool lists_every_token;  /* in each row that lists any; known once the rows are widened */
    const lc_tensor *tensor; /* that holds the rows; NULL for a bare array, and without rows */
    lc_rows logits;          /* a count of 0 without rows */
    lc_view *gathered;       /* their source, where they are not one block */
    void *derived;           /* a source that a check put in their place, in its own copy of this */
} lc_sequence;

typedef struct lc_side {
    const char *label; /* the location as given, or "the golden array" */
    lc_dump *dump;     /* also for arrays */
    bool is_file;
    lc_logits array; /* where the caller gave the logits apart; else its data is NULL */
    lc_source array_source;
    int gpu; /* which GPU holds the arrays, or LC_NO_GPU */
    lc_sequence *sequences;
    size_t sequence_count;
} lc_side;

/* `label` names arrays in messages. `side` starts zeroed and must not move. Close it whatever this
 * returns. It has no sequences yet. */
lc_status lc_side_open(lc_context *context, const lc_logits *given, const char *label, void *stream,
                       lc_side *side, lc_error *error);
void lc_side_close(lc_side *side);

static inline bool lc_side_is_open(const lc_side *side) {
    return side->dump != NULL;
}

/* Which tensor of a record gives its rows. */
typedef enum lc_wanted_rows {
    LC_ANY_ROWS,    /* each record must have some, and a lone tensor serves whatever its name */
    LC_NAMED_ROWS,  /* only by a reserved name, since a lone tensor may be an activation */
    LC_NAMED_LOGITS /* the same, and hidden states are an activation too */
} lc_wanted_rows;

/* Lists the sequences. A record that is flat takes the batch of its twin in `other`, which may be
 * NULL, when that has just as many rows: not every dump of a batch says that it is one. */
lc_status lc_split_side(lc_side *side, const lc_side *other, lc_wanted_rows wanted,
                        lc_error *error);

/* Hands out the tokens of all sequences, given one after another. Those that the side already
 * has must agree. */
lc_status lc_side_adopt_tokens(lc_side *side, const int64_t *tokens, size_t count, lc_error *error);

/* What compare and diagnose work on. */
typedef struct lc_sides {
    lc_side golden, port;
    lc_side floor; /* the reference's own run at the port's precision; open only if one was given */
} lc_sides;

/* `options` are settled ones. `sides` starts zeroed and must not move. Close it whatever these
 * return. Tensors may be renamed between the two. */
lc_status lc_open_sides(lc_context *context, const lc_logits *golden, const lc_logits *port,
                        const lc_compare_options *options, lc_sides *sides, lc_error *error);
lc_status lc_split_sides(lc_sides *sides, const lc_compare_options *options, lc_wanted_rows wanted,
                         lc_error *error);

/* Call it after the last read: see lc_dump_check_unchanged(). */
lc_status lc_check_sides_unchanged(const lc_sides *sides, lc_error *error);
void lc_close_sides(lc_sides *sides);

#endif
