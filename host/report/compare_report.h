/* The renderings of a comparison. Text is for free(). */
#ifndef LC_HOST_REPORT_COMPARE_REPORT_H
#define LC_HOST_REPORT_COMPARE_REPORT_H

#include "host/compare/result.h"
#include "host/report/renderers.h"

/* Appends "every KL < 0.1, mean KL < 0.01". */
void lc_describe_gates(lc_text *text, const lc_gates *gates);

/* Three lines, which need no escaping. */
void lc_describe_overall(lc_text *text, const lc_overall *all, const char *line_end);

lc_status lc_render_comparison_text(const lc_comparison *result, bool has_colour, char **text,
                                    lc_error *error);
lc_status lc_render_comparison_json(const lc_comparison *result, char **text, lc_error *error);

extern const lc_renderers lc_comparison_renderers;

#endif
