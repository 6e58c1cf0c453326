/* The verdict on a whole report, the same for one run and for merged shards. */
#ifndef LC_SUITE_VERDICT_H
#define LC_SUITE_VERDICT_H

#include "core/text.h"
#include "host/report/outcome.h"

#include <cJSON.h>

/* The worst first, which is also the order in which reports list them. */
typedef enum lc_case_status {
    LC_CASE_FAILED,
    LC_CASE_ERROR,
    LC_CASE_SKIPPED,
    LC_CASE_PASSED,
    LC_CASE_STATUS_COUNT
} lc_case_status;

const char *lc_case_status_name(lc_case_status status);

/* Of a case in a report or a history. An unknown status is an error. */
lc_case_status lc_status_of_case(const cJSON *item);

typedef struct lc_suite_tally {
    int cases[LC_CASE_STATUS_COUNT];
    int total;
    bool nothing_ran;
    lc_outcome outcome;
} lc_suite_tally;

lc_suite_tally lc_tally_suite(const cJSON *report);

/* Adds to the list "failures" or "warnings", unless the sentence is there. False without memory. */
bool lc_add_sentence(cJSON *report, const char *key, const char *sentence);

/* Sets `counts` and `passed` from the cases and the failures. */
lc_status lc_conclude_report(cJSON *report, lc_error *error);

/* Fails when the report has neither passed nor failed, and says why. */
lc_status lc_check_conclusive(const cJSON *report, lc_error *error);

#endif
