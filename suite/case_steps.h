/* The steps of running one case. What goes wrong with the case marks it; a status other than LC_OK
 * ends the whole run. */
#ifndef LC_SUITE_CASE_STEPS_H
#define LC_SUITE_CASE_STEPS_H

#include "suite/outcome.h"

/* Creates an empty file for the command's output, under a name that is safe whatever the case's. */
lc_status lc_open_case_log(const char *log_folder, lc_case_outcome *outcome, int *log,
                           lc_error *error);

void lc_keep_log_tail(int log, lc_case_outcome *outcome);

/* The warm-up and the timed runs, which replace any earlier samples. */
lc_status lc_run_port_command(const lc_suite *suite, int log, lc_case_outcome *outcome,
                              lc_error *error);

/* Runs a case's check as a command of its own. So a case has every flag and every kind of path, and
 * a check that crashes takes no other with it. */
lc_status lc_run_check(const lc_suite *suite, bool needs_kl, lc_case_outcome *outcome,
                       lc_error *error);

#endif
