/* The tables of cases, of the worst rows and of the top tokens. */
#include "host/compare/summary.h"
#include "host/report/html/sections.h"

#include <inttypes.h>

#define MAX_LISTED_CASES 200
#define MAX_REMARK_BYTES 160

static void show_case(lc_text *out, const lc_case *result, size_t index, bool is_shown) {
    lc_text_printf(out, "<tr><td>%zu%s</td><td class=\"words\">", index,
                   is_shown ? " (below)" : "");
    lc_markup_badge(out, lc_outcome_of(result->passed, result->is_inconclusive));
    lc_text_printf(out, "</td><td>%" PRId64 "</td><td>%.2e</td><td>%.2e</td><td class=\"words\">",
                   result->compared_rows, result->mean_kl, result->max_kl.value);
    if (result->prompt)
        lc_markup_excerpt(out, result->prompt, MAX_REMARK_BYTES);
    if (result->failures.count)
        lc_markup_between(out, "<p class=\"note\">", result->failures.items[0], "</p>");
    lc_text_add(out, "</td></tr>\n");
}

void lc_html_cases(lc_text *out, const lc_comparison *result, size_t shown) {
    if (result->case_count < 2)
        return;
    lc_begin_section(out, "cases", "Cases");
    lc_text_add(out, "<table><tr><th>case</th><th class=\"words\">gate</th><th>rows</th>"
                     "<th>mean KL</th><th>max KL</th><th class=\"words\">prompt</th></tr>\n");
    show_case(out, &result->cases[shown], shown, true);
    size_t listed = 1;
    for (size_t i = 0; i < result->case_count && listed < MAX_LISTED_CASES; i++) {
        const lc_case *each = result->overall.worst_first[i];
        if (each != &result->cases[shown]) {
            show_case(out, each, (size_t)(each - result->cases), false);
            listed++;
        }
    }
    lc_text_add(out, "</table>\n");
    if (listed < result->case_count)
        lc_text_printf(out, "<p class=\"note\">And %zu more, which --json lists.</p>\n",
                       result->case_count - listed);
    lc_end_section(out);
}

/* A cell with the id, and its text when there is a tokenizer. */
static void show_token(lc_text *out, const lc_tokenizer *tokenizer, int64_t id) {
    if (id < 0) {
        lc_text_add(out, "<td class=\"words\">-</td>");
        return;
    }
    lc_text_printf(out, "<td class=\"words\">%" PRId64, id);
    size_t length = 0;
    const char *bytes = tokenizer ? lc_token_bytes(tokenizer, id, &length) : NULL;
    if (bytes) {
        lc_text_add(out, " <code>");
        lc_markup_bytes(out, bytes, length);
        lc_text_add(out, "</code>");
    }
    lc_text_add(out, "</td>");
}

static void show_worst_rows(lc_text *out, const lc_case *result, const lc_tokenizer *tokenizer) {
    int64_t rows[LC_WORST_ROW_COUNT];
    const int count = lc_find_worst_rows(result, rows);
    lc_begin_section(out, "worst-rows", "Worst rows");
    lc_text_add(out, "<table><tr><th>row</th><th>KL</th><th>max |diff|</th>"
                     "<th class=\"words\">token</th><th class=\"words\">golden top-1</th>"
                     "<th class=\"words\">port top-1</th></tr>\n");
    for (int i = 0; i < count; i++) {
        const lc_row *row = &result->rows[rows[i]];
        lc_text_printf(out, "<tr><td>%" PRId64 "</td><td>%.2e</td><td>%.3g</td>", rows[i],
                       row->measure->kl, row->measure->abs_diff.value);
        show_token(out, tokenizer, row->token);
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            show_token(out, tokenizer, row->measure->sides[role].top);
        lc_text_add(out, "</tr>\n");
    }
    lc_text_printf(out,
                   "</table><p class=\"note\">Top-1 agreement %.1f%% (%" PRId64 " of %" PRId64 ")",
                   100.0 * (double)result->top_1_matches / (double)result->compared_rows,
                   result->top_1_matches, result->compared_rows);
    if (!isnan(result->perplexity_ratio))
        lc_text_printf(out, "; perplexity ratio %.5g", result->perplexity_ratio);
    lc_text_add(out, ".</p>\n");
    lc_end_section(out);
}

static void show_top_k(lc_text *out, const lc_top_k *top, const lc_tokenizer *tokenizer) {
    lc_begin_section(out, "top-k", "Top tokens");
    lc_text_printf(out,
                   "<p class=\"note\">Top %d of row %" PRId64
                   ": overlap %d, Jaccard %.2f, rank agreement %.0f%%. "
                   "A star marks a rank where the sides differ.</p>\n<table><tr><th>rank</th>",
                   top->count, top->row, top->overlap, top->jaccard, top->rank_agreement);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_text_printf(out, "<th class=\"words\">%s</th><th>logit</th><th>p</th>",
                       lc_role_name(role));
    lc_text_add(out, "</tr>\n");
    for (int i = 0; i < top->count; i++) {
        const bool differs = top->tables[LC_GOLDEN][i].id != top->tables[LC_PORT][i].id;
        lc_text_printf(out, "<tr><td%s%d</td>", differs ? " class=\"fail\">* " : ">", i + 1);
        for (int role = 0; role < LC_ROLE_COUNT; role++) {
            const lc_ranked_token *token = &top->tables[role][i];
            show_token(out, tokenizer, token->id);
            lc_text_printf(out, "<td>%.5g</td><td>%.4f</td>", token->logit, token->probability);
        }
        lc_text_add(out, "</tr>\n");
    }
    lc_text_add(out, "</table>\n");
    lc_end_section(out);
}

void lc_html_row_tables(lc_text *out, const lc_case *result, const lc_tokenizer *tokenizer) {
    if (result->compared_rows)
        show_worst_rows(out, result, tokenizer);
    if (result->top_k.count)
        show_top_k(out, &result->top_k, tokenizer);
}
