/* A suite's result as JUnit XML. CI systems read only test cases, so whatever fails the run as a
 * whole becomes one more of them. */
#include "host/report/html/markup.h"
#include "suite/report/phrases.h"
#include "suite/report/suite_report.h"

#include <math.h>

static double seconds_of(const cJSON *object) {
    const double seconds = lc_member_number(object, "seconds");
    return isfinite(seconds) && seconds > 0 ? seconds : 0;
}

static void add_lines(lc_text *out, const cJSON *list, const char *label) {
    const cJSON *sentence;
    cJSON_ArrayForEach(sentence, list) {
        lc_markup_between(out, label, lc_node_text(sentence), "\n");
    }
}

static void add_problem(lc_text *out, const char *element, const cJSON *reasons,
                        const char *fallback) {
    const char *first = lc_node_text(cJSON_GetArrayItem(reasons, 0));
    lc_text_printf(out, "<%s", element);
    lc_markup_between(out, " message=\"", *first ? first : fallback, "\">");
    add_lines(out, reasons, "");
    lc_text_printf(out, "</%s>\n", element);
}

static void begin_case(lc_text *out, const char *suite, const char *name, double seconds) {
    lc_markup_between(out, "<testcase classname=\"", suite, "\"");
    lc_markup_between(out, " name=\"", name, "\"");
    lc_text_printf(out, " time=\"%.3f\">\n", seconds);
}

static void add_output(lc_text *out, const cJSON *item) {
    lc_text_add(out, "<system-out>");
    if (lc_kl_phrase(item).text[0])
        lc_text_printf(out, "KL %s\n", lc_kl_phrase(item).text);
    const cJSON *metrics = lc_member_list(item, "metrics"), *metric;
    cJSON_ArrayForEach(metric, metrics) {
        lc_markup_text(out, lc_member_text(metric, "name"));
        lc_text_printf(out, " %s", lc_metric_phrase(metric).text);
        lc_markup_between(out, " ", lc_member_text(metric, "verdict"), "\n");
    }
    add_lines(out, lc_member_list(item, "notes"), "note: ");
    if (*lc_member_text(item, "log"))
        lc_markup_between(out, "log: ", lc_member_text(item, "log"), "\n");
    lc_markup_lines(out, lc_member_text(item, "log_tail"));
    lc_text_add(out, "</system-out>\n");
}

static void add_case(lc_text *out, const char *suite, const cJSON *item) {
    static const char *const elements[] = {"failure", "error", "skipped"};
    const lc_case_status status = lc_status_of_case(item);
    begin_case(out, suite, lc_member_text(item, "name"), seconds_of(item));
    if (status < LC_CASE_PASSED)
        add_problem(out, elements[status], lc_member_list(item, "reasons"), lc_status_word(status));
    add_output(out, item);
    lc_text_add(out, "</testcase>\n");
}

lc_status lc_render_suite_junit(const cJSON *report, char **text, lc_error *error) {
    const lc_suite_tally tally = lc_tally_suite(report);
    const char *suite = lc_member_text(report, "suite");
    const cJSON *failures = lc_member_list(report, "failures");
    const bool cases_show_it = tally.cases[LC_CASE_FAILED] || tally.cases[LC_CASE_ERROR];
    const bool run_fails =
        cJSON_GetArraySize(failures) || (tally.outcome != LC_OUTCOME_PASS && !cases_show_it);
    const lc_phrase totals = lc_make_phrase(
        "tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" time=\"%.3f\"",
        tally.total + run_fails, tally.cases[LC_CASE_FAILED] + run_fails,
        tally.cases[LC_CASE_ERROR], tally.cases[LC_CASE_SKIPPED], fmin(seconds_of(report), 1e12));
    lc_text out = {0};
    lc_text_printf(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n",
                   totals.text);
    lc_markup_between(&out, "<testsuite name=\"", suite, "\"");
    lc_markup_between(&out, " timestamp=\"", lc_member_text(report, "started"), "\"");
    lc_text_printf(&out, " %s>\n", totals.text);
    if (run_fails) {
        begin_case(&out, suite, "(the run as a whole)", 0);
        add_problem(&out, "failure", failures,
                    tally.nothing_ran ? "nothing ran" : "the run did not pass");
        lc_text_add(&out, "</testcase>\n");
    }
    const cJSON *cases = lc_member_list(report, "cases"), *item;
    cJSON_ArrayForEach(item, cases) {
        add_case(&out, suite, item);
    }
    lc_text_add(&out, "<system-err>");
    add_lines(&out, lc_member_list(report, "warnings"), "warning: ");
    lc_text_add(&out, "</system-err>\n</testsuite>\n</testsuites>\n");
    return lc_text_finish(&out, text, error);
}
