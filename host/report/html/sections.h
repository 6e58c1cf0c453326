/* The sections of the page about a comparison or a diagnosis. One that has nothing to show adds
 * nothing, and one that runs out of memory marks `out` as failed. */
#ifndef LC_HOST_REPORT_HTML_SECTIONS_H
#define LC_HOST_REPORT_HTML_SECTIONS_H

#include "host/case/media.h"
#include "host/diagnose/result.h"
#include "host/report/html/elements.h"

/* `shown` is the index of the case that the rest of the page is about. */
void lc_html_comparison_verdict(lc_text *out, const lc_comparison *result, size_t shown);
void lc_html_diagnosis_verdict(lc_text *out, const lc_diagnosis *result);
void lc_html_cases(lc_text *out, const lc_comparison *result, size_t shown);

void lc_html_cause(lc_text *out, const lc_cause *cause);
void lc_html_replay(lc_text *out, const lc_replay_report *replay);
void lc_html_steps(lc_text *out, const lc_diagnosis *result);
void lc_html_pixels(lc_text *out, const lc_page_visuals *visuals);
void lc_html_kl_chart(lc_text *out, const lc_gates *gates, const lc_case *result);
void lc_html_kl_maps(lc_text *out, const lc_page_visuals *visuals, const lc_case *result);
void lc_html_row_tables(lc_text *out, const lc_case *result, const lc_tokenizer *tokenizer);

#endif
