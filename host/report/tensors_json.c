#include "core/dtype.h"
#include "host/report/json.h"
#include "host/report/tensors_report.h"

static void add_shape(lc_json parent, const char *key, lc_shape shape) {
    lc_json_integers(parent, key, shape.sizes, (size_t)shape.rank);
}

static void add_peak(lc_json entry, const char *key, const char *place_key, lc_diff_peak peak,
                     const lc_shape *shape) {
    lc_json_number(entry, key, fmax(peak.value, 0));
    if (peak.index >= 0)
        add_shape(entry, place_key, lc_coordinates(shape, peak.index));
    else
        lc_json_null(entry, place_key);
}

static void add_element(lc_json parent, const char *key, lc_dtype dtype, lc_element element) {
    if (lc_dtype_is_float(dtype))
        lc_json_number(parent, key, element.high);
    else
        lc_json_digits(parent, key, lc_format_element(dtype, element).text);
}

static void add_rule(lc_json entry, const lc_tensor_rule *rule) {
    lc_json_string(entry, "rule", lc_rule_name(rule->kind));
    lc_json_number(entry, "atol", rule->atol);
    lc_json_number(entry, "rtol", rule->rtol);
    lc_json_number(entry, "max_error_ratio", rule->max_error_ratio);
    if (rule->kind == LC_RULE_ULP)
        lc_json_integer(entry, "max_ulp", rule->max_ulp);
    if (rule->kind == LC_RULE_RELATIVE)
        lc_json_number(entry, "threshold", rule->threshold);
    if (rule->valid_rows >= 0)
        lc_json_integer(entry, "valid_rows", rule->valid_rows);
}

static void add_figures(lc_json entry, const lc_tensor_result *tensor) {
    const lc_diff_state *state = &tensor->state;
    lc_json_integer(entry, "count", tensor->count);
    lc_json_integer(entry, "bad_count", state->bad);
    lc_json_number(entry, "bad_share", (double)state->bad / (double)lc_max(tensor->count, 1));
    lc_json_integer(entry, "allowed_bad_count", tensor->allowed_bad);
    lc_json_integer(entry, "nonzero_tail_count", tensor->tail_bad);
    add_peak(entry, "max_abs_diff", "max_abs_diff_at", state->abs_diff, &tensor->shape);
    add_peak(entry, "max_rel_diff", "max_rel_diff_at", state->rel_diff, &tensor->shape);
    lc_json_number(entry, "relative_l2", tensor->relative_l2);
    lc_json_number(entry, "cosine", tensor->cosine);
    lc_json_number(entry, "passing_atol", tensor->passing_atol);
    const lc_json non_finite = lc_json_object(entry, "non_finite");
    lc_json_integer(non_finite, "reference_nan", state->reference_nan);
    lc_json_integer(non_finite, "reference_inf", state->reference_inf);
    lc_json_integer(non_finite, "port_nan", state->port_nan);
    lc_json_integer(non_finite, "port_inf", state->port_inf);
    const lc_json mismatches = lc_json_list(entry, "first_mismatches");
    for (int i = 0; i < tensor->mismatch_count; i++) {
        const lc_json mismatch = lc_json_object(mismatches, NULL);
        add_shape(mismatch, "at", lc_coordinates(&tensor->shape, tensor->mismatches[i].index));
        add_element(mismatch, "reference", tensor->dtype, tensor->mismatches[i].reference);
        add_element(mismatch, "port", tensor->port_dtype, tensor->mismatches[i].port);
    }
}

static void add_tensor(lc_json entry, const lc_tensor_result *tensor) {
    lc_json_string(entry, "name", tensor->name);
    lc_json_bool(entry, "passed", tensor->passed);
    lc_json_string(entry, "reason", tensor->passed ? NULL : tensor->reason);
    add_shape(entry, "shape", tensor->shape);
    add_shape(entry, "port_shape", tensor->port_shape);
    lc_json_string(entry, "dtype", lc_dtype_name(tensor->dtype));
    lc_json_string(entry, "port_dtype", lc_dtype_name(tensor->port_dtype));
    lc_json_bool(entry, "compared_as_bytes",
                 lc_dtype_is_packed(tensor->dtype) || lc_dtype_is_packed(tensor->port_dtype));
    lc_json_string(entry, "encoding", tensor->encoding);
    lc_json_string(entry, "port_encoding", tensor->port_encoding);
    static const char *const methods[] = {"rounded", "calibrated", "rescaled"};
    lc_json_string(entry, "quantised",
                   tensor->is_by_format || tensor->method ? methods[tensor->method] : NULL);
    add_rule(entry, &tensor->rule);
    if (tensor->was_compared) {
        add_figures(entry, tensor);
    } else {
        lc_json_null(entry, "bad_count");
        lc_json_null(entry, "max_abs_diff");
    }
    if (!tensor->mistake.id) {
        lc_json_null(entry, "mistake");
        return;
    }
    const lc_json mistake = lc_json_object(entry, "mistake");
    lc_json_string(mistake, "id", tensor->mistake.id);
    lc_json_string(mistake, "evidence", tensor->mistake.text);
    if (!isnan(tensor->mistake.value))
        lc_json_number(mistake, "value", tensor->mistake.value);
    if (tensor->mistake.other_key)
        lc_json_string(mistake, "key", tensor->mistake.other_key);
}

static lc_status render_json(const void *given, char **text, lc_error *error) {
    const lc_tensor_comparison *result = given;
    bool failed;
    const lc_json root = lc_json_start(result->passed, &failed);
    lc_json_string(root, "device", result->device);
    lc_json_messages(root, "warnings", &result->warnings);
    lc_json_messages(root, "missing", &result->missing);
    lc_json_messages(root, "extra", &result->extra);
    lc_json_messages(root, "unreadable", &result->unreadable);
    lc_json_integer(root, "ignored_count", (int64_t)result->ignored_count);
    const lc_json moved = lc_json_list(root, "moved"), tensors = lc_json_list(root, "tensors");
    for (size_t i = 0; i < result->moved_count; i++) {
        const lc_json entry = lc_json_object(moved, NULL);
        lc_json_string(entry, "port", result->moved[i].port);
        lc_json_string(entry, "reference", result->moved[i].reference);
    }
    const lc_json subtrees = lc_json_list(root, "subtrees");
    for (size_t i = 0; i < result->subtree_count; i++) {
        const lc_json entry = lc_json_object(subtrees, NULL);
        lc_json_string(entry, "prefix", result->subtrees[i].prefix);
        lc_json_string(entry, "mistake", result->subtrees[i].mistake);
        lc_json_integer(entry, "count", (int64_t)result->subtrees[i].count);
    }
    for (size_t i = 0; i < result->tensor_count; i++)
        add_tensor(lc_json_object(tensors, NULL), &result->tensors[i]);
    return lc_json_finish(root, text, error);
}

const lc_renderers lc_tensors_renderers = {lc_render_tensors_text, render_json, NULL};

lc_status lc_tensor_comparison_report(const lc_tensor_comparison *result, lc_report_format format,
                                      char **text, lc_error *error) {
    return lc_render(&lc_tensors_renderers, result, format, text, error);
}
