#include "core/dtype.h"
#include "host/compare/per_token.h"
#include "host/compare/summary.h"
#include "host/report/compare_report.h"
#include "host/report/json.h"

static void add_gate(lc_json gates, const char *key, double limit) {
    if (lc_is_set(limit))
        lc_json_number(gates, key, limit);
    else
        lc_json_null(gates, key);
}

static void add_peak(lc_json parent, const char *key, const lc_peak *peak) {
    const lc_json object = lc_json_object(parent, key);
    lc_json_number(object, "value", peak->value);
    lc_json_index(object, "row", peak->row);
    lc_json_index(object, "column", peak->column);
}

static void add_token_text(lc_json parent, const lc_tokenizer *tokenizer, int64_t id) {
    size_t length = 0;
    const char *bytes = tokenizer ? lc_token_bytes(tokenizer, id, &length) : NULL;
    if (tokenizer)
        lc_json_bytes(parent, "text", bytes, length);
}

static void add_spread(lc_json object, const lc_case *result, int segment) {
    lc_kl_spread spread;
    *object.failed |= lc_spread_of_kl(result, segment, &spread, NULL) != LC_OK;
    lc_json_integer(object, "rows", spread.rows);
    lc_json_number(object, "mean", spread.mean);
    lc_json_number(object, "p50", spread.p50);
    lc_json_number(object, "p90", spread.p90);
    lc_json_number(object, "p99", spread.p99);
    lc_json_number(object, "max", spread.max);
}

static double kl_of_row(const void *rows, int64_t index) {
    return lc_per_token_value(LC_PER_TOKEN_KL, (const lc_row *)rows + index);
}

static void add_kl(lc_json kl, const lc_case *result) {
    const int64_t max_row = result->max_kl.row;
    add_spread(kl, result, LC_COMPARED_ROWS);
    lc_json_bool(kl, "lower_bound", result->is_lower_bound);
    if (result->is_lower_bound) {
        const lc_json mass = lc_json_object(kl, "covered_mass");
        lc_json_number(mass, "min", result->min_covered_mass);
        lc_json_number(mass, "mean", result->mean_covered_mass);
    }
    lc_json_index(kl, "max_row", max_row);
    lc_json_index(kl, "max_token", max_row < 0 ? -1 : result->rows[max_row].token);
    lc_json_numbers(kl, "per_token", kl_of_row, result->rows, result->row_count);
}

static void add_worst_rows(lc_json list, const lc_case *result, const lc_tokenizer *tokenizer) {
    int64_t rows[LC_WORST_ROW_COUNT];
    const int count = lc_find_worst_rows(result, rows);
    for (int i = 0; i < count; i++) {
        const lc_row *row = &result->rows[rows[i]];
        const lc_json object = lc_json_object(list, NULL);
        lc_json_integer(object, "row", rows[i]);
        lc_json_index(object, "token", row->token);
        add_token_text(object, tokenizer, row->token);
        lc_json_number(object, "kl", row->measure->kl);
    }
}

static void add_top_k(lc_json parent, const lc_top_k *top, const lc_tokenizer *tokenizer) {
    if (top->count == 0) {
        lc_json_null(parent, "top_k");
        return;
    }
    const lc_json object = lc_json_object(parent, "top_k");
    lc_json_integer(object, "k", top->count);
    lc_json_integer(object, "row", top->row);
    lc_json_integer(object, "overlap", top->overlap);
    lc_json_number(object, "jaccard", top->jaccard);
    lc_json_number(object, "rank_agreement", top->rank_agreement);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_json table = lc_json_list(object, lc_role_name(role));
        for (int i = 0; i < top->count; i++) {
            const lc_ranked_token *token = &top->tables[role][i];
            const lc_json entry = lc_json_object(table, NULL);
            lc_json_integer(entry, "id", token->id);
            add_token_text(entry, tokenizer, token->id);
            lc_json_number(entry, "logit", token->logit);
            lc_json_number(entry, "probability", token->probability);
        }
    }
}

static void add_counts(lc_json object, const lc_case *result) {
    lc_json_integer(object, "rows", result->row_count);
    lc_json_integer(object, "vocab", result->vocab);
    lc_json_integer(object, "compared_rows", result->compared_rows);
    lc_json_integer(object, "masked_rows", result->masked_rows);
    lc_json_integer(object, "marker_rows", result->marker_rows);
    lc_json_integer(object, "tied_rows", result->tied_rows);
    lc_json_integer(object, "unread_rows", result->unread_rows);
    lc_json_integer(object, "padding_rows", result->padding_rows);
    lc_json_integer(object, "redone_rows", result->redone_rows);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_json side = lc_json_object(object, lc_role_name(role));
        lc_json_string(side, "dtype", lc_dtype_name(result->sides[role].dtype));
        lc_json_integer(side, "vocab", result->sides[role].vocab);
        lc_json_number(side, "cut_mass", result->sides[role].cut_mass.value);
        lc_json_integer(side, "non_finite", result->sides[role].non_finite);
    }
}

static void add_case(lc_json object, const lc_comparison *comparison, const lc_case *result) {
    static const char *const segment_keys[] = {"text_before", "image", "text_after"};
    lc_json_bool(object, "passed", result->passed);
    lc_json_bool(object, "inconclusive", result->is_inconclusive);
    lc_json_messages(object, "failures", &result->failures);
    lc_json_string(object, "prompt", result->prompt);
    add_counts(object, result);
    lc_json_index(object, "onset_row", result->onset_row ? result->onset_row : -1);
    const lc_json mask = lc_json_object(object, "mask");
    lc_json_string(mask, "source", result->vision.source);
    lc_json_integers(mask, "ids", result->vision.ids, result->vision.count);

    add_kl(lc_json_object(object, "kl"), result);
    const lc_json segments = lc_json_object(object, "segments");
    for (int segment = 0; segment < LC_SEGMENT_COUNT; segment++)
        add_spread(lc_json_object(segments, segment_keys[segment]), result, segment);
    add_worst_rows(lc_json_list(object, "worst_rows"), result, comparison->tokenizer);
    add_peak(object, "max_abs_diff", &result->max_abs_diff);
    add_peak(object, "max_rel_diff", &result->max_rel_diff);
    lc_json_index(object, "not_close", lc_is_set(comparison->gates.atol) ? result->not_close : -1);
    lc_json_number(object, "top1_agreement",
                   100.0 * (double)result->top_1_matches / (double)result->compared_rows);
    lc_json_number(object, "perplexity_ratio", result->perplexity_ratio);
    add_top_k(object, &result->top_k, comparison->tokenizer);
}

static void add_overall(lc_json object, const lc_comparison *result) {
    const lc_overall *all = &result->overall;
    lc_json_integer(object, "prompts", all->prompts);
    lc_json_integer(object, "rows", all->rows);
    const lc_json kl = lc_json_object(object, "kl");
    lc_json_number(kl, "mean", all->mean_kl);
    if (all->prompts > 1) {
        const lc_json interval = lc_json_list(kl, "interval");
        lc_json_number(interval, NULL, all->mean_low);
        lc_json_number(interval, NULL, all->mean_high);
    } else {
        lc_json_null(kl, "interval");
    }
    lc_json_number(kl, "p50", all->p50);
    lc_json_number(kl, "p90", all->p90);
    lc_json_number(kl, "p99", all->p99);
    lc_json_number(kl, "p999", all->p999);
    lc_json_number(kl, "max", all->max);
    lc_json_number(object, "top1_agreement", all->top_1_agreement);
    lc_json_number(object, "perplexity_ratio", all->perplexity_ratio);
    const lc_json worst = lc_json_list(object, "worst_cases");
    for (size_t i = 0; i < result->case_count && i < LC_WORST_CASE_COUNT; i++)
        lc_json_integer(worst, NULL, all->worst_first[i] - result->cases);
}

lc_status lc_render_comparison_json(const lc_comparison *result, char **text, lc_error *error) {
    bool failed;
    const lc_json root = lc_json_start(result->passed, &failed);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_json_string(root, lc_role_name(role), result->labels[role]);
    lc_json_string(root, "lm_head", result->heads[LC_GOLDEN]);
    lc_json_string(root, "port_lm_head", result->heads[LC_PORT]);
    lc_json_bool(root, "lower_bound", result->is_lower_bound);
    lc_json_bool(root, "inconclusive", result->is_inconclusive);
    lc_json_string(root, "device", result->device);
    lc_json_string(root, "device_description", result->device_description);
    lc_json_string(root, "golden_tensor", result->tensors[LC_GOLDEN]);
    lc_json_string(root, "port_tensor", result->tensors[LC_PORT]);
    const lc_json gates = lc_json_object(root, "gates");
    add_gate(gates, "max_kl_div", result->gates.max_kl);
    add_gate(gates, "max_mean_kl", result->gates.max_mean_kl);
    add_gate(gates, "max_marker_kl",
             result->gates.max_marker_kl ? result->gates.max_marker_kl : LC_UNSET);
    add_gate(gates, "atol", result->gates.atol);
    add_gate(gates, "rtol", result->gates.rtol);
    lc_json_bool(gates, "noise_floor", result->gates.follow_noise_floor);
    lc_json_bool(gates, "default", result->gates.is_default);
    lc_json_messages(root, "warnings", &result->warnings);
    lc_json_string(root, "advice", result->advice);
    add_overall(lc_json_object(root, "overall"), result);
    const lc_json cases = lc_json_list(root, "cases");
    for (size_t i = 0; i < result->case_count; i++)
        add_case(lc_json_object(cases, NULL), result, &result->cases[i]);
    return lc_json_finish(root, text, error);
}
