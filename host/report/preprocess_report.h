/* The report of `preprocess` and `positions`. */
#ifndef LC_HOST_REPORT_PREPROCESS_REPORT_H
#define LC_HOST_REPORT_PREPROCESS_REPORT_H

#include "host/inputs/check.h"
#include "host/report/renderers.h"

/* Any member may be NULL. */
typedef struct lc_preprocess_report {
    const lc_arrays *arrays;
    const lc_input_check *check;
    const char *output_path, *preview_path;
} lc_preprocess_report;

extern const lc_renderers lc_preprocess_renderers;

#endif
