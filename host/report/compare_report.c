#include "host/report/compare_report.h"

void lc_describe_gates(lc_text *text, const lc_gates *gates) {
    const char *separator = "";
    if (lc_is_set(gates->max_kl)) {
        lc_text_printf(text, "every KL < %g%s", gates->max_kl,
                       gates->is_default ? " (the default gate)" : "");
        separator = ", ";
    }
    if (gates->max_marker_kl > gates->max_kl)
        lc_text_printf(text, ", but < %g at an image's markers", gates->max_marker_kl);
    if (gates->max_tie_kl > gates->max_kl)
        lc_text_printf(text, ", but < %g in a few rows that may have chosen other experts",
                       gates->max_tie_kl);
    if (lc_is_set(gates->max_mean_kl)) {
        lc_text_printf(text, "%smean KL < %g%s", separator, gates->max_mean_kl,
                       gates->follow_noise_floor ? " (with the noise floor)" : "");
        separator = ", ";
    }
    if (lc_is_set(gates->atol))
        lc_text_printf(text, "%s|port - golden| <= %g + %g |golden|", separator, gates->atol,
                       gates->rtol);
}

static lc_status render_text(const void *result, bool has_colour, char **text, lc_error *error) {
    return lc_render_comparison_text(result, has_colour, text, error);
}

static lc_status render_json(const void *result, char **text, lc_error *error) {
    return lc_render_comparison_json(result, text, error);
}

const lc_renderers lc_comparison_renderers = {render_text, render_json};

lc_status lc_comparison_report(const lc_comparison *result, lc_report_format format, char **text,
                               lc_error *error) {
    return lc_render(&lc_comparison_renderers, result, format, text, error);
}
