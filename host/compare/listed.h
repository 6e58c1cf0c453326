/* A port that lists only its likeliest tokens. The KL over those, plus one bin for all others, is a
 * lower bound on the true KL. */
#ifndef LC_HOST_COMPARE_LISTED_H
#define LC_HOST_COMPARE_LISTED_H

#include "host/case/side.h"
#include "host/compare/measure.h"

/* Makes the rows of each such sequence as wide as the golden's, -inf where nothing is listed. */
lc_status lc_widen_listed_side(const lc_side *golden, lc_side *port, lc_error *error);

/* The same for one. The caller frees its `derived`, whatever this returns. */
lc_status lc_widen_listed_sequence(lc_sequence *sequence, int64_t vocab, lc_error *error);

/* How many tokens a row lists; 0 for one that a server left out. */
int64_t lc_listed_count(const lc_rows *rows, int64_t row);

/* For a job whose port is such a sequence, and whose golden may be projected. */
extern const lc_measurer lc_bound_measurer;

#endif
