/* Judges a case against its entry in the baseline. */
#ifndef LC_SUITE_REGRESSION_H
#define LC_SUITE_REGRESSION_H

#include "suite/outcome.h"

/* Lists each setting or part of the hardware that is not as in the baseline. */
lc_status lc_list_changed_conditions(const cJSON *recorded, const lc_suite_case *spec,
                                     const lc_hardware *hardware, lc_messages *changes,
                                     lc_error *error);

/* Whether "--a=b" may change the KL that a check measures, unlike a gate or an output. */
bool lc_shapes_kl(const char *flag);

/* A flag that only one of the record and the list `flags` has, and that may change what the
 * recorded KL measures. NULL when there is none. */
const char *lc_find_changed_flag(const cJSON *recorded, const cJSON *flags);

/* Gives each metric its verdict, and tells whether any is suspect. In a later round, only those of
 * the round before can be. */
lc_status lc_judge_metrics(const cJSON *recorded, bool is_later_round, lc_case_outcome *outcome,
                           bool *any_suspect, lc_error *error);

/* Adds a sentence for each suspect metric, each one that is gone, and a KL that has grown. */
void lc_list_regressions(const cJSON *recorded, lc_case_outcome *outcome, lc_messages *regressions);

#endif
