/* The outputs of `run` and `merge`. A suite's result is its JSON report, a cJSON tree, because
 * `merge` reads it back; docs/reference/suites.md lists the fields. Such a tree may come from any
 * file, so the renderers cope with members that are missing or of another type. */
#ifndef LC_SUITE_REPORT_SUITE_REPORT_H
#define LC_SUITE_REPORT_SUITE_REPORT_H

#include "core/text.h"
#include "host/report/renderers.h"

#include <cJSON.h>

extern const lc_renderers lc_suite_renderers;

/* Texts are for free(). */
lc_status lc_render_suite_text(const cJSON *report, bool has_colour, char **text, lc_error *error);
lc_status lc_render_suite_junit(const cJSON *report, char **text, lc_error *error);
lc_status lc_render_suite_markdown(const cJSON *report, char **text, lc_error *error);

/* `history` is a list of the history's entries, oldest first, this run included; or NULL. */
lc_status lc_render_suite_html(const cJSON *report, const cJSON *history, char **text,
                               lc_error *error);

/* The page's section on the history: one chart for the KL and for each metric of each case, failing
 * cases first. Its size does not grow with the suite or the history past fixed limits. */
void lc_add_suite_trends(lc_text *out, const cJSON *report, const cJSON *history);

/* Whether a file that starts so is one of these reports, of this release or an earlier one. */
bool lc_starts_suite_report(const char *start);

#endif
