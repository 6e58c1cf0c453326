/* The top of the page: the verdict, why, and what was compared. */
#include "host/compare/summary.h"
#include "host/report/compare_report.h"
#include "host/report/html/sections.h"

#include <inttypes.h>
#include <math.h>

#define MAX_PROMPT_BYTES 1000

static void begin_verdict(lc_text *out, lc_outcome outcome) {
    lc_text_add(out, "<section id=\"verdict\"><h1>");
    lc_markup_badge(out, outcome);
    lc_text_add(out, " ");
}

static void show_gates(lc_text *out, const lc_gates *gates) {
    lc_text phrase = {0};
    lc_describe_gates(&phrase, gates);
    out->failed |= phrase.failed;
    lc_markup_between(out, "<p>Required: ", phrase.data ? phrase.data : "", ".</p>\n");
    lc_text_free(&phrase);
}

static void show_label(lc_text *out, int role, const char *label) {
    lc_text_printf(out, "<dt>%s</dt>", lc_role_name(role));
    lc_markup_between(out, "<dd><code>", label ? label : "", "</code>");
}

static void show_prompt(lc_text *out, const char *prompt) {
    if (!prompt)
        return;
    lc_text_add(out, "<dt>prompt</dt><dd><code>");
    lc_markup_excerpt(out, prompt, MAX_PROMPT_BYTES);
    lc_text_add(out, "</code></dd>\n");
}

static void show_inputs(lc_text *out, const lc_comparison *comparison, const lc_case *result) {
    lc_text_add(out, "<dl>");
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        show_label(out, role, comparison->labels[role]);
        if (comparison->heads[role])
            lc_markup_between(out, " (hidden states, through ", comparison->heads[role], ")");
        else if (role == LC_PORT && result->is_lower_bound)
            lc_text_add(out, " (top log-probabilities)");
        else
            lc_text_printf(out, " (%s)", lc_dtype_name(result->sides[role].dtype));
        lc_text_add(out, "</dd>\n");
    }
    show_prompt(out, result->prompt);
    lc_text_printf(out,
                   "<dt>rows</dt><dd>%" PRId64 " &#215; %" PRId64 ": %" PRId64 " compared, %" PRId64
                   " masked, %" PRId64 " padding</dd>\n",
                   result->row_count, result->vocab, result->compared_rows, result->masked_rows,
                   result->padding_rows);
    lc_markup_between(out, "<dt>device</dt><dd>", comparison->device, " (");
    lc_markup_between(out, "", comparison->device_description, ")</dd></dl>\n");
}

static void show_headline(lc_text *out, const lc_comparison *result) {
    size_t failing = 0;
    for (size_t i = 0; i < result->case_count; i++)
        failing += lc_case_has_failed(&result->cases[i]);
    if (failing && result->case_count > 1)
        lc_text_printf(out, "%zu of %zu cases failed", failing, result->case_count);
    else if (failing)
        lc_text_add(out, "The port does not meet the gate");
    else if (result->is_lower_bound)
        lc_text_add(out, "The lower bound is under the gate");
    else if (result->case_count > 1)
        lc_text_printf(out, "All %zu cases passed", result->case_count);
    else
        lc_text_add(out, "The port meets the gate");
}

void lc_html_comparison_verdict(lc_text *out, const lc_comparison *result, size_t shown) {
    const lc_case *worst = &result->cases[shown];
    begin_verdict(out, lc_outcome_of(result->passed, result->is_inconclusive));
    show_headline(out, result);
    lc_text_add(out, "</h1>\n");
    show_gates(out, &result->gates);
    if (result->is_lower_bound)
        lc_text_printf(out,
                       "<p class=\"caution\">Every KL here is a lower bound: it can prove the port "
                       "wrong, but not right. The listed tokens cover %.2f%% of the golden's mass "
                       "on average, and at least %.2f%%.</p>\n",
                       100 * worst->mean_covered_mass, 100 * worst->min_covered_mass);
    if (result->case_count > 1) {
        lc_text_add(out, "<p>");
        lc_describe_overall(out, &result->overall, "<br/>");
        lc_text_printf(out, "</p><p>The details on this page are of case %zu, the worst.</p>\n",
                       shown);
    }
    lc_markup_list(out, "Failures", &worst->failures);
    lc_markup_list(out, "Warnings", &result->warnings);
    if (result->advice)
        lc_markup_between(out, "<p class=\"note\">Note: ", result->advice, "</p>\n");
    show_inputs(out, result, worst);
    lc_end_section(out);
}

void lc_html_cause(lc_text *out, const lc_cause *cause) {
    lc_text_add(out, cause->is_probable ? "<div class=\"cause probable\"><h3>Probable cause: "
                                        : "<div class=\"cause\"><h3>Cause: ");
    lc_markup_between(out, "<code>", cause->id, "</code>");
    if (!isnan(cause->value))
        lc_text_printf(out, " (%.6g)", cause->value);
    lc_text_add(out, "</h3>");
    if (cause->place)
        lc_markup_between(out, "<p><b>Where:</b> ", cause->place, "</p>");
    lc_markup_between(out, "<p>", cause->evidence, "</p>");
    if (cause->advice)
        lc_markup_between(out, "<p><b>What to change:</b> ", cause->advice, "</p>");
    lc_text_add(out, "</div>\n");
}

void lc_html_diagnosis_verdict(lc_text *out, const lc_diagnosis *result) {
    begin_verdict(out, lc_outcome_of(result->passed, false));
    if (result->stage)
        lc_markup_between(out, "First difference: <code>", result->stage, "</code>");
    else
        lc_text_add(out, "No compared stage differs");
    lc_text_add(out, "</h1>\n");
    if (result->finding[0])
        lc_markup_between(out, "<p>", result->finding, "</p>\n");
    lc_markup_list(out, "Edits", &result->edit_sentences);
    for (size_t i = 0; i < result->cause_count; i++)
        lc_html_cause(out, &result->causes[i]);
    if (result->replay && result->replay->logits)
        lc_markup_between(out, "<p><b>The logits:</b> ", result->replay->logits, "</p>\n");
    lc_markup_list(out, "Candidates", &result->candidates);
    if (result->next_dump)
        lc_markup_between(out, "<p><b>To tell them apart:</b> ", result->next_dump, "</p>\n");
    lc_markup_list(out, "Matched", &result->matched);
    lc_markup_list(out, "Untested", &result->untested);
    lc_markup_list(out, "Warnings", &result->warnings);

    lc_text_add(out, "<dl>");
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        show_label(out, role, result->labels[role]);
        lc_text_add(out, "</dd>\n");
    }
    if (result->record_count > 1)
        lc_text_printf(out, "<dt>case</dt><dd>%zu, the %s of %zu</dd>\n", result->record_index,
                       result->passed ? "last" : "first to fail", result->record_count);
    if (result->entry >= 0)
        lc_text_printf(out, "<dt>entry of the batch</dt><dd>%d</dd>\n", (int)result->entry);
    if (result->logits && result->logits->case_count)
        show_prompt(out, result->logits->cases[0].prompt);
    if (result->pattern)
        lc_markup_between(out, "<dt>pattern</dt><dd><code>", result->pattern, "</code></dd>\n");
    lc_text_add(out, "</dl>\n");
    lc_end_section(out);
}
