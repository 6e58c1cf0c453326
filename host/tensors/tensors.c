/* Runs a tensor comparison: pairs the keys, gives each pair its rule, and judges it. */
#include "core/dtype.h"
#include "golden/json/json_array.h"
#include "golden/names.h"
#include "host/tensor_reading.h"
#include "host/tensors/calibrated.h"
#include "host/tensors/cautions.h"
#include "host/tensors/checkpoints.h"
#include "host/tensors/mistakes.h"
#include "host/tensors/quantised.h"

#include <stdio.h>
#include <stdlib.h>

/* Mapped pages are let go after this much, and a small tensor may still map a huge page. */
#define RESIDENT_BYTES (48 << 20)
#define HUGE_PAGE_BYTES (2 << 20)

typedef struct run {
    lc_context *context;
    lc_tensors_options options;
    lc_tensor_rules rules;
    lc_keyed_set reference, port;
    lc_backend *backend;
    lc_moved_scales moved_scales;
    size_t in_other_file, not_mapped; /* see lc_absence */
    int64_t elements_done, elements_in_all, resident_bytes;
    lc_tensor_comparison *result;
} run;

static lc_status adopt_options(run *self, const lc_tensors_options *given, lc_error *error) {
    lc_tensors_options *options = &self->options;
    *options = lc_default_tensors_options();
    LC_TRY(lc_adopt_struct(options, sizeof *options, given, "lc_tensors_options", error));
    const double numbers[] = {options->atol, options->rtol, options->max_error_ratio,
                              (double)options->max_ulp};
    for (size_t i = 0; i < LC_COUNT_OF(numbers); i++)
        if (numbers[i] != LC_UNSET && !(numbers[i] >= 0 && isfinite(numbers[i])))
            return lc_fail(error, LC_ERROR_ARGUMENT, "tolerances must be finite and not negative");
    if (options->max_error_ratio >= 1)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "--max-error-ratio is a share, and must be below 1");
    LC_TRY(lc_load_tensor_rules(options->rules, &self->rules, error));
    lc_tensor_rule *fallback = &self->rules.fallback;
    if (!lc_rule_takes_tolerances(fallback->kind) &&
        (options->atol >= 0 || options->rtol >= 0 || options->max_ulp >= 0))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "%s: the default rule, %s, takes no --atol, --rtol or --max-ulp",
                       options->rules, lc_rule_name(fallback->kind));
    fallback->atol = options->atol >= 0 ? options->atol : fallback->atol;
    fallback->rtol = options->rtol >= 0 ? options->rtol : fallback->rtol;
    fallback->max_ulp = options->max_ulp >= 0 ? options->max_ulp : fallback->max_ulp;
    fallback->max_error_ratio =
        options->max_error_ratio >= 0 ? options->max_error_ratio : fallback->max_error_ratio;
    return LC_OK;
}

/* Whether the user means the side's one tensor, whatever it is called. */
static bool stands_alone(const lc_keyed_set *set) {
    return set->count == 1 &&
           ((set->dump && set->dump->selected) || strcmp(set->items[0].key, LC_UNNAMED) == 0);
}

static lc_status pair_lone_tensors(run *self, lc_error *error) {
    if (self->reference.count != 1 || self->port.count != 1 ||
        !(stands_alone(&self->reference) || stands_alone(&self->port)))
        return LC_OK;
    const bool port_names_it = strcmp(self->reference.items[0].key, LC_UNNAMED) == 0;
    lc_keyed *renamed = port_names_it ? self->reference.items : self->port.items;
    char *key = strdup((port_names_it ? self->port.items : self->reference.items)->key);
    if (!key)
        return lc_out_of_memory(error);
    free(renamed->key);
    renamed->key = key;
    return LC_OK;
}

static void note_reading(run *self, const lc_dump *dump) {
    for (size_t i = 0; dump && i < dump->notes.count; i++)
        lc_add_message(&self->result->warnings, "%s", dump->notes.items[i]);
    for (size_t i = 0; dump && !dump->selected && i < dump->left_out.count; i++)
        if (!lc_is_ignored(&self->rules, dump->left_out.items[i]))
            lc_add_message(&self->result->unreadable, "%s", dump->left_out.items[i]);
}

static lc_status open_inputs(run *self, const lc_tensor_set *reference, const lc_tensor_set *port,
                             lc_error *error) {
    LC_TRY(lc_open_tensors(self->context, reference, "the reference's arrays", self->options.stream,
                           &self->reference, error));
    LC_TRY(lc_open_tensors(self->context, port, "the port's arrays", self->options.stream,
                           &self->port, error));
    LC_TRY(lc_decode_sides(&self->reference, &self->port, &self->result->warnings, error));
    LC_TRY(lc_list_keys(&self->reference, error));
    LC_TRY(lc_list_keys(&self->port, error));
    LC_TRY(pair_lone_tensors(self, error));
    LC_TRY(lc_settle_keys(&self->rules, false, &self->reference, error));
    LC_TRY(lc_settle_keys(&self->rules, true, &self->port, error));
    self->result->ignored_count = self->reference.ignored_count + self->port.ignored_count;
    note_reading(self, self->reference.dump);
    note_reading(self, self->port.dump);
    return lc_choose_shared_backend(self->context, self->reference.gpu, self->port.gpu,
                                    &self->backend, error);
}

static lc_status find_rule(const run *self, const char *key, const lc_tensor_rule **rule,
                           lc_error *error) {
    const lc_pattern *match;
    LC_TRY(lc_match_pattern(&self->rules, &self->rules.rules, key, &match, error));
    *rule = match ? &match->rule : &self->rules.fallback;
    return LC_OK;
}

/* Where some names could not be mapped, the keys that a GGUF has left may well be theirs. */
static void add_unpaired(run *self, const lc_keyed_set *lacking, const lc_keyed_set *other,
                         const char *key, lc_messages *list) {
    const lc_absence absence = lc_explain_absence(lacking, other, key);
    self->in_other_file += absence == LC_IN_OTHER_FILE;
    self->not_mapped += absence == LC_NOT_MAPPED;
    const bool is_unknown =
        absence == LC_NOT_MAPPED || (self->not_mapped && list == &self->result->extra);
    if (absence != LC_IN_OTHER_FILE)
        lc_add_message(is_unknown ? &self->result->unreadable : list, "%s", key);
}

/* Finds every mistake in the rules before any value is read. */
static lc_status pair_keys(run *self, lc_error *error) {
    lc_tensor_comparison *result = self->result;
    for (size_t i = 0; i < self->reference.count; i++) {
        const lc_keyed *item = &self->reference.items[i];
        const lc_tensor_rule *rule;
        LC_TRY(find_rule(self, item->key, &rule, error));
        if (lc_find_key(&self->port, item->key))
            self->elements_in_all += lc_shape_count(&item->tensor->shape);
        else
            add_unpaired(self, &self->port, &self->reference, item->key, &result->missing);
        const lc_keyed *scores = rule->scores ? lc_find_key(&self->reference, rule->scores) : item;
        if (!scores || (rule->scores && scores == item) ||
            !lc_shapes_equal(&scores->tensor->shape, &item->tensor->shape))
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "%s: the scores of '%s' must be another compared tensor of its shape, "
                           "which '%s' is not",
                           self->rules.path, item->key, rule->scores);
    }
    for (size_t i = 0; i < self->port.count; i++)
        if (!lc_find_key(&self->reference, self->port.items[i].key))
            add_unpaired(self, &self->reference, &self->port, self->port.items[i].key,
                         &result->extra);
    if (self->in_other_file)
        lc_add_message(&result->warnings,
                       "%zu tensors were not compared, since " LC_TWO_FILES
                       "; compare the other one too",
                       self->in_other_file);
    return lc_check_patterns_used(&self->rules, error);
}

static void forward_progress(void *user, int64_t done, int64_t total) {
    const run *self = user;
    (void)total;
    self->context->options.progress(self->context->options.progress_user,
                                    self->elements_done + done, self->elements_in_all);
}

static lc_status judge_indices(run *self, lc_tensor_pair pair, const char *scores_key,
                               lc_tensor_result *tensor, lc_error *error) {
    const lc_keyed *scores = lc_find_key(&self->port, scores_key);
    if (!scores || !lc_shapes_equal(&scores->tensor->shape, &tensor->shape)) {
        lc_fail_tensor(tensor, "the port has no scores of this shape to judge it by");
        return LC_OK;
    }
    const lc_tensor_pair score_pair = {lc_find_key(&self->reference, scores_key)->tensor,
                                       scores->tensor};
    return lc_judge_top_k(pair, score_pair, tensor, &self->result->warnings, error);
}

static void finish_pair(run *self, lc_tensor_pair pair) {
    const int64_t count = lc_shape_count(&pair.reference->shape);
    self->elements_done += count;
    self->resident_bytes +=
        2 * HUGE_PAGE_BYTES +
        lc_min(count, RESIDENT_BYTES) * (int64_t)(lc_dtype_size(pair.reference->source.dtype) +
                                                  lc_dtype_size(pair.port->source.dtype));
    if (self->resident_bytes < RESIDENT_BYTES)
        return;
    self->resident_bytes = 0;
    if (self->reference.dump)
        lc_dump_drop_pages(self->reference.dump);
    if (self->port.dump)
        lc_dump_drop_pages(self->port.dump);
}

static bool is_narrow_binary_float(const lc_source *source) {
    return lc_dtype_is_float(source->dtype) && lc_dtype_fits_float32(source->dtype) &&
           !lc_is_json_float_source(source);
}

/* JSON has no dtype. Reading it as float32 would hide differences, unless the other side is known
 * to be no finer. The tensors belong to our own dumps. */
static lc_status keep_json_precision(const run *self, lc_tensor_pair pair, lc_error *error) {
    if (is_narrow_binary_float(&pair.reference->source) ||
        is_narrow_binary_float(&pair.port->source))
        return LC_OK;
    const int threads = self->context->options.threads;
    LC_TRY(lc_widen_if_rounded((lc_tensor *)pair.reference, INT64_MAX, threads, error));
    return lc_widen_if_rounded((lc_tensor *)pair.port, INT64_MAX, threads, error);
}

static double printing_error(const lc_dump *dump) {
    return dump ? lc_printing_error(dump->records) : 0;
}

static const char *name_encoding(const lc_tensor *tensor) {
    const lc_encoding *encoding = lc_encoding_of(&tensor->source);
    return encoding ? encoding->name : NULL;
}

/* Tolerances that the user gives outrank the format. Two sides in one format should be equal. */
static bool is_by_format(const run *self, const lc_tensor_rule *rule,
                         const lc_tensor_result *tensor) {
    const bool is_given = rule != &self->rules.fallback || rule->kind != LC_RULE_ALLCLOSE ||
                          rule->atol >= 0 || rule->rtol >= 0 || rule->max_ulp >= 0 ||
                          rule->max_error_ratio >= 0 || rule->valid_rows >= 0;
    return tensor->port_encoding && !is_given && lc_dtype_is_float(tensor->dtype) &&
           !(tensor->encoding && strcmp(tensor->encoding, tensor->port_encoding) == 0);
}

static lc_status judge_by_format(run *self, lc_tensor_pair pair, lc_tensor_result *tensor,
                                 lc_error *error) {
    if (!lc_shapes_equal(&tensor->shape, &tensor->port_shape) || !lc_shape_count(&tensor->shape))
        return LC_OK;
    LC_TRY(lc_judge_rounding(pair, self->context->options.threads, tensor, error));
    if (self->context->options.progress)
        forward_progress(self, tensor->count, tensor->count);
    return !tensor->passed && lc_encoding_of(&pair.port->source)->method != LC_ROUNDED
               ? lc_judge_calibrated(pair, &self->moved_scales, tensor, error)
               : LC_OK;
}

static lc_status compare_pair(run *self, const char *key, lc_tensor_pair pair,
                              lc_tensor_result *tensor, lc_error *error) {
    const lc_tensor_rule *rule;
    LC_TRY(find_rule(self, key, &rule, error));
    LC_TRY(keep_json_precision(self, pair, error));
    *tensor = (lc_tensor_result){
        .name = strdup(key),
        .passed = true,
        .shape = pair.reference->shape,
        .port_shape = pair.port->shape,
        .dtype = lc_stored_dtype(&pair.reference->source),
        .port_dtype = lc_stored_dtype(&pair.port->source),
        .encoding = name_encoding(pair.reference),
        .port_encoding = name_encoding(pair.port),
        .rule = lc_rule_with_defaults(*rule, rule != &self->rules.fallback, pair)};
    if (!tensor->name)
        return lc_out_of_memory(error);
    if (lc_dtype_is_float(tensor->dtype) && lc_rule_takes_tolerances(tensor->rule.kind))
        tensor->rule.rtol += printing_error(self->reference.dump) + printing_error(self->port.dump);
    const lc_diff_job job = {.stream = self->options.stream,
                             .progress = self->context->options.progress ? forward_progress : NULL,
                             .progress_user = self};
    tensor->is_by_format = is_by_format(self, rule, tensor);
    if (tensor->is_by_format)
        LC_TRY(judge_by_format(self, pair, tensor, error));
    if (!tensor->was_compared)
        LC_TRY(lc_judge_tensor(self->backend, job, pair, tensor, error));
    if (tensor->rule.kind == LC_RULE_TOP_K && tensor->was_compared)
        LC_TRY(judge_indices(self, pair, rule->scores, tensor, error));
    /* Equal bytes mean nothing between two packings, but uint8 is how NVFP4 is often saved. */
    const bool clashes =
        (lc_dtype_is_packed(tensor->dtype) || lc_dtype_is_packed(tensor->port_dtype)) &&
        tensor->dtype != LC_DTYPE_U8 && tensor->port_dtype != LC_DTYPE_U8;
    if (tensor->dtype != tensor->port_dtype && (self->options.strict_dtype || clashes))
        lc_fail_tensor(tensor, "the dtypes differ");
    if (!tensor->passed)
        LC_TRY(lc_find_mistake(pair, tensor, error));
    finish_pair(self, pair);
    return LC_OK;
}

static double badness(const lc_tensor_result *tensor) {
    const bool is_beyond_measure =
        !tensor->was_compared || tensor->state.unmatched_non_finite || isnan(tensor->relative_l2);
    return is_beyond_measure ? INFINITY : tensor->relative_l2;
}

static int worst_first(const void *left, const void *right) {
    const lc_tensor_result *a = left, *b = right;
    if (a->passed != b->passed)
        return a->passed - b->passed;
    if (badness(a) != badness(b))
        return badness(a) > badness(b) ? -1 : 1;
    return lc_compare_keys(a->name, b->name);
}

static lc_status compare_pairs(run *self, lc_error *error) {
    lc_tensor_comparison *result = self->result;
    result->tensors = lc_allocate((int64_t)self->reference.count, sizeof *result->tensors);
    if (!result->tensors)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < self->reference.count; i++) {
        lc_keyed *item = &self->reference.items[i];
        const lc_keyed *port = lc_find_key(&self->port, item->key);
        if (!port)
            continue;
        lc_tensor_result *tensor = &result->tensors[result->tensor_count++];
        LC_TRY(compare_pair(self, item->key, (lc_tensor_pair){item->tensor, port->tensor}, tensor,
                            error));
        item->is_accounted_for = tensor->passed || tensor->mistake.id;
        result->failed_count += !tensor->passed;
    }
    for (lc_tensor_result *each = result->tensors;
         self->moved_scales.count && each < result->tensors + result->tensor_count; each++) {
        if (each->passed || !each->was_compared)
            continue;
        const lc_tensor_pair pair = {lc_find_key(&self->reference, each->name)->tensor,
                                     lc_find_key(&self->port, each->name)->tensor};
        LC_TRY(lc_judge_absorbed(pair, &self->moved_scales, each, error));
        result->failed_count -= each->passed;
    }
    qsort(result->tensors, result->tensor_count, sizeof *result->tensors, worst_first);
    return LC_OK;
}

static lc_status conclude(run *self, lc_error *error) {
    lc_tensor_comparison *result = self->result;
    if (self->reference.dump)
        LC_TRY(lc_dump_check_unchanged(self->reference.dump, error));
    if (self->port.dump)
        LC_TRY(lc_dump_check_unchanged(self->port.dump, error));
    result->reference_label = strdup(self->reference.label);
    result->port_label = strdup(self->port.label);
    snprintf(result->device, sizeof result->device, "%s", self->backend->device);
    if (!result->reference_label || !result->port_label || result->missing.failed ||
        result->extra.failed || result->unreadable.failed || result->warnings.failed)
        return lc_out_of_memory(error);
    result->passed = !result->failed_count && !result->missing.count && !result->extra.count;
    if (result->passed && self->not_mapped)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "what a GGUF calls '%s' is not known, so it was not compared; rename or "
                       "ignore it in --rules",
                       result->unreadable.items[0]);
    if (result->passed && result->unreadable.count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "'%s' cannot be read as a tensor, so it was not compared; ignore it in "
                       "--rules, or convert it",
                       result->unreadable.items[0]);
    if (!self->reference.count || (result->passed && !self->elements_in_all))
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: no values to compare",
                       self->reference.label);
    return LC_OK;
}

static lc_status run_comparison(run *self, const lc_tensor_set *reference,
                                const lc_tensor_set *port, const lc_tensors_options *options,
                                lc_error *error) {
    LC_TRY(adopt_options(self, options, error));
    LC_TRY(open_inputs(self, reference, port, error));
    LC_TRY(pair_keys(self, error));
    LC_TRY(compare_pairs(self, error));
    LC_TRY(lc_find_other_keys(&self->reference, &self->port, self->result, error));
    LC_TRY(lc_find_never_loaded(&self->port, self->result, error));
    LC_TRY(lc_find_subtrees(self->result, error));
    lc_add_tensor_cautions(&self->reference, &self->port, self->result);
    return conclude(self, error);
}

lc_status lc_compare_tensors(lc_context *context, const lc_tensor_set *reference,
                             const lc_tensor_set *port, const lc_tensors_options *options,
                             lc_tensor_comparison **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !reference || !port || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, both sides and a place for the result are needed");
    run self = {.context = context, .result = lc_allocate(1, sizeof(lc_tensor_comparison))};
    if (!self.result)
        return lc_out_of_memory(error);
    const lc_status status = run_comparison(&self, reference, port, options, error);
    lc_close_keyed_set(&self.reference);
    lc_close_keyed_set(&self.port);
    lc_free_tensor_rules(&self.rules);
    lc_free_moved_scales(&self.moved_scales);
    if (status != LC_OK)
        lc_tensor_comparison_free(&self.result);
    *result = self.result;
    return status;
}
