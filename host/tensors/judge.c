#include "host/tensors/judge.h"

#include "core/dtype.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>

void lc_fail_tensor(lc_tensor_result *result, const char *format, ...) {
    result->passed = false;
    if (result->reason[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(result->reason, sizeof result->reason, format, arguments);
    va_end(arguments);
}

lc_dtype lc_coarser_dtype(lc_tensor_pair pair) {
    const lc_dtype dtypes[] = {lc_stored_dtype(&pair.reference->source),
                               lc_stored_dtype(&pair.port->source)};
    lc_dtype coarser = LC_DTYPE_F64;
    for (int i = 0; i < 2; i++)
        if (lc_dtype_is_float(dtypes[i]) &&
            lc_dtype_mantissa_bits(dtypes[i]) < lc_dtype_mantissa_bits(coarser))
            coarser = dtypes[i];
    return coarser;
}

typedef struct tolerance {
    double atol, rtol;
} tolerance;

/* Those of torch.testing.assert_close, which has none for 8-bit floats. */
static tolerance default_tolerance(lc_dtype dtype) {
    if (dtype == LC_DTYPE_F32 || dtype == LC_DTYPE_C64_PARTS)
        return (tolerance){1e-5, 1.3e-6};
    if (dtype == LC_DTYPE_F16 || dtype == LC_DTYPE_BF16)
        return (tolerance){1e-5, dtype == LC_DTYPE_F16 ? 1e-3 : 1.6e-2};
    return dtype == LC_DTYPE_F64 ? (tolerance){1e-7, 1e-7} : (tolerance){0, 0};
}

static bool is_only_bits(lc_dtype dtype) {
    return lc_dtype_is_packed(dtype) || dtype == LC_DTYPE_BOOL;
}

lc_tensor_rule lc_rule_with_defaults(lc_tensor_rule rule, bool is_specific, lc_tensor_pair pair) {
    const lc_dtype reference = lc_stored_dtype(&pair.reference->source),
                   port = lc_stored_dtype(&pair.port->source);
    const bool are_floats = lc_dtype_is_float(reference) && lc_dtype_is_float(port);
    if (is_only_bits(reference) || is_only_bits(port)) {
        /* The distance between two packed bytes or two flags means nothing, so they must be equal.
         */
        rule.kind = LC_RULE_ALLCLOSE;
        rule.atol = rule.rtol = rule.max_error_ratio = 0;
    } else if (!lc_dtype_is_float(reference) && !is_specific) {
        /* A tolerance for the whole file was chosen for its floats. It would let a wrong id or
         * count pass, so integers take only an atol of at least 1, which is surely meant for them.
         */
        rule.kind = rule.kind == LC_RULE_RELATIVE ? LC_RULE_ALLCLOSE : rule.kind;
        rule.rtol = 0;
        rule.atol = rule.atol >= 1 ? rule.atol : 0;
        rule.max_error_ratio = rule.atol >= 1 ? rule.max_error_ratio : 0;
    } else if (are_floats && !is_specific && rule.kind == LC_RULE_INT8_LSB) {
        rule.kind = LC_RULE_ALLCLOSE;
    }
    if (lc_rule_takes_tolerances(rule.kind)) {
        const bool counts_steps = are_floats && (rule.kind == LC_RULE_ULP || rule.max_ulp >= 0);
        rule.kind = counts_steps ? LC_RULE_ULP : LC_RULE_ALLCLOSE;
        rule.max_ulp = !counts_steps ? LC_UNSET : rule.max_ulp >= 0 ? rule.max_ulp : 1;
    } else {
        rule.atol = rule.kind == LC_RULE_INT8_LSB;
        rule.rtol = 0;
    }
    const tolerance a = default_tolerance(reference), b = default_tolerance(port);
    rule.atol = rule.atol >= 0 ? rule.atol : are_floats ? fmax(a.atol, b.atol) : 0;
    rule.rtol = rule.rtol >= 0 ? rule.rtol : are_floats ? fmax(a.rtol, b.rtol) : 0;
    rule.max_error_ratio = fmax(rule.max_error_ratio, 0);
    rule.scores = NULL;
    return rule;
}

static lc_element_rule element_rule_of(const lc_tensor_rule *rule, lc_tensor_pair pair) {
    const lc_dtype coarser = lc_coarser_dtype(pair);
    lc_element_rule each = {.closeness = rule->kind == LC_RULE_ULP        ? LC_CLOSE_OR_ULP
                                         : rule->kind == LC_RULE_RELATIVE ? LC_CLOSE_RELATIVE
                                                                          : LC_CLOSE,
                            .is_float32 = lc_dtype_fits_float32(pair.reference->source.dtype) &&
                                          lc_dtype_fits_float32(pair.port->source.dtype) &&
                                          fmax(rule->atol, rule->rtol) < FLT_MAX,
                            .threshold = rule->threshold,
                            .max_ulp = rule->max_ulp,
                            .mantissa_bits = lc_dtype_mantissa_bits(coarser),
                            .min_exponent = lc_dtype_min_exponent(coarser)};
    each.atol = lc_in_precision(&each, rule->atol);
    each.rtol = lc_in_precision(&each, rule->rtol);
    return each;
}

lc_status lc_read_element(const lc_tensor *tensor, int64_t index, lc_element *element,
                          lc_error *error) {
    uint64_t bits = 0;
    LC_TRY(lc_source_read(&tensor->source, index, 1, &bits, error));
    *element = lc_decode_element(tensor->source.dtype, bits);
    return LC_OK;
}

static int64_t place_of(const lc_diff_job *job, int64_t number) {
    return number == INT64_MAX ? -1
                               : job->first + number / job->run * job->stride + number % job->run;
}

/* The search range doubles, so finding the next mismatch costs about the distance to it. */
static lc_status list_mismatches(lc_backend *backend, lc_diff_job job, const lc_diff_state *whole,
                                 lc_tensor_pair pair, lc_tensor_result *result, lc_error *error) {
    const int64_t end = job.end;
    int64_t number = whole->first_bad;
    job.progress = NULL;
    for (int64_t found = 1; number != INT64_MAX && result->mismatch_count < LC_SHOWN_MISMATCHES;
         found++) {
        lc_mismatch *mismatch = &result->mismatches[result->mismatch_count++];
        mismatch->index = place_of(&job, number);
        if (job.reference)
            LC_TRY(lc_read_element(pair.reference, mismatch->index, &mismatch->reference, error));
        LC_TRY(lc_read_element(pair.port, mismatch->index, &mismatch->port, error));
        lc_diff_state rest = lc_empty_diff_state();
        job.end = found < whole->bad ? number + 1 : end;
        for (int64_t reach = 64; job.end < end && !rest.bad; reach *= 2) {
            job.begin = job.end;
            job.end = lc_min(job.begin + reach, end);
            LC_TRY(backend->diff_elements(backend, &job, &rest, error));
        }
        number = rest.first_bad;
    }
    return LC_OK;
}

/* Splits the tensor into its valid rows and the tail, which is compared with zeros. Each index of
 * the axes before the rule's is one stride, with the valid elements first and the tail's after
 * them. Runs and strides are at least 1 even where a part is empty, since a job divides by them. */
static lc_status split_rows(const lc_tensor_result *result, lc_diff_job *valid, lc_diff_job *tail,
                            lc_error *error) {
    const lc_shape *shape = &result->shape;
    const int64_t count = lc_shape_count(shape), rows = result->rule.valid_rows;
    const int64_t axis = result->rule.axis + (result->rule.axis < 0 ? shape->rank : 0);
    valid->run = valid->stride = lc_max(count, 1);
    valid->end = count;
    *tail = *valid;
    tail->reference = NULL;
    tail->end = 0;
    if (rows < 0)
        return LC_OK;
    if (axis < 0 || axis >= shape->rank || rows > shape->sizes[axis])
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "'%s' is %s, and has no %" PRId64 " valid rows along axis %" PRId64,
                       result->name, lc_describe_shape(shape).text, rows, result->rule.axis);
    int64_t inner = 1;
    for (int64_t later = axis + 1; later < shape->rank; later++)
        inner *= shape->sizes[later];
    valid->stride = tail->stride = lc_max(inner * shape->sizes[axis], 1);
    tail->first = rows * inner;
    valid->run = lc_max(tail->first, 1);
    tail->run = lc_max(tail->stride - tail->first, 1);
    valid->end = count / valid->stride * tail->first;
    tail->end = count - valid->end;
    tail->rule = (lc_element_rule){.is_float32 = valid->rule.is_float32};
    return LC_OK;
}

static bool forbids_infinity(const lc_tensor_rule *rule) {
    return rule->max_error_ratio > 0 && rule->kind != LC_RULE_ULP;
}

void lc_summarise_norms(lc_tensor_result *result) {
    const lc_diff_state *state = &result->state;
    const bool are_equal = state->abs_diff.value <= 0;
    const double norms = sqrt(state->reference_squares) * sqrt(state->port_squares);
    result->relative_l2 =
        are_equal ? 0 : sqrt(state->diff_squares) / sqrt(state->reference_squares);
    result->cosine = are_equal ? 1 : norms > 0 ? fmax(-1, fmin(1, state->products / norms)) : NAN;
}

static void summarise(const lc_diff_job *job, lc_tensor_result *result) {
    lc_diff_state *state = &result->state;
    state->abs_diff.index = place_of(job, state->abs_diff.index);
    state->rel_diff.index = place_of(job, state->rel_diff.index);
    lc_summarise_norms(result);
    result->allowed_bad = (int64_t)nearbyint(result->rule.max_error_ratio * (double)result->count);
    /* The margin covers the rounding of atol + rtol * |r|. */
    const double margin = state->needed_atol > 0 && job->rule.rtol > 0
                              ? state->abs_diff.value * (job->rule.is_float32 ? 0x1p-22 : 0x1p-51)
                              : 0;
    result->passing_atol = state->unmatched_non_finite ? INFINITY : state->needed_atol + margin;
}

static void give_verdict(lc_tensor_result *result) {
    const lc_diff_state *state = &result->state;
    const lc_tensor_rule *rule = &result->rule;
    if (state->reference_nan + state->port_nan)
        lc_fail_tensor(result, "NaN: %" PRId64 " in the reference, %" PRId64 " in the port",
                       state->reference_nan, state->port_nan);
    if (state->unmatched_non_finite)
        lc_fail_tensor(result, "%" PRId64 " infinities are not matched",
                       state->unmatched_non_finite);
    if (state->port_inf && forbids_infinity(rule))
        lc_fail_tensor(result, "%" PRId64 " infinities, which no rule with outliers allows",
                       state->port_inf);
    if (state->bad > result->allowed_bad && rule->kind != LC_RULE_TOP_K)
        lc_fail_tensor(result, "%" PRId64 " bad, %" PRId64 " allowed", state->bad,
                       result->allowed_bad);
    if (rule->kind == LC_RULE_RELATIVE && state->bad && rule->cap >= 0 &&
        !(state->worst_bad_error < rule->cap))
        lc_fail_tensor(result, "an error of %.3g is not under the cap of %.3g",
                       state->worst_bad_error, rule->cap);
    if (result->tail_bad)
        lc_fail_tensor(result, "%" PRId64 " values after the valid rows are not zero",
                       result->tail_bad);
}

lc_status lc_judge_tensor(lc_backend *backend, lc_diff_job job, lc_tensor_pair pair,
                          lc_tensor_result *result, lc_error *error) {
    result->state = lc_empty_diff_state();
    if (!lc_shapes_equal(&result->shape, &result->port_shape)) {
        lc_fail_tensor(result, "the shapes differ");
        return LC_OK;
    }
    job.reference = &pair.reference->source;
    job.port = &pair.port->source;
    job.rule = element_rule_of(&result->rule, pair);
    lc_diff_job tail;
    LC_TRY(split_rows(result, &job, &tail, error));
    lc_diff_state tail_state = lc_empty_diff_state();
    if (job.end)
        LC_TRY(backend->diff_elements(backend, &job, &result->state, error));
    if (tail.end)
        LC_TRY(backend->diff_elements(backend, &tail, &tail_state, error));
    LC_TRY(list_mismatches(backend, job, &result->state, pair, result, error));
    LC_TRY(list_mismatches(backend, tail, &tail_state, pair, result, error));
    result->was_compared = true;
    result->count = job.end;
    result->tail_bad = tail_state.bad;
    summarise(&job, result);
    give_verdict(result);
    return LC_OK;
}
