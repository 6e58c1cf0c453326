#include "host/report/check_report.h"

#include "host/report/diagnose_report.h"
#include "host/report/json.h"
#include "host/report/terminal.h"

#define MAX_SHOWN_FINDINGS 6

void lc_describe_check(lc_text *text, const lc_engine_check *result) {
    lc_text_printf(text, "%s%s%s%s%s against %s", result->engine, result->version ? " " : "",
                   result->version ? result->version : "", result->precision ? " in " : "",
                   result->precision ? result->precision : "", result->options.model);
}

void lc_describe_checked_weights(lc_text *text, const lc_engine_check *result) {
    lc_text_printf(
        text, "%s %zu tensors",
        result->weights.have_failed ? "wrong in some of" : "right:", result->weights.count);
    if (result->weights.quantised)
        lc_text_printf(text, ", %zu of them quantised", result->weights.quantised);
}

void lc_describe_kl_part(lc_text *text, double kl, int width) {
    if (isnan(kl) || kl == 0)
        lc_text_printf(text, "%*s", width, isnan(kl) ? "-" : "0");
    else
        lc_text_printf(text, "%*.1e", width, kl);
}

/* Takes over `line`. */
static void show_built_line(lc_page *page, const char *label, lc_text *line) {
    page->text.failed |= line->failed;
    if (label)
        lc_page_line(page, label, line->data ? line->data : "");
    else
        lc_page_quote(page, line->data ? line->data : "");
    lc_text_free(line);
}

static void show_probes(lc_page *page, const lc_engine_check *result) {
    lc_text_printf(&page->text, "\n%-16s%8s", "mean KL", lc_kl_part_names[LC_KL_TOTAL]);
    for (int part = LC_KL_QUANTISATION; part < LC_KL_PART_COUNT; part++)
        lc_text_printf(&page->text, "  %s", lc_kl_part_names[part]);
    lc_text_add(&page->text, "  floor\n");
    for (const lc_probe_result *probe = result->probes;
         probe < result->probes + result->probe_count; probe++) {
        lc_page_cell(page, probe->name, strlen(probe->name), 16);
        for (int part = 0; part < LC_KL_PART_COUNT; part++)
            lc_describe_kl_part(&page->text, probe->kl[part],
                                part ? 2 + (int)strlen(lc_kl_part_names[part]) : 8);
        const char *floor = probe->floor ? probe->floor : "float32";
        lc_text_add(&page->text, "  ");
        lc_page_cell(page, floor, strlen(floor), 10);
        lc_page_outcome(page, lc_outcome_of_probe(probe));
        lc_text_add(&page->text, probe->is_lower_bound ? "  lower bound  " : "  ");
        lc_page_quote(page, probe->stage ? probe->stage : "");
        lc_page_end_line(page);
    }
}

static void show_finding(lc_page *page, const lc_finding *finding) {
    if (finding->cause.id) {
        lc_page_cause(page, &finding->cause);
    } else {
        lc_page_end_line(page);
        lc_page_line(page, "wrong at",
                     finding->cause.place ? finding->cause.place : finding->stage);
        lc_page_line(page, "evidence", finding->cause.evidence);
        if (finding->cause.advice)
            lc_page_line(page, finding->probes.count ? "it may be" : "change",
                         finding->cause.advice);
    }
    lc_text names = {0};
    for (size_t i = 0; i < finding->probes.count; i++)
        lc_text_printf(&names, "%s%s", i ? ", " : "", finding->probes.items[i]);
    if (finding->probes.count)
        show_built_line(page, "seen in", &names);
}

/* Those with a cause come first, and all of them. */
static void show_findings(lc_page *page, const lc_engine_check *result) {
    size_t shown = 0;
    for (int has_id = 1; has_id >= 0; has_id--)
        for (size_t i = 0; i < result->finding_count; i++)
            if ((result->findings[i].cause.id != NULL) == has_id &&
                (has_id || shown < MAX_SHOWN_FINDINGS)) {
                show_finding(page, &result->findings[i]);
                shown++;
            }
    if (shown < result->finding_count)
        lc_text_printf(&page->text, "\nand %zu more places, which --json lists\n",
                       result->finding_count - shown);
}

static lc_status render_text(const void *given, bool has_colour, char **text, lc_error *error) {
    const lc_engine_check *result = given;
    lc_page page = {.has_colour = has_colour};
    lc_text line = {0};
    lc_page_outcome(&page, lc_outcome_of_check(result));
    lc_text_add(&page.text, "  ");
    lc_describe_check(&line, result);
    show_built_line(&page, NULL, &line);
    lc_page_end_line(&page);
    if (result->probe_count)
        show_probes(&page, result);
    show_findings(&page, result);
    lc_page_end_line(&page);
    if (result->weights.count) {
        lc_describe_checked_weights(&line, result);
        show_built_line(&page, "weights", &line);
    }
    lc_page_list(&page, "notes", &result->notes);
    lc_page_list(&page, "untested", &result->untested);
    lc_page_warnings(&page, &result->warnings);
    return lc_text_finish(&page.text, text, error);
}

static void add_probe(lc_json entry, const lc_probe_result *probe) {
    lc_json_string(entry, "name", probe->name);
    lc_json_bool(entry, "passed", lc_outcome_of_probe(probe) == LC_OUTCOME_PASS);
    lc_json_string(entry, "stage", probe->stage);
    lc_json_string(entry, "floor", probe->floor);
    lc_json_bool(entry, "lower_bound", probe->is_lower_bound);
    const lc_json kl = lc_json_object(entry, "kl");
    for (int part = 0; part < LC_KL_PART_COUNT; part++) {
        if (isnan(probe->kl[part]))
            lc_json_null(kl, lc_kl_part_names[part]);
        else
            lc_json_number(kl, lc_kl_part_names[part], probe->kl[part]);
    }
}

static lc_status render_json(const void *given, char **text, lc_error *error) {
    const lc_engine_check *result = given;
    bool failed;
    const lc_json root = lc_json_start(lc_engine_check_passed(result), &failed);
    lc_json_bool(root, "inconclusive", lc_engine_check_obstacle(result) != NULL);
    lc_json_string(root, "model", result->options.model);
    const lc_json engine = lc_json_object(root, "engine");
    lc_json_string(engine, "name", result->engine);
    lc_json_string(engine, "version", result->version);
    lc_json_string(engine, "precision", result->precision);
    if (result->weights.count || result->weights.have_failed) {
        const lc_json weights = lc_json_object(root, "weights");
        lc_json_bool(weights, "passed", !result->weights.have_failed);
        lc_json_integer(weights, "tensors", (int64_t)result->weights.count);
        lc_json_integer(weights, "quantised", (int64_t)result->weights.quantised);
    } else {
        lc_json_null(root, "weights");
    }
    const lc_json causes = lc_json_list(root, "causes"), others = lc_json_list(root, "findings");
    for (const lc_finding *each = result->findings; each < result->findings + result->finding_count;
         each++) {
        const lc_json entry = lc_json_object(each->cause.id ? causes : others, NULL);
        lc_json_cause(entry, &each->cause);
        lc_json_string(entry, "stage", each->stage);
        lc_json_messages(entry, "probes", &each->probes);
    }
    const lc_json probes = lc_json_list(root, "probes");
    for (size_t i = 0; i < result->probe_count; i++)
        add_probe(lc_json_object(probes, NULL), &result->probes[i]);
    lc_json_messages(root, "notes", &result->notes);
    lc_json_messages(root, "untested", &result->untested);
    lc_json_messages(root, "warnings", &result->warnings);
    return lc_json_finish(root, text, error);
}

lc_status lc_engine_check_report(const lc_engine_check *result, lc_report_format format,
                                 char **text, lc_error *error) {
    static const lc_renderers renderers = {render_text, render_json, lc_render_check_page};
    return lc_render(&renderers, result, format, text, error);
}
