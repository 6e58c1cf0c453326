/* The phrases that the renderers of a suite's report share. */
#ifndef LC_SUITE_REPORT_PHRASES_H
#define LC_SUITE_REPORT_PHRASES_H

#include "suite/members.h"
#include "suite/verdict.h"

/* "PASS", "SKIP" and so on. */
const char *lc_status_word(lc_case_status status);

/* A short text that holds nothing from the report but numbers. */
typedef struct lc_phrase {
    char text[128];
} lc_phrase;

lc_phrase lc_make_phrase(const char *format, ...) LC_PRINTF(1);

/* "2 failed, 5 passed in 3.1 s, shard 1/3" */
lc_phrase lc_tally_phrase(const cJSON *report);

/* Both are empty for NaN. The second gives "+12.5%" for 0.125. */
lc_phrase lc_number_phrase(double value);
lc_phrase lc_change_phrase(double share);

/* "1.52 (baseline 1, +52.0%, p = 0.001)", or as much of that as is known. */
lc_phrase lc_metric_phrase(const cJSON *metric);

/* "max 0.002 (baseline 0.001)"; empty for a case without a KL. */
lc_phrase lc_kl_phrase(const cJSON *item);

#endif
