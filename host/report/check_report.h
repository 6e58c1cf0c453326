/* The reports of an engine's check. */
#ifndef LC_HOST_REPORT_CHECK_REPORT_H
#define LC_HOST_REPORT_CHECK_REPORT_H

#include "host/check/result.h"
#include "host/report/outcome.h"

static const char *const lc_kl_part_names[LC_KL_PART_COUNT] = {"total", "quantisation",
                                                               "preprocessing", "arithmetic"};

static inline lc_outcome lc_outcome_of_check(const lc_engine_check *result) {
    return lc_outcome_of(lc_engine_check_passed(result), lc_engine_check_obstacle(result) != NULL);
}

static inline lc_outcome lc_outcome_of_probe(const lc_probe_result *probe) {
    return lc_outcome_of(!probe->stage, probe->is_inconclusive);
}

/* Each appends untrusted text: the engine and the model; what the weights showed; a KL. */
void lc_describe_check(lc_text *text, const lc_engine_check *result);
void lc_describe_checked_weights(lc_text *text, const lc_engine_check *result);
void lc_describe_kl_part(lc_text *text, double kl, int width);

lc_status lc_render_check_page(const void *given, char **text, lc_error *error);

#endif
