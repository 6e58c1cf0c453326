/* The section of a suite's page that charts its history. */
#ifndef LC_SUITE_REPORT_TRENDS_H
#define LC_SUITE_REPORT_TRENDS_H

#include "core/text.h"

#include <cJSON.h>

/* One chart for the KL and for each metric of each case, failing cases first. Its size does not
 * grow with the suite or the history past fixed limits. */
void lc_add_suite_trends(lc_text *out, const cJSON *report, const cJSON *history);

#endif
