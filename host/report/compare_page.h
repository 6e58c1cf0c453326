/* One self-contained HTML page about a comparison or a diagnosis. */
#ifndef LC_HOST_REPORT_COMPARE_PAGE_H
#define LC_HOST_REPORT_COMPARE_PAGE_H

#include "host/case/media.h"
#include "host/diagnose/result.h"

/* At least one of the two results is set. */
typedef struct lc_page_content {
    const lc_comparison *comparison;
    const lc_diagnosis *diagnosis;
    const lc_media *media; /* of the case that lc_case_on_page() names */
} lc_page_content;

size_t lc_case_on_page(const lc_page_content *content);

/* *html is for free(). */
lc_status lc_render_page(const lc_page_content *content, char **html, lc_error *error);

#endif
