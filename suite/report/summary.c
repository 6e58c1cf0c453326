/* A suite's result for the terminal. */
#include "core/memory.h"
#include "host/report/json.h"
#include "host/report/terminal.h"
#include "suite/report/phrases.h"
#include "suite/report/suite_report.h"

#include <string.h>

enum {
    MAX_ROWS = 40,
    MAX_NAME_COLUMNS = 72,
    MAX_SENTENCES = 6,
    MAX_LOG_LINES = 5
};

static const lc_style styles[] = {LC_STYLE_BAD, LC_STYLE_BAD, LC_STYLE_CAUTION, LC_STYLE_GOOD};

static void add_sentences(lc_page *page, const cJSON *list, const char *label, int limit) {
    int shown = 0;
    const cJSON *sentence;
    cJSON_ArrayForEach(sentence, list) {
        lc_text_add(&page->text, label);
        if (shown++ == limit) {
            lc_text_printf(&page->text, "and %d more, which --json lists\n",
                           cJSON_GetArraySize(list) - limit);
            return;
        }
        lc_page_quote(page, lc_node_text(sentence));
        lc_page_end_line(page);
    }
}

static void add_log(lc_page *page, const cJSON *item) {
    const char *tail = lc_member_text(item, "log_tail"), *path = lc_member_text(item, "log");
    const char *line = tail + strlen(tail);
    for (int lines = 0; lines < MAX_LOG_LINES && line > tail; lines++)
        for (line--; line > tail && line[-1] != '\n';)
            line--;
    while (*line) {
        const size_t length = strcspn(line, "\n");
        lc_text_add(&page->text, "       | ");
        lc_page_cell(page, line, length, 160);
        lc_page_end_line(page);
        line += length + (line[length] != '\0');
    }
    if (*path) {
        lc_text_add(&page->text, "       log: ");
        lc_page_quote(page, path);
        lc_page_end_line(page);
    }
}

static void add_metrics(lc_page *page, const cJSON *item) {
    const cJSON *metrics = lc_member_list(item, "metrics"), *metric;
    cJSON_ArrayForEach(metric, metrics) {
        lc_text_add(&page->text, "       ");
        lc_page_quote(page, lc_member_text(metric, "name"));
        lc_text_printf(&page->text, " %s ", lc_metric_phrase(metric).text);
        lc_page_quote(page, lc_member_text(metric, "verdict"));
        lc_page_end_line(page);
    }
}

static void add_case(lc_page *page, const cJSON *item, int name_columns) {
    const lc_case_status status = lc_status_of_case(item);
    const char *name = lc_member_text(item, "name"), *check = lc_member_text(item, "check");
    lc_page_style(page, styles[status]);
    lc_text_printf(&page->text, "%-7s", lc_status_word(status));
    lc_page_style(page, LC_STYLE_PLAIN);
    lc_page_cell(page, name, strlen(name), name_columns);
    lc_text_add(&page->text, "  ");
    lc_page_cell(page, check, strlen(check), 11);
    if (status != LC_CASE_SKIPPED)
        lc_text_printf(&page->text, "%8.2f  %s", lc_member_number(item, "seconds"),
                       lc_kl_phrase(item).text);
    lc_page_end_line(page);
    add_sentences(page, lc_member_list(item, "reasons"), "       - ", MAX_SENTENCES);
    add_metrics(page, item);
    add_sentences(page, lc_member_list(item, "notes"), "       note: ", MAX_SENTENCES);
    if (status <= LC_CASE_ERROR)
        add_log(page, item);
}

static int name_columns_of(const cJSON *cases) {
    int64_t columns = 4;
    const cJSON *item;
    cJSON_ArrayForEach(item, cases) {
        columns = lc_max(columns, (int64_t)strlen(lc_member_text(item, "name")));
    }
    return (int)lc_min(columns, MAX_NAME_COLUMNS);
}

/* When there are too many to list, those with notes go first. */
static void add_group(lc_page *page, const cJSON *cases, lc_case_status status, int count) {
    const int name_columns = name_columns_of(cases);
    int noted = 0, shown = 0;
    const cJSON *item;
    cJSON_ArrayForEach(item, cases) {
        noted +=
            lc_status_of_case(item) == status && cJSON_GetArraySize(lc_member_list(item, "notes"));
    }
    int plain_room = MAX_ROWS - noted;
    cJSON_ArrayForEach(item, cases) {
        if (lc_status_of_case(item) != status || shown == MAX_ROWS)
            continue;
        if (cJSON_GetArraySize(lc_member_list(item, "notes")) || plain_room-- > 0) {
            add_case(page, item, name_columns);
            shown++;
        }
    }
    if (shown < count)
        lc_text_printf(&page->text, "%-7sand %d more, which --json lists\n", lc_status_word(status),
                       count - shown);
}

lc_status lc_render_suite_text(const cJSON *report, bool has_colour, char **text, lc_error *error) {
    lc_page page = {.has_colour = has_colour};
    const lc_suite_tally tally = lc_tally_suite(report);
    const cJSON *cases = lc_member_list(report, "cases");
    lc_page_outcome(&page, tally.outcome);
    lc_text_add(&page.text, "  ");
    lc_page_quote(&page, lc_member_text(report, "suite"));
    lc_text_printf(&page.text, ": %s\n", lc_tally_phrase(report).text);
    add_sentences(&page, lc_member_list(report, "failures"), "  - ", MAX_ROWS);
    add_sentences(&page, lc_member_list(report, "warnings"), "warning: ", MAX_SENTENCES);
    if (tally.total) {
        lc_page_style(&page, LC_STYLE_HEADING);
        lc_text_printf(&page.text, "\n%-7s%-*s  %-11s%8s  KL", "", name_columns_of(cases), "case",
                       "check", "seconds");
        lc_page_style(&page, LC_STYLE_PLAIN);
        lc_page_end_line(&page);
    }
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++)
        add_group(&page, cases, status, tally.cases[status]);
    return lc_text_finish(&page.text, text, error);
}

static lc_status render_text(const void *report, bool has_colour, char **text, lc_error *error) {
    return lc_render_suite_text(report, has_colour, text, error);
}

static lc_status render_json(const void *report, char **text, lc_error *error) {
    return lc_json_print(report, LC_JSON_INDENTED, text, error);
}

const lc_renderers lc_suite_renderers = {render_text, render_json, NULL};
