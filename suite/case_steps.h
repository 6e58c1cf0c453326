/* Runs and times a case's command. What goes wrong with the command marks the case; a status other
 * than LC_OK ends the whole run. */
#ifndef LC_SUITE_CASE_STEPS_H
#define LC_SUITE_CASE_STEPS_H

#include "suite/outcome.h"

/* The warm-up and the timed runs, which replace any earlier samples. */
lc_status lc_run_port_command(const lc_suite *suite, int log, lc_case_outcome *outcome,
                              lc_error *error);

#endif
