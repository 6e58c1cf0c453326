/* A side's positions, and which of them are real. Index i is the ith real one. */
#ifndef LC_HOST_CASE_TIMELINE_H
#define LC_HOST_CASE_TIMELINE_H

#include "host/case/side.h"

typedef struct lc_timeline {
    const lc_sequence *sequence;
    int64_t length, first_row;
    int64_t token_start; /* the position of its first token, if it holds only its own rows' */
    int64_t token_end;   /* and that after its last */
    bool holds_last_row_only;
    int64_t *real; /* for free() */
    int64_t count;
} lc_timeline;

/* `whole_length` is the other side's, or 0. */
lc_timeline lc_lay_out(const lc_sequence *sequence, int64_t first_row, int64_t whole_length);

bool lc_is_real(const lc_timeline *line, int64_t position);
int64_t lc_count_real(const lc_timeline *line);
int64_t lc_token_at_position(const lc_timeline *line, int64_t position);

/* Lists the positions that the mask of `padded_like` keeps. Tokens past the last row come too,
 * after `count`: generation leaves one, which was never fed back. */
lc_status lc_list_real(lc_timeline *line, lc_timeline padded_like, lc_error *error);

/* Both give -1 where there is none. `index` may be up to `count`. */
int64_t lc_token_at(const lc_timeline *line, int64_t index);
int64_t lc_row_at(const lc_timeline *line, int64_t index);

#endif
