/* A suite's result as one self-contained page. */
#include "host/report/html/elements.h"
#include "suite/report/phrases.h"
#include "suite/report/suite_report.h"

enum {
    MAX_ROWS = 2000,
    MAX_LOGS = 100,
    MAX_SENTENCES = 50,
    MAX_SENTENCE_BYTES = 1000
};

static void add_sentences(lc_text *out, const cJSON *list, const char *style) {
    int shown = 0;
    const cJSON *sentence;
    cJSON_ArrayForEach(sentence, list) {
        if (shown++ == MAX_SENTENCES) {
            lc_text_printf(out, "<p class=\"note\">and %d more</p>",
                           cJSON_GetArraySize(list) - MAX_SENTENCES);
            return;
        }
        lc_text_printf(out, "<p class=\"%s\">", style);
        lc_markup_excerpt(out, lc_node_text(sentence), MAX_SENTENCE_BYTES);
        lc_text_add(out, "</p>");
    }
}

static void add_log(lc_text *out, const cJSON *item) {
    if (!*lc_member_text(item, "log_tail"))
        return;
    lc_markup_between(out, "<details><summary>End of ", lc_member_text(item, "log"),
                      "</summary><code>");
    lc_markup_lines(out, lc_member_text(item, "log_tail"));
    lc_text_add(out, "</code></details>");
}

static void add_row(lc_text *out, const cJSON *item, bool with_log) {
    static const char *const styles[] = {"fail", "fail", "caution", "pass"};
    const lc_case_status status = lc_status_of_case(item);
    lc_text_printf(out, "<tr><td class=\"words\"><span class=\"badge %s\">%s</span></td>",
                   styles[status], lc_status_word(status));
    lc_markup_between(out, "<td class=\"words\"><code>", lc_member_text(item, "name"), "</code>");
    lc_markup_between(out, " <span class=\"note\">", lc_member_text(item, "check"), "</span>");
    add_sentences(out, lc_member_list(item, "reasons"), styles[status]);
    add_sentences(out, lc_member_list(item, "notes"), "note");
    if (with_log)
        add_log(out, item);
    lc_text_printf(out, "</td><td>%s</td><td>", lc_kl_phrase(item).text);
    const cJSON *metrics = lc_member_list(item, "metrics"), *metric;
    cJSON_ArrayForEach(metric, metrics) {
        lc_markup_between(out, "<div>", lc_member_text(metric, "name"), " ");
        lc_text_add(out, lc_metric_phrase(metric).text);
        lc_markup_between(out, " <span class=\"note\">", lc_member_text(metric, "verdict"),
                          "</span></div>");
    }
    lc_text_add(out, "</td></tr>\n");
}

static void add_cases(lc_text *out, const cJSON *cases, int count) {
    lc_begin_section(out, "cases", "Cases");
    lc_text_add(out, "<table><tr><th></th><th class=\"words\">Case</th><th>KL</th>"
                     "<th>Medians</th></tr>\n");
    int shown = 0;
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++) {
        const cJSON *item;
        cJSON_ArrayForEach(item, cases) {
            if (lc_status_of_case(item) == status && shown < MAX_ROWS)
                add_row(out, item, shown++ < MAX_LOGS);
        }
    }
    lc_text_add(out, "</table>");
    if (shown < count)
        lc_text_printf(out, "<p class=\"note\">The JSON report lists %d more.</p>", count - shown);
    lc_end_section(out);
}

lc_status lc_render_suite_html(const cJSON *report, const cJSON *history, char **text,
                               lc_error *error) {
    const lc_suite_tally tally = lc_tally_suite(report);
    const char *suite = lc_member_text(report, "suite");
    lc_text out = {0};
    lc_begin_html(&out, *suite ? suite : "logitcheck");
    lc_text_add(&out, "<section id=\"verdict\"><h1>");
    lc_markup_badge(&out, tally.outcome);
    lc_markup_between(&out, " ", suite, "</h1>");
    lc_text_printf(&out, "<p>%s", lc_tally_phrase(report).text);
    lc_markup_between(&out, " <span class=\"note\">", lc_member_text(report, "started"),
                      "</span></p>\n");
    add_sentences(&out, lc_member_list(report, "failures"), "fail");
    add_sentences(&out, lc_member_list(report, "warnings"), "caution");
    lc_end_section(&out);
    if (tally.total)
        add_cases(&out, lc_member_list(report, "cases"), tally.total);
    lc_add_suite_trends(&out, report, history);
    lc_end_html(&out);
    return lc_text_finish(&out, text, error);
}
