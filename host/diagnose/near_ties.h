/* In a mixture of experts, rounding sends a few tokens to other experts, and their rows are then
 * far off in a right port. */
#ifndef LC_HOST_DIAGNOSE_NEAR_TIES_H
#define LC_HOST_DIAGNOSE_NEAR_TIES_H

#include "host/diagnose/row_errors.h"

/* By a step's name. */
bool lc_may_hold_a_router(const char *name);

/* Whether near ties can be all that puts this step over its floor. */
bool lc_may_be_near_ties(const lc_walk *walk, const lc_row_errors *errors);

/* Sets the walk's has_seen_near_ties, at the first step that may show some. */
void lc_note_near_ties(lc_walk *walk, const lc_row_errors *errors);

#endif
