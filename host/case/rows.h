/* Lines up the rows of two tensors within one case, whatever else their records hold. */
#ifndef LC_HOST_CASE_ROWS_H
#define LC_HOST_CASE_ROWS_H

#include "host/case/align.h"

/* What a tensor's rows stand for. The shapes often allow several, and then the values decide. */
typedef enum lc_row_order {
    LC_BY_TOKEN, /* one for each token, or several in a row, such as its heads */
    LC_OWN_ROWS, /* such as patches. A batch's entry owns as large a share as of the placeholders */
    /* Several for each token, but one side or both list all tokens of a head before the next. */
    LC_PORT_BY_HEAD,
    LC_GOLDEN_BY_HEAD,
    LC_BOTH_BY_HEAD,
    LC_ROW_ORDER_COUNT
} lc_row_order;

typedef struct lc_row_plan {
    int64_t stored_rows[LC_ROLE_COUNT];
    lc_row_order order;

    int64_t count; /* 0 where this case has no share */
    int64_t
        *rows[LC_ROLE_COUNT]; /* the stored ones; -1 on both sides where they are not compared */
    int64_t *shared, shared_count; /* which of them are compared */
    lc_row_kind *kinds;
    bool has_token_rows; /* exactly one for each token */
    int64_t heads,
        first_position; /* row i is at the golden's first_position + i / heads; 0 for own rows */
    struct lc_row_plan *next;
} lc_row_plan;

/* Keeps the plans that it has made, as a model's tensors come in few shapes. */
typedef struct lc_planner {
    const lc_alignment *alignment;
    lc_row_plan *plans;
} lc_planner;

/* *found stays the planner's. It is NULL where the counts do not fit that order. */
lc_status lc_plan_rows(lc_planner *planner, int64_t golden_rows, int64_t port_rows,
                       lc_row_order order, const lc_row_plan **found, lc_error *error);
void lc_free_plans(lc_planner *planner);

/* Whether that many rows can be one for each token of the side's record. */
bool lc_are_token_rows(const lc_alignment *alignment, int role, int64_t rows);

/* Which of that many rows, one for each token of the record, is at a position; -1 for none. */
int64_t lc_row_of_position(const lc_alignment *alignment, int role, int64_t rows, int64_t position);

/* The part of `total` items, such as patches, that belongs to one side's entry, by its share of the
 * batch's placeholders. `slot` counts only the image's or only the video's; LC_VISION_TOKEN_COUNT
 * counts both. False where that gives no whole numbers. */
bool lc_find_share(const lc_alignment *alignment, int role, lc_vision_token slot, int64_t total,
                   int64_t *first, int64_t *count);

#endif
