/* A suite's result as a comment on a pull request. Every text of the report goes in a code span,
 * the one place where no markup, link or @mention takes effect. */
#include "suite/report/phrases.h"
#include "suite/report/suite_report.h"

#include <string.h>

/* GitHub takes 65,536 characters. No item starts after MAX_BYTES, and one item is much smaller
 * than what then remains. */
enum {
    MAX_BYTES = 48000,
    MAX_SPAN_BYTES = 300,
    MAX_ITEMS = 40,
    MAX_SENTENCES = 4
};

static void add_fence(lc_text *out, size_t length) {
    while (length--)
        lc_text_add(out, "`");
}

static void add_span(lc_text *out, const char *untrusted, bool in_table) {
    lc_text visible = {0};
    lc_text_add_visible(&visible, untrusted, strnlen(untrusted, MAX_SPAN_BYTES + 4));
    out->failed |= visible.failed;
    size_t length = visible.length < MAX_SPAN_BYTES ? visible.length : MAX_SPAN_BYTES;
    while (length < visible.length && (visible.data[length] & 0xc0) == 0x80)
        length--;
    size_t fence = 1;
    for (size_t at = 0, run = 0; at < length; at++) {
        run = visible.data[at] == '`' ? run + 1 : 0;
        fence = run < fence ? fence : run + 1;
    }
    const char *padding = fence > 1 || !length ? " " : "";
    add_fence(out, fence);
    lc_text_add(out, padding);
    for (size_t at = 0; at < length; at++) {
        if (in_table && visible.data[at] == '|')
            lc_text_add(out, "\\");
        lc_text_append(out, visible.data + at, 1);
    }
    lc_text_printf(out, "%s%s", length < visible.length ? "..." : "", padding);
    add_fence(out, fence);
    lc_text_free(&visible);
}

static void add_sentences(lc_text *out, const cJSON *list, const char *label, int limit) {
    int shown = 0;
    const cJSON *sentence;
    cJSON_ArrayForEach(sentence, list) {
        lc_text_add(out, label);
        if (shown == limit || out->length > MAX_BYTES) {
            lc_text_printf(out, "and %d more\n", cJSON_GetArraySize(list) - shown);
            return;
        }
        add_span(out, lc_node_text(sentence), false);
        lc_text_add(out, "\n");
        shown++;
    }
}

/* Passing cases are listed only for their notes. */
static void add_group(lc_text *out, const cJSON *cases, lc_case_status status) {
    static const char *const headings[] = {"Failed", "Not judged", "Skipped", "Passed, with notes"};
    int count = 0, shown = 0;
    const cJSON *item;
    cJSON_ArrayForEach(item, cases) {
        const cJSON *notes = lc_member_list(item, "notes");
        if (lc_status_of_case(item) != status ||
            (status == LC_CASE_PASSED && !cJSON_GetArraySize(notes)))
            continue;
        if (count++ == 0)
            lc_text_printf(out, "\n### %s\n\n", headings[status]);
        if (shown == MAX_ITEMS || out->length > MAX_BYTES)
            continue;
        shown++;
        lc_text_add(out, "- ");
        add_span(out, lc_member_text(item, "name"), false);
        lc_text_add(out, "\n");
        add_sentences(out, lc_member_list(item, "reasons"), "  - ", MAX_SENTENCES);
        add_sentences(out, notes, "  - note: ", MAX_SENTENCES);
    }
    if (shown < count)
        lc_text_printf(out, "- and %d more\n", count - shown);
}

static void add_row(lc_text *out, const cJSON *item, lc_case_status status) {
    lc_text_printf(out, "| %s | ", lc_status_word(status));
    add_span(out, lc_member_text(item, "name"), true);
    lc_text_printf(out, " | %s | ", lc_kl_phrase(item).text);
    const cJSON *metrics = lc_member_list(item, "metrics"), *metric;
    cJSON_ArrayForEach(metric, metrics) {
        if (out->length > MAX_BYTES) {
            lc_text_add(out, "...");
            break;
        }
        add_span(out, lc_member_text(metric, "name"), true);
        lc_text_printf(out, " %s ", lc_metric_phrase(metric).text);
        add_span(out, lc_member_text(metric, "verdict"), true);
        lc_text_add(out, metric->next ? "<br>" : "");
    }
    lc_text_add(out, " |\n");
}

static void add_table(lc_text *out, const cJSON *cases, int count) {
    lc_text_add(out, "\n### Measurements\n\n| | Case | KL | Medians |\n"
                     "| --- | --- | --- | --- |\n");
    int shown = 0;
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++) {
        const cJSON *item;
        cJSON_ArrayForEach(item, cases) {
            if (lc_status_of_case(item) == status && status != LC_CASE_SKIPPED &&
                shown < MAX_ITEMS && out->length <= MAX_BYTES) {
                add_row(out, item, status);
                shown++;
            }
        }
    }
    if (shown < count)
        lc_text_printf(out, "\nThe JSON report lists %d more.\n", count - shown);
}

lc_status lc_render_suite_markdown(const cJSON *report, char **text, lc_error *error) {
    const lc_suite_tally tally = lc_tally_suite(report);
    const cJSON *cases = lc_member_list(report, "cases");
    lc_text out = {0};
    lc_text_printf(&out, "## %s: ", lc_outcome_word(tally.outcome));
    add_span(&out, lc_member_text(report, "suite"), false);
    lc_text_printf(&out, "\n\n%s\n\n", lc_tally_phrase(report).text);
    add_sentences(&out, lc_member_list(report, "failures"), "- ", MAX_ITEMS);
    add_sentences(&out, lc_member_list(report, "warnings"), "- warning: ", MAX_SENTENCES);
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++)
        add_group(&out, cases, status);
    if (!tally.nothing_ran)
        add_table(&out, cases, tally.total - tally.cases[LC_CASE_SKIPPED]);
    return lc_text_finish(&out, text, error);
}
