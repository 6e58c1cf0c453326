/* Pairs the rows and columns of a table of costs, the cheapest pair first. */
#ifndef LC_HOST_CASE_MATCHING_H
#define LC_HOST_CASE_MATCHING_H

#include "core/error.h"

/* `costs` is [rows, columns], and `partners` gets each row's column, or -1. Only costs below
 * `limit` pair. Among equal costs the first row wins, and then the first column. */
lc_status lc_match_cheapest(const float *costs, int64_t rows, int64_t columns, float limit,
                            int64_t *partners, lc_error *error);

#endif
