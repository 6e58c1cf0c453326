#include "host/report/compare_page.h"

#include "host/compare/summary.h"
#include "host/report/html/sections.h"

#include <stdio.h>

static void begin_page(lc_text *out, const char *command, lc_outcome outcome) {
    char title[64];
    snprintf(title, sizeof title, "%s: logitcheck %s", lc_outcome_word(outcome), command);
    lc_begin_html(out, title);
}

size_t lc_case_on_page(const lc_page_content *content) {
    return content->diagnosis ? content->diagnosis->case_index
                              : lc_find_worst_case(content->comparison);
}

static void render(lc_text *out, const lc_page_content *content) {
    const lc_diagnosis *diagnosis = content->diagnosis;
    const lc_comparison *logits = content->comparison;
    if (!logits && diagnosis)
        logits = diagnosis->logits;
    const size_t worst = logits ? lc_find_worst_case(logits) : 0;

    const lc_page_visuals *visuals = content->media->kinds;
    if (diagnosis) {
        begin_page(out, "diagnose", lc_outcome_of(diagnosis->passed, false));
        lc_html_diagnosis_verdict(out, diagnosis);
    } else if (logits) {
        begin_page(out, "compare", lc_outcome_of(logits->passed, logits->is_inconclusive));
        lc_html_comparison_verdict(out, logits, worst);
        lc_html_cases(out, logits, worst);
    }
    /* In the order in which data passes through the model. */
    for (size_t i = 0; i < LC_COUNT_OF(content->media->kinds); i++)
        lc_html_pixels(out, &visuals[i]);
    if (diagnosis) {
        lc_html_replay(out, diagnosis->replay);
        lc_html_steps(out, diagnosis);
    }
    if (logits) {
        const lc_case *shown = &logits->cases[worst];
        lc_html_kl_chart(out, &shown->gates, shown);
        for (size_t i = 0; i < LC_COUNT_OF(content->media->kinds); i++)
            lc_html_kl_maps(out, &visuals[i], shown);
        lc_html_row_tables(out, shown, logits->tokenizer);
    }
    lc_end_html(out);
}

lc_status lc_render_page(const lc_page_content *content, char **html, lc_error *error) {
    lc_text page = {0};
    render(&page, content);
    return lc_text_finish(&page, html, error);
}
