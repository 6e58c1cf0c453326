/* Gates from the reference's own run at the port's dtype. */
#ifndef LC_HOST_COMPARE_NOISE_GATES_H
#define LC_HOST_COMPARE_NOISE_GATES_H

#include "host/compare/result.h"

/* The options and gates for comparing that run with the golden. */
void lc_plan_noise_run(const lc_compare_options *options, lc_compare_options *own, lc_gates *gates);

/* For each case of that run, which may have met router ties of its own. */
void lc_plan_noise_case(bool has_experts, lc_case *noise);

/* Fails for a run that is wrong, and not merely noisy. */
lc_status lc_check_noise(const lc_comparison *noise, lc_error *error);

/* Tightens an aligned case's gates, or sets those that were not given, by the same case of that
 * run. */
lc_status lc_follow_noise(const lc_case *noise, lc_case *result, lc_error *error);

#endif
