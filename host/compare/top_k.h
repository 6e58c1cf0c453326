/* Ranks the likeliest tokens of a case's last compared row on both sides. */
#ifndef LC_HOST_COMPARE_TOP_K_H
#define LC_HOST_COMPARE_TOP_K_H

#include "host/compare/result.h"

/* Fills the tables for the case's top_k.row, with as many tokens as `job` asks for. `ranked` is the
 * backend's answer for that row, or NULL to read the row here. */
lc_status lc_rank_last_row(const lc_row_job *job, const lc_extreme *ranked, lc_case *result,
                           lc_error *error);

#endif
