/* What became of one case, before it goes into the report. */
#ifndef LC_SUITE_OUTCOME_H
#define LC_SUITE_OUTCOME_H

#include "host/report/json.h"
#include "suite/hardware.h"
#include "suite/members.h"
#include "suite/statistics.h"
#include "suite/verdict.h"

typedef struct lc_metric {
    const char *name;
    bool higher_is_better;
    double least_change; /* in its own unit; below it, a change is never a regression */
    lc_samples samples;  /* in the order in which they were taken */
    double median;
    const char *verdict;
    double baseline_median, change, p_value; /* NaN without a baseline */
    bool is_suspect;                         /* it has regressed in every round so far */
} lc_metric;

typedef struct lc_case_outcome {
    const lc_suite_case *spec;
    lc_case_status status;
    lc_messages reasons, notes;
    lc_messages warnings; /* what makes a pass doubtful */
    double seconds;
    double max_kl, mean_kl, baseline_max_kl, baseline_mean_kl; /* NaN where there is none */
    cJSON *prompts; /* the `cases` of the check's own report; may be NULL */
    lc_metric *metrics;
    size_t metric_count;
    char *log_path, *log_tail;
} lc_case_outcome;

/* Sets the status, unless a worse one is set, and gives the list that takes the reason. */
static inline lc_messages *lc_mark_case(lc_case_outcome *outcome, lc_case_status status) {
    outcome->status = status < outcome->status ? status : outcome->status;
    return &outcome->reasons;
}

/* Adds `settings` and `hardware`: all that must be equal for timings to be comparable. */
void lc_add_conditions(lc_json entry, const lc_suite_case *spec, const lc_hardware *hardware);

void lc_add_outcome(lc_json entry, const lc_case_outcome *outcome, size_t index,
                    const lc_hardware *hardware);
void lc_free_outcome(lc_case_outcome *outcome);

/* In a case of a report or a baseline. NULL when there is none. */
const cJSON *lc_find_metric(const cJSON *recorded, const char *name);

/* The entry of `others` for a prompt of `list`, or NULL. Prompts are known by their text, and those
 * with the same text or none by their order. */
const cJSON *lc_find_prompt(const cJSON *list, const cJSON *prompt, const cJSON *others);

#endif
