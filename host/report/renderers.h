/* The forms of a result. Texts are for free(). */
#ifndef LC_HOST_REPORT_RENDERERS_H
#define LC_HOST_REPORT_RENDERERS_H

#include <logitcheck/base.h>

typedef struct lc_renderers {
    lc_status (*text)(const void *result, bool has_colour, char **text, lc_error *error);
    lc_status (*json)(const void *result, char **text, lc_error *error);
    lc_status (*html)(const void *result, char **text, lc_error *error); /* may be NULL */
} lc_renderers;

/* What the public *_report() functions do. */
lc_status lc_render(const lc_renderers *renderers, const void *result, lc_report_format format,
                    char **text, lc_error *error);

#endif
