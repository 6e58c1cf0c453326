/* The logits as a step: the errors of the rows that both sides hold. */
#ifndef LC_HOST_DIAGNOSE_LOGIT_ROWS_H
#define LC_HOST_DIAGNOSE_LOGIT_ROWS_H

#include "host/diagnose/row_errors.h"

/* The port's view goes on for this many rows past the golden's last, where it has them. */
#define LC_MAX_ROW_SHIFT 3

typedef struct lc_logit_rows {
    lc_row_errors errors;
    int64_t shared_count; /* 0 unless both sides store whole logits; nothing is measured then */
    lc_view views[LC_ROLE_COUNT];
    int64_t *rows[LC_ROLE_COUNT];
    lc_row_kind *kinds;
} lc_logit_rows;

/* `rows` starts zeroed and must not move. Free it whatever this returns. */
lc_status lc_measure_logit_rows(lc_walk *walk, lc_logit_rows *rows, lc_error *error);
void lc_free_logit_rows(lc_logit_rows *rows);

#endif
