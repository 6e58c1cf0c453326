/* Runs a case's check as a command of its own. So a case has every flag and every kind of path, and
 * a check that crashes takes no other with it. */
#ifndef LC_SUITE_CHECK_H
#define LC_SUITE_CHECK_H

#include "suite/outcome.h"

lc_status lc_run_check(const lc_suite *suite, lc_case_outcome *outcome, lc_error *error);

#endif
