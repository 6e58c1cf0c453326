/* KL for each token. Where rows share a bar it shows their largest, so that no spike is lost. */
#include "host/compare/summary.h"
#include "host/report/html/chart.h"
#include "host/report/html/sections.h"

#include <inttypes.h>

#define MAX_DECADES 16

typedef enum bar_kind {
    BAR_COMPARED,
    BAR_OVER_GATE,
    BAR_MASKED,
    BAR_NOT_FINITE,
    BAR_KIND_COUNT
} bar_kind;

static const struct {
    const char *style, *label;
} bar_kinds[BAR_KIND_COUNT] = {{"data", "compared"},
                               {"fail", "over the gate"},
                               {"muted", "masked, not judged"},
                               {"fault", "not finite"}};

static bar_kind kind_of_row(const lc_gates *gates, const lc_row *row) {
    if (!isfinite(row->measure->kl))
        return BAR_NOT_FINITE;
    if (row->masked)
        return BAR_MASKED;
    return lc_row_is_over_gate(gates, row) ? BAR_OVER_GATE : BAR_COMPARED;
}

static int64_t bin_start(const lc_case *result, int64_t bins, int64_t bin) {
    return bin * result->row_count / bins;
}

/* Returns whether there were any. */
static bool shade_vision_spans(const lc_chart *chart, const lc_case *result, int64_t bins) {
    int64_t first = -1;
    bool found = false;
    for (int64_t bin = 0; bin <= bins; bin++) {
        const int64_t start = bin_start(result, bins, bin);
        bool has_vision = false;
        for (int64_t row = start; bin < bins && row < bin_start(result, bins, bin + 1); row++)
            has_vision |= result->rows[row].segment == LC_IMAGE;
        if (has_vision && first < 0)
            first = start;
        if (!has_vision && first >= 0) {
            lc_chart_band(chart, first, start, "band");
            first = -1;
            found = true;
        }
    }
    return found;
}

/* Draws the worst masked row and, over it, the worst compared one. What is not finite goes last. */
static void draw_bin(const lc_chart *chart, const lc_gates *gates, const lc_case *result,
                     int64_t first, int64_t end, bool *is_drawn) {
    static const bar_kind order[] = {BAR_MASKED, BAR_COMPARED, BAR_OVER_GATE, BAR_NOT_FINITE};
    const lc_row *worst[BAR_KIND_COUNT] = {NULL};
    for (const lc_row *row = result->rows + first; row < result->rows + end; row++) {
        if (!row->measure)
            continue;
        const bar_kind kind = kind_of_row(gates, row);
        if (!worst[kind] || lc_is_worse(row->measure->kl, worst[kind]->measure->kl))
            worst[kind] = row;
    }
    for (size_t i = 0; i < LC_COUNT_OF(order); i++) {
        const lc_row *row = worst[order[i]];
        if (!row || (order[i] == BAR_COMPARED && worst[BAR_OVER_GATE]))
            continue;
        lc_text tip = {0};
        lc_text_printf(&tip, "row %td: %.2e", row - result->rows, row->measure->kl);
        lc_chart_bar(chart, first, end, row->measure->kl, bar_kinds[order[i]].style,
                     tip.failed ? "" : tip.data);
        lc_text_free(&tip);
        is_drawn[order[i]] = true;
    }
}

static void show_spread(lc_text *out, const lc_case *result, int segment, const char *label) {
    lc_kl_spread spread;
    if (lc_spread_of_kl(result, segment, &spread, NULL) != LC_OK)
        out->failed = true;
    else if (spread.rows)
        lc_text_printf(out,
                       "<tr><td class=\"words\">%s</td><td>%" PRId64 "</td><td>%.2e</td>"
                       "<td>%.2e</td><td>%.2e</td><td>%.2e</td><td>%.2e</td></tr>\n",
                       label, spread.rows, spread.mean, spread.p50, spread.p90, spread.p99,
                       spread.max);
}

static void show_spreads(lc_text *out, const lc_case *result, bool has_vision) {
    lc_text_add(out, "<table><tr><th></th><th>rows</th><th>mean</th><th>median</th><th>p90</th>"
                     "<th>p99</th><th>max</th></tr>\n");
    show_spread(out, result, LC_COMPARED_ROWS, "compared");
    if (has_vision) {
        show_spread(out, result, LC_TEXT_BEFORE, "text before");
        show_spread(out, result, LC_IMAGE, result->masked_rows ? "image, masked" : "image");
        show_spread(out, result, LC_TEXT_AFTER, "text after");
    }
    lc_text_add(out, "</table>\n");
}

void lc_html_kl_chart(lc_text *out, const lc_gates *gates, const lc_case *result) {
    lc_log_range range = {0};
    bool has_rows = false;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++)
        if (row->measure) {
            lc_widen_range(&range, row->measure->kl);
            has_rows = true;
        }
    if (!has_rows)
        return;
    if (lc_is_set(gates->max_kl))
        lc_widen_range(&range, gates->max_kl);
    const lc_chart chart = {out, result->row_count, lc_scale_of_range(range, MAX_DECADES)};
    const int64_t bins = lc_min(result->row_count, LC_CHART_MAX_MARKS);

    lc_begin_section(out, "kl",
                     result->is_lower_bound ? "KL per token, lower bound" : "KL per token");
    lc_begin_chart(&chart, "KL in nats for each row, on a logarithmic scale");
    const bool has_vision = shade_vision_spans(&chart, result, bins);
    lc_chart_axes(&chart,
                  bins < result->row_count ? "row; each bar is the largest of its rows" : "row");
    bool is_drawn[BAR_KIND_COUNT] = {false};
    for (int64_t bin = 0; bin < bins; bin++)
        draw_bin(&chart, gates, result, bin_start(result, bins, bin),
                 bin_start(result, bins, bin + 1), is_drawn);
    if (lc_is_set(gates->max_kl)) {
        lc_text label = {0};
        lc_text_printf(&label, "gate %g", gates->max_kl);
        lc_chart_level(&chart, gates->max_kl, "caution dashed", label.failed ? "" : label.data);
        lc_text_free(&label);
    }
    lc_end_chart(&chart);

    lc_text_add(out, "<p class=\"legend\">");
    for (int kind = 0; kind < BAR_KIND_COUNT; kind++)
        if (is_drawn[kind])
            lc_chart_key(out, bar_kinds[kind].style, bar_kinds[kind].label);
    if (has_vision)
        lc_chart_key(out, "band", "vision tokens");
    if (result->unread_rows)
        lc_text_printf(out, "<span>%" PRId64 " masked rows were not read</span>",
                       result->unread_rows);
    lc_text_add(out, "</p>\n");
    show_spreads(out, result, has_vision);
    lc_end_section(out);
}
