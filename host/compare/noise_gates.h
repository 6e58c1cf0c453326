/* Gates from the reference's own run at the port's dtype. */
#ifndef LC_HOST_COMPARE_NOISE_GATES_H
#define LC_HOST_COMPARE_NOISE_GATES_H

#include "host/compare/result.h"

/* The options and gates for comparing that run with the golden. */
void lc_plan_noise_run(const lc_compare_options *options, lc_compare_options *own, lc_gates *gates);

/* Tightens the gates, or sets those that were not given. */
lc_status lc_follow_noise(const lc_comparison *noise, lc_gates *gates, lc_error *error);

#endif
