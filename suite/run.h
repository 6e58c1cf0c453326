/* Runs the selected cases of a suite, one after another. */
#ifndef LC_SUITE_RUN_H
#define LC_SUITE_RUN_H

#include "suite/selection.h"

#include <cJSON.h>

typedef struct lc_run_options {
    lc_selection selection;
    const char *baseline_path; /* may be NULL */
    bool updates_baseline;
    lc_words accepted; /* cases whose regression or removal the update takes */
    const char *log_folder;
    lc_progress_fn progress; /* may be NULL */
    void *progress_user;
} lc_run_options;

/* *report is for cJSON_Delete(), whatever this returns. It is whole when only the update of the
 * baseline failed. */
lc_status lc_run_suite(const lc_suite *suite, const lc_run_options *options, cJSON **report,
                       lc_error *error);

/* Joins the reports of a suite's shards into that of one run. *merged is for cJSON_Delete(),
 * whatever this returns. */
lc_status lc_merge_reports(lc_words paths, cJSON **merged, lc_error *error);

#endif
