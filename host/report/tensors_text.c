#include "core/dtype.h"
#include "host/report/tensors_report.h"
#include "host/report/terminal.h"

#include <inttypes.h>
#include <stdio.h>

/* Only the worst get all their figures. The JSON lists everything. */
enum {
    LISTED_FAILURES = 40,
    LISTED_KEYS = 20,
    DETAILED_FAILURES = 5,
    LISTED_PASSES = 10,
    MAX_GROUPS = 12
};

lc_number_text lc_format_element(lc_dtype dtype, lc_element element) {
    lc_number_text number;
    if (dtype == LC_DTYPE_F64)
        return lc_format_double(element.high);
    if (lc_dtype_is_float(dtype)) {
        lc_text text = {0};
        lc_text_printf(&text, "%.8g", element.high);
        snprintf(number.text, sizeof number.text, "%s", text.data ? text.data : "");
        lc_text_free(&text);
    } else if (dtype == LC_DTYPE_U64) {
        snprintf(number.text, sizeof number.text, "%" PRIu64,
                 (uint64_t)element.high + (uint64_t)element.low);
    } else {
        snprintf(number.text, sizeof number.text, "%" PRId64,
                 (int64_t)element.high + (int64_t)element.low);
    }
    return number;
}

static lc_shape_text place(const lc_tensor_result *tensor, int64_t index) {
    const lc_shape coordinates = lc_coordinates(&tensor->shape, index);
    return lc_describe_shape(&coordinates);
}

static void show_types(lc_text *text, const lc_tensor_result *tensor, bool only_if_different) {
    const char *reference = tensor->encoding ? tensor->encoding : lc_dtype_name(tensor->dtype);
    const char *port =
        tensor->port_encoding ? tensor->port_encoding : lc_dtype_name(tensor->port_dtype);
    if (strcmp(reference, port) != 0)
        lc_text_printf(text, "%s%s against %s", only_if_different ? " " : "", reference, port);
    else if (!only_if_different)
        lc_text_add(text, reference);
}

static void show_rule(lc_text *text, const lc_tensor_result *tensor) {
    const lc_tensor_rule *rule = &tensor->rule;
    show_types(text, tensor, false);
    if (tensor->method == LC_RESCALED)
        lc_text_add(text, ", up to factors that moved between tensors");
    else if (tensor->is_by_format)
        lc_text_add(text, ", within what the format explains");
    else if (lc_dtype_is_packed(tensor->dtype) || lc_dtype_is_packed(tensor->port_dtype))
        lc_text_add(text, ", compared as stored bytes");
    else if (rule->kind == LC_RULE_TOP_K)
        lc_text_add(text, ", as top-k indices");
    else if (rule->kind == LC_RULE_RELATIVE)
        lc_text_printf(text, ", relative difference %g", rule->threshold);
    else if (rule->atol == 0 && rule->rtol == 0)
        lc_text_add(text,
                    tensor->dtype == LC_DTYPE_U8 ? ", exactly, as stored bytes" : ", exactly");
    else
        lc_text_printf(text, ", atol %g, rtol %g", rule->atol, rule->rtol);
    if (rule->kind == LC_RULE_ULP)
        lc_text_printf(text, ", or %" PRId64 " ULP", rule->max_ulp);
    if (rule->max_error_ratio > 0)
        lc_text_printf(text, ", up to %g%% bad", 100 * rule->max_error_ratio);
    if (rule->valid_rows >= 0)
        lc_text_printf(text, ", %" PRId64 " valid rows", rule->valid_rows);
}

/* One line for each distinct pair of dtypes and rule. */
static void show_groups(lc_page *page, const lc_tensor_comparison *result) {
    lc_text lines[MAX_GROUPS + 1] = {{0}};
    size_t counts[MAX_GROUPS + 1] = {0}, used = 0;
    for (size_t i = 0; i < result->tensor_count; i++) {
        lines[used].length = 0;
        show_rule(&lines[used], &result->tensors[i]);
        page->text.failed |= lines[used].failed;
        size_t group = 0;
        while (group < used && !page->text.failed &&
               strcmp(lines[group].data, lines[used].data) != 0)
            group++;
        counts[group]++;
        used += group == used && used < MAX_GROUPS;
    }
    for (size_t i = 0; i <= MAX_GROUPS; i++) {
        if (counts[i] && !page->text.failed)
            lc_text_printf(&page->text, "%9zu  %s\n", counts[i],
                           i < MAX_GROUPS ? lines[i].data : "under further rules");
        lc_text_free(&lines[i]);
    }
}

static void show_keys(lc_page *page, const char *label, const lc_messages *keys,
                      const lc_tensor_comparison *with_moves) {
    size_t moved = 0;
    for (size_t i = 0; i < keys->count && i < LISTED_KEYS; i++) {
        lc_text_printf(&page->text, "%s%-11s", i ? "" : "\n", label);
        lc_page_quote(page, keys->items[i]);
        if (with_moves && moved < with_moves->moved_count &&
            with_moves->moved[moved].port == keys->items[i]) {
            lc_text_add(&page->text, "  has the same values as the reference's ");
            lc_page_quote(page, with_moves->moved[moved++].reference);
        }
        lc_page_end_line(page);
    }
    if (keys->count > LISTED_KEYS)
        lc_text_printf(&page->text, "%-11sand %zu more; the JSON lists all\n", "",
                       keys->count - LISTED_KEYS);
}

/* Four digits, and never less than the value. */
static double rounded_up(double value) {
    const double unit = pow(10, floor(log10(value)) - 3);
    return unit > 0 && isfinite(value) ? ceil(value / unit) * unit : value;
}

static void show_figures(lc_text *text, const lc_tensor_result *tensor) {
    const lc_diff_state *state = &tensor->state;
    if (state->abs_diff.index >= 0)
        lc_text_printf(text, "      largest difference %.4g at %s; relative %.4g at %s\n",
                       state->abs_diff.value, place(tensor, state->abs_diff.index).text,
                       state->rel_diff.value, place(tensor, state->rel_diff.index).text);
    lc_text_printf(text, "      cosine %.6f", tensor->cosine);
    if (isfinite(tensor->passing_atol) && tensor->rule.kind <= LC_RULE_ULP)
        lc_text_printf(text, "; every value is close from atol %.4g",
                       rounded_up(tensor->passing_atol));
    if (state->reference_inf + state->port_inf)
        lc_text_printf(text, "; infinities: %" PRId64 " in the reference, %" PRId64 " in the port",
                       state->reference_inf, state->port_inf);
    lc_text_add(text, "\n");
    for (int i = 0; i < tensor->mismatch_count; i++) {
        const lc_mismatch *mismatch = &tensor->mismatches[i];
        lc_text_printf(text, "      %-18s reference %-15s port %s\n",
                       place(tensor, mismatch->index).text,
                       lc_format_element(tensor->dtype, mismatch->reference).text,
                       lc_format_element(tensor->port_dtype, mismatch->port).text);
    }
}

static void show_tensor(lc_page *page, const lc_tensor_result *tensor, bool is_detailed) {
    lc_text *text = &page->text;
    lc_page_verdict(page, tensor->passed);
    lc_text_add(text, "  ");
    lc_page_quote(page, tensor->name);
    lc_text_printf(text, " %s", lc_describe_shape(&tensor->shape).text);
    show_types(text, tensor, true);
    if (tensor->was_compared)
        lc_text_printf(text, ": %.3g%% bad, relative L2 %.3g",
                       100 * (double)tensor->state.bad / (double)lc_max(tensor->count, 1),
                       tensor->relative_l2);
    else
        lc_text_printf(text, ", but %s in the port", lc_describe_shape(&tensor->port_shape).text);
    lc_text_printf(text, "%s%s\n", tensor->passed ? "" : "; ", tensor->reason);
    if (tensor->mistake.id) {
        lc_page_style(page, LC_STYLE_CAUTION);
        lc_text_add(text, "      ");
        lc_page_quote(page, tensor->mistake.text);
        lc_page_style(page, LC_STYLE_PLAIN);
        lc_page_end_line(page);
    }
    if (is_detailed && tensor->was_compared)
        show_figures(text, tensor);
}

static void show_summary(lc_page *page, const lc_tensor_comparison *result) {
    lc_page_verdict(page, result->passed);
    lc_text_printf(&page->text,
                   "  %zu tensor%s compared on %s: %zu failing, %zu missing, %zu extra",
                   result->tensor_count, lc_plural((int64_t)result->tensor_count), result->device,
                   result->failed_count, result->missing.count, result->extra.count);
    if (result->ignored_count)
        lc_text_printf(&page->text, ", %zu ignored on the two sides", result->ignored_count);
    lc_text_add(&page->text, "\n\nreference  ");
    lc_page_quote(page, result->reference_label);
    lc_text_add(&page->text, "\nport       ");
    lc_page_quote(page, result->port_label);
    lc_page_end_line(page);
    show_groups(page, result);
}

static void show_failures(lc_page *page, const lc_tensor_comparison *result) {
    size_t lines = 0, shown = 0, covered = 0;
    for (; lines < result->subtree_count && lines < LISTED_FAILURES; lines++) {
        const lc_subtree *subtree = &result->subtrees[lines];
        lc_page_verdict(page, false);
        lc_text_add(&page->text, "  ");
        lc_page_quote(page, subtree->prefix);
        lc_text_printf(&page->text, ".*: %zu tensors, all %s\n", subtree->count, subtree->mistake);
        covered += subtree->count;
    }
    for (size_t i = 0; i < result->failed_count && lines + shown < LISTED_FAILURES; i++)
        if (!result->tensors[i].is_in_subtree)
            show_tensor(page, &result->tensors[i], shown++ < DETAILED_FAILURES);
    if (covered + shown < result->failed_count)
        lc_text_printf(&page->text, "      and %zu more that fail; the JSON lists all\n",
                       result->failed_count - covered - shown);
}

lc_status lc_render_tensors_text(const void *given, bool has_colour, char **text, lc_error *error) {
    const lc_tensor_comparison *result = given;
    lc_page page = {.has_colour = has_colour};
    show_summary(&page, result);
    show_keys(&page, "missing", &result->missing, NULL);
    show_keys(&page, "extra", &result->extra, result);
    show_keys(&page, "unreadable", &result->unreadable, NULL);
    lc_page_end_line(&page);
    show_failures(&page, result);
    size_t shown = result->failed_count;
    for (; shown < result->tensor_count && shown < result->failed_count + LISTED_PASSES; shown++)
        show_tensor(&page, &result->tensors[shown], false);
    if (shown < result->tensor_count)
        lc_text_printf(&page.text, "      and %zu more that pass; the JSON lists all\n",
                       result->tensor_count - shown);
    lc_page_warnings(&page, &result->warnings);
    return lc_text_finish(&page.text, text, error);
}
