/* The file that takes the output of a case's command. */
#ifndef LC_SUITE_CASE_LOG_H
#define LC_SUITE_CASE_LOG_H

#include "suite/outcome.h"

/* Creates it empty, under a name that is safe whatever the case's. */
lc_status lc_open_case_log(const char *log_folder, lc_case_outcome *outcome, int *log,
                           lc_error *error);

void lc_keep_log_tail(int log, lc_case_outcome *outcome);

#endif
