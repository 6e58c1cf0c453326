/* What diff_elements() must give, from code that shares no arithmetic with the library. */
#ifndef LC_TESTS_CORE_DIFF_EXPECTATION_H
#define LC_TESTS_CORE_DIFF_EXPECTATION_H

#include "core/backend.h"

/* The sources are in host memory. Under LC_CLOSE_OR_ULP both have the type whose steps count. */
lc_diff_state expect_diff(const lc_diff_job *job);

/* The sums may differ by a relative 1e-6, and nothing else at all. */
void assert_same_diff(const lc_diff_state *got, const lc_diff_state *want, const char *label);

#endif
