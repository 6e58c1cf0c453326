/* Joins the reports of a suite's shards into that of one run. */
#ifndef LC_SUITE_MERGE_H
#define LC_SUITE_MERGE_H

#include "suite/selection.h"

#include <cJSON.h>

/* *merged is for cJSON_Delete(), whatever this returns. */
lc_status lc_merge_reports(lc_words paths, cJSON **merged, lc_error *error);

#endif
