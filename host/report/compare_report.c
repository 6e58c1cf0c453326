#include "host/report/compare_report.h"

#include "host/report/terminal.h"

#include <inttypes.h>

void lc_describe_gates(lc_text *text, const lc_gates *gates) {
    const char *separator = "";
    if (lc_is_set(gates->max_kl)) {
        lc_text_printf(text, "every KL < %g%s", gates->max_kl,
                       gates->is_default ? " (the default gate)" : "");
        separator = ", ";
    }
    if (lc_is_set(gates->max_kl) && gates->max_marker_kl > gates->max_kl)
        lc_text_printf(text, ", but < %g at an image's markers", gates->max_marker_kl);
    if (lc_is_set(gates->max_kl) && gates->max_tie_kl > gates->max_kl)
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

void lc_describe_overall(lc_text *text, const lc_overall *all, const char *line_end) {
    lc_text_printf(text, "mean KL %.3g", all->mean_kl);
    if (all->prompts > 1)
        lc_text_printf(text, " (95%% interval %.3g to %.3g)", all->mean_low, all->mean_high);
    lc_text_printf(text, " over %" PRId64 " rows of %" PRId64 " prompt%s%s", all->rows,
                   all->prompts, lc_plural(all->prompts), line_end);
    lc_text_printf(text, "median %.3g, p90 %.3g, p99 %.3g, p99.9 %.3g, max %.3g%s", all->p50,
                   all->p90, all->p99, all->p999, all->max, line_end);
    lc_text_printf(text, "top-1 agreement %.1f%%", all->top_1_agreement);
    if (!isnan(all->perplexity_ratio))
        lc_text_printf(text, "; perplexity ratio %.5g", all->perplexity_ratio);
    lc_text_add(text, line_end);
}

static lc_status render_text(const void *result, bool has_colour, char **text, lc_error *error) {
    return lc_render_comparison_text(result, has_colour, text, error);
}

static lc_status render_json(const void *result, char **text, lc_error *error) {
    return lc_render_comparison_json(result, text, error);
}

const lc_renderers lc_comparison_renderers = {render_text, render_json, NULL};

lc_status lc_comparison_report(const lc_comparison *result, lc_report_format format, char **text,
                               lc_error *error) {
    return lc_render(&lc_comparison_renderers, result, format, text, error);
}
