/* The terminal report: the verdict first, then the details of the worst case. */
#include "core/dtype.h"
#include "core/memory.h"
#include "golden/names.h"
#include "host/compare/summary.h"
#include "host/report/compare_report.h"
#include "host/report/terminal.h"

#include <inttypes.h>
#include <string.h>

#define TOKEN_TEXT_WIDTH 16

static void show_case_line(lc_page *page, const lc_case *result, size_t index) {
    lc_text_printf(&page->text, "%5zu  ", index);
    lc_page_outcome(page, lc_outcome_of(result->passed, result->is_inconclusive));
    lc_text_printf(&page->text, " %7" PRId64 " %10.2e %10.2e  ", result->compared_rows,
                   result->mean_kl, result->max_kl.value);
    const char *remark = lc_case_has_failed(result) ? result->failures.items[0] : result->prompt;
    if (remark)
        lc_page_cell(page, remark, strlen(remark), 56);
    lc_page_end_line(page);
}

static void show_case_list(lc_page *page, const lc_comparison *result) {
    lc_text_add(&page->text, "\n case  gate    rows    mean KL     max KL\n");
    size_t listed = 0;
    for (; listed < result->case_count && listed < LC_WORST_CASE_COUNT; listed++) {
        const lc_case *each = result->overall.worst_first[listed];
        show_case_line(page, each, (size_t)(each - result->cases));
    }
    if (listed < result->case_count)
        lc_text_printf(&page->text, "       and %zu more, which --json lists\n",
                       result->case_count - listed);
}

static void show_verdict(lc_page *page, const lc_comparison *result, size_t worst) {
    size_t failing = 0;
    for (size_t i = 0; i < result->case_count; i++)
        failing += lc_case_has_failed(&result->cases[i]);
    lc_page_outcome(page, lc_outcome_of(result->passed, result->is_inconclusive));
    if (result->case_count > 1)
        lc_text_printf(&page->text, "  %zu of %zu cases %s;",
                       failing ? failing : result->case_count, result->case_count,
                       failing          ? "failed"
                       : result->passed ? "passed"
                                        : "are under the gate");
    lc_text_add(&page->text, result->case_count > 1 ? " required: " : "  required: ");
    lc_describe_gates(&page->text, &result->gates);
    lc_page_end_line(page);
    if (result->is_lower_bound)
        lc_text_printf(
            &page->text,
            "  Every KL here is a lower bound: it can prove the port wrong, but not right.\n"
            "  The listed tokens cover %.2f%% of the golden's mass on average, and at least "
            "%.2f%%.\n",
            100 * result->cases[worst].mean_covered_mass,
            100 * result->cases[worst].min_covered_mass);
    if (result->case_count > 1) {
        lc_text_add(&page->text, "\n");
        lc_describe_overall(&page->text, &result->overall, "\n");
        show_case_list(page, result);
        lc_text_printf(&page->text, "\nCase %zu, the worst:\n", worst);
    }
    lc_page_failures(page, &result->cases[worst].failures);
    lc_page_warnings(page, &result->warnings);
    if (result->advice)
        lc_text_printf(&page->text, "  note: %s\n", result->advice);
}

static const char *describe_mask_source(const char *source) {
    static const char *const meanings[][2] = {{"mask-ids", "from --mask-ids"},
                                              {"model", "from --model"},
                                              {"metadata", "from the golden's metadata"},
                                              {"tokens", "recognised as Qwen's in the tokens"}};
    for (size_t i = 0; i < LC_COUNT_OF(meanings); i++)
        if (strcmp(source, meanings[i][0]) == 0)
            return meanings[i][1];
    return NULL;
}

static void show_inputs(lc_page *page, const lc_comparison *comparison, const lc_case *result) {
    lc_text *text = &page->text;
    lc_text_add(text, "\n");
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_text_printf(text, "%-8s", lc_role_name(role));
        lc_page_quote(page, comparison->labels[role]);
        if (comparison->heads[role]) {
            lc_text_add(text, " (hidden states)\n        through ");
            lc_page_quote(page, comparison->heads[role]);
            lc_page_end_line(page);
        } else {
            const char *name = comparison->tensors[role];
            const bool is_listed = role == LC_PORT && result->is_lower_bound;
            lc_text_printf(text, " (%s)",
                           is_listed ? "top log-probabilities"
                                     : lc_dtype_name(result->sides[role].dtype));
            if (!is_listed && lc_name_of(name) != LC_NAME_LOGITS) {
                lc_text_add(text, ", tensor ");
                lc_page_quote(page, name);
            }
            lc_page_end_line(page);
        }
    }
    lc_text_printf(text, "rows    %" PRId64 " x %" PRId64 " on %s (%s): %" PRId64 " compared",
                   result->row_count, result->vocab, comparison->device,
                   comparison->device_description, result->compared_rows);
    if (result->marker_rows)
        lc_text_printf(text, " (%" PRId64 " markers)", result->marker_rows);
    if (result->tied_rows)
        lc_text_printf(text, " (%" PRId64 " taken for router ties)", result->tied_rows);
    if (result->masked_rows)
        lc_text_printf(text, ", %" PRId64 " masked", result->masked_rows);
    if (result->unread_rows)
        lc_text_printf(text, " (%" PRId64 " unread)", result->unread_rows);
    if (result->padding_rows)
        lc_text_printf(text, ", %" PRId64 " padding", result->padding_rows);
    lc_text_add(text, "\nmask    ");
    for (size_t i = 0; i < result->vision.count; i++)
        lc_text_printf(text, "%" PRId64 " ", result->vision.ids[i]);
    lc_text_printf(text, "%s\n",
                   result->vision.count ? describe_mask_source(result->vision.source) : "none");
}

static void show_spread(lc_page *page, const lc_case *result, int segment, const char *label) {
    lc_kl_spread spread;
    page->text.failed |= lc_spread_of_kl(result, segment, &spread, NULL) != LC_OK;
    if (spread.rows)
        lc_text_printf(&page->text, "%-16s%7" PRId64 " %10.2e %10.2e %10.2e %10.2e %10.2e\n", label,
                       spread.rows, spread.mean, spread.p50, spread.p90, spread.p99, spread.max);
}

static void show_heading(lc_page *page, const char *heading) {
    lc_text_add(&page->text, "\n");
    lc_page_style(page, LC_STYLE_HEADING);
    lc_text_add(&page->text, heading);
    lc_page_style(page, LC_STYLE_PLAIN);
    lc_page_end_line(page);
}

static void show_kl(lc_page *page, const lc_case *result) {
    show_heading(
        page,
        result->is_lower_bound
            ? "KL, lower bound    rows       mean     median        p90        p99        max"
            : "KL in nats         rows       mean     median        p90        p99        max");
    show_spread(page, result, LC_COMPARED_ROWS, "compared");
    if (result->rows[result->row_count - 1].segment == LC_TEXT_BEFORE)
        return;
    show_spread(page, result, LC_TEXT_BEFORE, "  text before");
    show_spread(page, result, LC_IMAGE, result->masked_rows ? "  image, masked" : "  image");
    show_spread(page, result, LC_TEXT_AFTER, "  text after");
}

/* An id, followed by its text when there is a tokenizer. */
static void show_token(lc_page *page, const lc_tokenizer *tokenizer, int64_t id) {
    if (id < 0)
        lc_text_printf(&page->text, "%8s", "-");
    else
        lc_text_printf(&page->text, "%8" PRId64, id);
    if (!tokenizer)
        return;
    size_t length = 0;
    const char *bytes = lc_token_bytes(tokenizer, id, &length);
    lc_text quoted = {0};
    if (bytes) {
        lc_text_add(&quoted, " '");
        lc_text_append(&quoted, bytes, length);
        lc_text_add(&quoted, "'");
    }
    lc_page_cell(page, quoted.data, quoted.length, TOKEN_TEXT_WIDTH);
    lc_text_free(&quoted);
}

static void show_worst_rows(lc_page *page, const lc_case *result, const lc_tokenizer *tokenizer) {
    int64_t rows[LC_WORST_ROW_COUNT];
    const int count = lc_find_worst_rows(result, rows);
    show_heading(page, "worst row         KL  max |diff|  golden top-1  port top-1   token");
    for (int i = 0; i < count; i++) {
        const lc_row_measure *measure = result->rows[rows[i]].measure;
        lc_text_printf(&page->text, "%9" PRId64 " %10.2e %11.3g %13d %11d", rows[i], measure->kl,
                       measure->abs_diff.value, measure->sides[LC_GOLDEN].top,
                       measure->sides[LC_PORT].top);
        show_token(page, tokenizer, result->rows[rows[i]].token);
        lc_page_end_line(page);
    }
}

static void show_agreement(lc_text *text, const lc_case *result) {
    const lc_peak *absolute = &result->max_abs_diff;
    const lc_peak *relative = &result->max_rel_diff;
    lc_text_printf(text,
                   "\nlargest difference %.3g at [%" PRId64 ", %" PRId64
                   "]; relative %.3g at [%" PRId64 ", %" PRId64 "]\n",
                   absolute->value, absolute->row, absolute->column, relative->value, relative->row,
                   relative->column);
    if (result->compared_rows == 0)
        return;
    lc_text_printf(text, "top-1 agreement %.1f%% (%" PRId64 " of %" PRId64 ")",
                   100.0 * (double)result->top_1_matches / (double)result->compared_rows,
                   result->top_1_matches, result->compared_rows);
    if (!isnan(result->perplexity_ratio))
        lc_text_printf(text, "; perplexity ratio %.5g", result->perplexity_ratio);
    lc_text_add(text, "\n");
}

static void show_top_k(lc_page *page, const lc_top_k *top, const lc_tokenizer *tokenizer) {
    lc_text *text = &page->text;
    const int text_width = tokenizer ? TOKEN_TEXT_WIDTH : 0;
    lc_text_printf(text,
                   "top %d of row %" PRId64 ": overlap %d, Jaccard %.2f, rank agreement %.0f%%\n\n",
                   top->count, top->row, top->overlap, top->jaccard, top->rank_agreement);
    lc_page_style(page, LC_STYLE_HEADING);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_text_printf(text, "%8s%*s%8s%7s", lc_role_name(role), text_width, "", "logit", "p");
    lc_page_style(page, LC_STYLE_PLAIN);
    lc_page_end_line(page);
    for (int i = 0; i < top->count; i++) {
        for (int role = 0; role < LC_ROLE_COUNT; role++) {
            const lc_ranked_token *token = &top->tables[role][i];
            show_token(page, tokenizer, token->id);
            lc_text_printf(text, " %7.5g %6.4f", token->logit, token->probability);
        }
        if (top->tables[LC_GOLDEN][i].id != top->tables[LC_PORT][i].id)
            lc_text_add(text, " *");
        lc_page_end_line(page);
    }
}

lc_status lc_render_comparison_text(const lc_comparison *result, bool has_colour, char **text,
                                    lc_error *error) {
    lc_page page = {.has_colour = has_colour};
    const size_t worst_index = lc_find_worst_case(result);
    const lc_case *worst = &result->cases[worst_index];
    show_verdict(&page, result, worst_index);
    show_inputs(&page, result, worst);
    if (worst->compared_rows) {
        show_kl(&page, worst);
        show_worst_rows(&page, worst, result->tokenizer);
    }
    if (worst->max_abs_diff.row >= 0)
        show_agreement(&page.text, worst);
    if (worst->top_k.count)
        show_top_k(&page, &worst->top_k, result->tokenizer);
    return lc_text_finish(&page.text, text, error);
}
