#include "host/report/json.h"
#include "suite/report/suite_report.h"

static lc_status render_text(const void *report, bool has_colour, char **text, lc_error *error) {
    return lc_render_suite_text(report, has_colour, text, error);
}

static lc_status render_json(const void *report, char **text, lc_error *error) {
    return lc_json_print(report, LC_JSON_INDENTED, text, error);
}

const lc_renderers lc_suite_renderers = {render_text, render_json};
