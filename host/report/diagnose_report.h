/* The report of `diagnose`. */
#ifndef LC_HOST_REPORT_DIAGNOSE_REPORT_H
#define LC_HOST_REPORT_DIAGNOSE_REPORT_H

#include "host/diagnose/result.h"
#include "host/report/json.h"
#include "host/report/renderers.h"
#include "host/report/terminal.h"

extern const lc_renderers lc_diagnosis_renderers;

/* The lines under a failing `compare`. `brief` may be NULL. */
lc_status lc_render_diagnosis_hint(const lc_diagnosis *brief, bool has_colour, char **text,
                                   lc_error *error);

void lc_page_cause(lc_page *page, const lc_cause *cause);
void lc_json_cause(lc_json entry, const lc_cause *cause);

#endif
