/* Which rows of a step are over its floor. */
#ifndef LC_HOST_DIAGNOSE_ROW_PATTERNS_H
#define LC_HOST_DIAGNOSE_ROW_PATTERNS_H

#include "host/diagnose/row_errors.h"

/* Blames the step, saying how large the error is and which rows it hits. */
void lc_blame_step(lc_walk *walk, const char *name, const lc_row_errors *errors);

/* The share of a group's rows that are over the floor; NaN for an empty group. */
double lc_share_hit(const lc_row_errors *errors, lc_row_kind group);

#endif
