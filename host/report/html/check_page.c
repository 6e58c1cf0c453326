#include "host/report/check_report.h"
#include "host/report/html/sections.h"

#include <stdio.h>

/* Takes over `words`. */
static void show_words(lc_text *out, const char *before, lc_text *words, const char *after) {
    out->failed |= words->failed;
    lc_markup_between(out, before, words->data ? words->data : "", after);
    lc_text_free(words);
}

static void show_finding(lc_text *out, const lc_finding *finding) {
    const lc_cause *cause = &finding->cause;
    if (cause->id) {
        lc_html_cause(out, cause);
    } else {
        lc_markup_between(out, "<div class=\"cause\"><h3>Wrong at <code>",
                          cause->place ? cause->place : finding->stage, "</code></h3>");
        lc_markup_between(out, "<p>", cause->evidence, "</p>");
        lc_markup_between(out, "<p>", cause->advice ? cause->advice : "", "</p></div>\n");
    }
    for (size_t i = 0; i < finding->probes.count; i++)
        lc_markup_between(out, i ? ", " : "<p class=\"note\">Seen in ", finding->probes.items[i],
                          i + 1 == finding->probes.count ? "</p>\n" : "");
}

static void show_verdict(lc_text *out, const lc_engine_check *result) {
    lc_text words = {0};
    lc_text_add(out, "<section id=\"verdict\"><h1>");
    lc_markup_badge(out, lc_outcome_of_check(result));
    lc_describe_check(&words, result);
    show_words(out, " ", &words, "</h1>\n");
    if (lc_engine_check_obstacle(result))
        lc_markup_between(out, "<p class=\"caution\">", lc_engine_check_obstacle(result), "</p>\n");
    if (result->weights.count) {
        lc_describe_checked_weights(&words, result);
        show_words(out, "<p>The weights are ", &words, ".</p>\n");
    }
    for (size_t i = 0; i < result->finding_count; i++)
        show_finding(out, &result->findings[i]);
    lc_markup_list(out, "Notes", &result->notes);
    lc_markup_list(out, "Untested", &result->untested);
    lc_markup_list(out, "Warnings", &result->warnings);
    lc_end_section(out);
}

static void show_probes(lc_text *out, const lc_engine_check *result) {
    lc_begin_section(out, "probes", "Mean KL of each probe");
    lc_text_add(out, "<table><tr><th class=\"words\">probe</th>");
    for (int part = 0; part < LC_KL_PART_COUNT; part++)
        lc_text_printf(out, "<th>%s</th>", lc_kl_part_names[part]);
    lc_text_add(out, "<th>floor</th><th class=\"words\">verdict</th></tr>\n");
    for (const lc_probe_result *probe = result->probes;
         probe < result->probes + result->probe_count; probe++) {
        lc_markup_between(out, "<tr><td class=\"words\">", probe->name, "</td>");
        for (int part = 0; part < LC_KL_PART_COUNT; part++) {
            lc_text_add(out, "<td>");
            lc_describe_kl_part(out, probe->kl[part], 0);
            lc_text_add(out, "</td>");
        }
        lc_markup_between(out, "<td>", probe->floor ? probe->floor : "float32",
                          "</td><td class=\"words\">");
        lc_markup_badge(out, lc_outcome_of_probe(probe));
        lc_markup_between(out, " ", probe->stage ? probe->stage : "", "</td></tr>\n");
    }
    lc_text_add(out, "</table>\n");
    lc_end_section(out);
}

lc_status lc_render_check_page(const void *given, char **text, lc_error *error) {
    const lc_engine_check *result = given;
    char title[64];
    snprintf(title, sizeof title, "%s: logitcheck check",
             lc_outcome_word(lc_outcome_of_check(result)));
    lc_text out = {0};
    lc_begin_html(&out, title);
    show_verdict(&out, result);
    show_probes(&out, result);
    for (size_t i = 0; i < result->probe_count; i++) {
        const lc_diagnosis *diagnosis = result->probes[i].arithmetic;
        if (diagnosis->stage) {
            lc_markup_between(&out, "<p class=\"note\">Below is ", result->probes[i].name,
                              ", the first probe whose arithmetic is wrong.</p>\n");
            lc_html_replay(&out, diagnosis->replay);
            lc_html_steps(&out, diagnosis);
            break;
        }
    }
    lc_end_html(&out);
    return lc_text_finish(&out, text, error);
}
