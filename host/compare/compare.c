/* Runs a comparison: aligns, masks, scans and judges the cases. */
#include "host/compare/compare.h"

#include "golden/names.h"
#include "host/case/experts.h"
#include "host/case/markers.h"
#include "host/compare/case_rows.h"
#include "host/compare/cautions.h"
#include "host/compare/floored.h"
#include "host/compare/inputs.h"
#include "host/compare/listed.h"
#include "host/compare/noise_gates.h"
#include "host/compare/onsets.h"
#include "host/compare/options.h"
#include "host/compare/overall.h"
#include "host/compare/router_ties.h"
#include "host/compare/scan.h"
#include "host/compare/substance.h"
#include "host/compare/summary.h"
#include "host/compare/verdict.h"
#include "host/model/model.h"
#include "preprocess/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bounds what a scan holds beside the results: its rows' states, and the pages that it has read. */
#define ROWS_AT_ONCE 16384

typedef struct run {
    lc_context *context;
    lc_compare_options options;
    int64_t model_ids[LC_VISION_TOKEN_COUNT];
    lc_inputs inputs;
    const lc_measurer *measurer;
    const lc_comparison *noise;    /* of the noise floor with the golden, or NULL */
    lc_messages doubts;            /* the last of the warnings */
    lc_tokenizer *model_tokenizer; /* that of --model, once it is needed */
    bool is_noise_run, has_given_gates, sought_tokenizer, used_backend;
    int64_t rows_done, rows_in_batch, rows_in_all;
    lc_comparison *result;
} run;

static void forward_progress(void *user, int64_t done, int64_t total) {
    const run *self = user;
    const lc_options *options = &self->context->options;
    const double share = total ? (double)done / (double)total : 1;
    options->progress(options->progress_user,
                      self->rows_done + (int64_t)(share * (double)self->rows_in_batch),
                      self->rows_in_all);
}

static const char *prompt_of(const lc_sequence *sequence) {
    return lc_record_metadata(sequence->record, "prompt");
}

static lc_status start_case(const lc_sequence *golden, const lc_sequence *port, lc_case *result,
                            lc_error *error) {
    result->vision.source = "none";
    result->rows = lc_allocate(golden->logits.count, sizeof *result->rows);
    result->prompt = prompt_of(golden) ? strdup(prompt_of(golden)) : NULL;
    if (!result->rows || (prompt_of(golden) && !result->prompt))
        return lc_out_of_memory(error);
    result->row_count = golden->logits.count;
    for (int64_t i = 0; i < result->row_count; i++)
        result->rows[i] = (lc_row){.token = -1, .next_token = -1, .port_row = -1};
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_rows *logits = role == LC_PORT && port ? &port->logits : &golden->logits;
        result->sides[role].dtype = logits->source->dtype;
        result->sides[role].vocab = logits->columns;
    }
    result->vocab = lc_min(result->sides[LC_GOLDEN].vocab, result->sides[LC_PORT].vocab);
    return LC_OK;
}

static const lc_measurer *choose_measurer(const run *self, const lc_case *result, bool is_floored) {
    if (self->measurer)
        return self->measurer;
    return result->is_lower_bound ? &lc_bound_measurer
           : is_floored           ? &lc_floored_measurer
                                  : &lc_tile_measurer;
}

static lc_status name_the_case(const run *self, size_t index, lc_status status, lc_error *error) {
    if (status != LC_OK && self->result->case_count > 1)
        lc_prefix_error(error, "case %zu", index);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", self->inputs.sides[LC_GOLDEN].label);
    return status;
}

/* A model's folder need not hold a tokenizer, and it is slow to read, so that comes last. */
static lc_status find_markers(run *self, lc_alignment *alignment, lc_error *error) {
    const lc_compare_options *options = &self->options;
    if (options->model && !options->tokenizer && !self->sought_tokenizer &&
        lc_markers_need_tokenizer(alignment)) {
        self->sought_tokenizer = true;
        if (lc_is_folder(options->model) &&
            lc_tokenizer_open(options->model, &self->model_tokenizer, NULL) == LC_ERROR_MEMORY)
            return lc_out_of_memory(error);
    }
    return lc_find_markers(options->tokenizer ? self->result->tokenizer : self->model_tokenizer,
                           alignment, error);
}

static lc_status align_case(run *self, size_t index, lc_error *error) {
    const lc_side *port_side = &self->inputs.sides[LC_PORT];
    const lc_sequence *golden = &self->inputs.sides[LC_GOLDEN].sequences[index];
    const lc_sequence *port =
        index < port_side->sequence_count ? &port_side->sequences[index] : NULL;
    lc_case *result = &self->result->cases[index];
    lc_messages *warnings = &result->warnings;
    LC_TRY(start_case(golden, port, result, error));
    if (!port) {
        lc_add_message(&result->failures, "missing case: the port has only %zu of the golden's %zu",
                       port_side->sequence_count, self->result->case_count);
        return LC_OK;
    }
    lc_alignment alignment = {0};
    lc_status status = lc_align(golden, port, &self->options, self->model_ids, &alignment, error);
    status = status == LC_OK ? find_markers(self, &alignment, error) : status;
    if (status == LC_OK)
        lc_fill_case_rows(&alignment, self->options.no_mask, result);
    lc_free_alignment(&alignment);
    LC_TRY(name_the_case(self, index, status, error));
    if (result->prompt && prompt_of(port) && strcmp(result->prompt, prompt_of(port)) != 0)
        lc_add_message(warnings, "the two sides record different prompts");
    return LC_OK;
}

static lc_batch start_batch(run *self, size_t index) {
    const lc_compare_options *options = &self->options;
    const lc_gates *gates = &self->result->gates;
    const lc_rows *port = &self->inputs.sides[LC_PORT].sequences[index].logits;
    lc_case *result = &self->result->cases[index];
    const int64_t golden_range = self->inputs.sides[LC_GOLDEN].sequences[index].logprob_range,
                  port_range = self->inputs.sides[LC_PORT].sequences[index].logprob_range;
    const lc_measure_job job = {
        .logprob_ranges = {golden_range, port_range},
        .rows = {.golden = self->inputs.sides[LC_GOLDEN].sequences[index].logits,
                 .port = *port,
                 .count_not_close = lc_is_set(gates->atol),
                 .atol = gates->atol,
                 .rtol = gates->rtol +
                         lc_printing_error(self->inputs.sides[LC_GOLDEN].sequences[index].record) +
                         lc_printing_error(self->inputs.sides[LC_PORT].sequences[index].record),
                 .stream = options->stream,
                 .progress = self->context->options.progress ? forward_progress : NULL,
                 .progress_user = self},
        .clip_epsilon = fmax(options->clip_logits_epsilon, 0),
        .threads = self->context->options.threads,
        .measurer = choose_measurer(self, result, golden_range || port_range),
    };
    /* One listed token may be the prompt's own next one, which need not be among the likeliest. */
    const int64_t k = result->is_lower_bound
                          ? lc_min(options->top_k, lc_max(lc_listed_count(port, 0) - 1, 1))
                          : options->top_k;
    self->rows_in_batch = result->row_count;
    return (lc_batch){job, result, 1, options->skip_masked, (int)k};
}

static bool extend_batch(run *self, size_t index, lc_batch *batch) {
    const lc_side *sides = self->inputs.sides;
    lc_case *result = &self->result->cases[index];
    if (!lc_extend_job(&batch->job.rows, &sides[LC_GOLDEN].sequences[index].logits,
                       &sides[LC_PORT].sequences[index].logits, result->first_rows_in_batch))
        return false;
    batch->case_count++;
    self->rows_in_batch += result->row_count;
    return true;
}

static lc_status measure_cases(run *self, lc_error *error) {
    const size_t port_count = self->inputs.sides[LC_PORT].sequence_count;
    const size_t count =
        port_count < self->result->case_count ? port_count : self->result->case_count;
    self->rows_done = 0;
    for (size_t next = 0; next < count; self->rows_done += self->rows_in_batch) {
        lc_batch batch = start_batch(self, next++);
        while (next < count && self->rows_in_batch < ROWS_AT_ONCE &&
               extend_batch(self, next, &batch))
            next++;
        self->used_backend |= !lc_needs_double(&batch.job);
        LC_TRY(lc_scan_batch(self->inputs.backend, &batch, error));
        if (self->rows_done % ROWS_AT_ONCE + self->rows_in_batch >= ROWS_AT_ONCE)
            for (int role = 0; role < LC_ROLE_COUNT; role++)
                lc_dump_drop_pages(self->inputs.sides[role].dump);
    }
    return LC_OK;
}

static void forget_measures(lc_case *result) {
    free(result->measures);
    result->measures = NULL;
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(result->top_k.tables[role]);
    result->top_k = (lc_top_k){0};
}

/* All of it is measured anew on the CPU, so that the report's one device is true of every row. */
static lc_status measure_anywhere(run *self, lc_error *error) {
    lc_error cause;
    if (measure_cases(self, &cause) == LC_OK)
        return LC_OK;
    LC_TRY(lc_fall_back_to_cpu(self->context, &self->inputs, &cause, error));
    for (size_t i = 0; i < self->result->case_count; i++)
        forget_measures(&self->result->cases[i]);
    return measure_cases(self, error);
}

/* What the gates alone would let pass. */
static lc_status judge_further(const run *self, size_t index, lc_messages *doubts,
                               lc_error *error) {
    lc_case *result = &self->result->cases[index];
    const lc_onset_test test = {&self->inputs.sides[LC_GOLDEN].sequences[index],
                                &self->inputs.sides[LC_PORT].sequences[index],
                                self->noise ? &self->noise->cases[index] : NULL,
                                self->options.precision, self->has_given_gates};
    LC_TRY(lc_judge_substance(test.golden, test.port, !self->measurer, result, doubts, error));
    return result->passed && !self->measurer && !result->is_lower_bound
               ? lc_judge_onsets(&test, result, doubts, error)
               : LC_OK;
}

static lc_status judge_case(run *self, size_t index, lc_error *error) {
    lc_comparison *all = self->result;
    lc_case *result = &all->cases[index];
    const lc_side *sides = self->inputs.sides;
    lc_summarise_case(&result->gates, result);
    LC_TRY(lc_allow_router_ties(result, error));
    lc_judge_case(&result->gates, result, &result->warnings);
    lc_messages doubts = {0};
    const lc_status status =
        index < sides[LC_PORT].sequence_count ? judge_further(self, index, &doubts, error) : LC_OK;
    lc_add_messages(&self->doubts, lc_case_prefix(index, all->case_count).text, &doubts);
    lc_messages_free(&doubts);
    LC_TRY(status);
    result->is_inconclusive =
        result->passed && result->is_lower_bound && !self->options.accept_lower_bound;
    result->passed &= !result->is_inconclusive;
    all->is_lower_bound |= result->is_lower_bound;
    lc_add_messages(&all->warnings, lc_case_prefix(index, all->case_count).text, &result->warnings);
    return result->failures.failed || result->warnings.failed ? lc_out_of_memory(error) : LC_OK;
}

/* A case that left nothing to judge is no pass, but neither does it show that the port is wrong. */
static lc_status conclude(run *self, lc_error *error) {
    lc_comparison *result = self->result;
    size_t first_empty = result->case_count;
    bool any_inconclusive = false;
    for (size_t i = result->case_count; i-- > 0;) {
        any_inconclusive |= result->cases[i].is_inconclusive;
        if (result->cases[i].is_empty)
            first_empty = i;
        else if (!result->cases[i].passed && !result->cases[i].is_inconclusive)
            return LC_OK;
    }
    if (first_empty == result->case_count) {
        result->is_inconclusive = any_inconclusive;
        result->passed = !any_inconclusive;
        return LC_OK;
    }
    lc_set_error(error, LC_ERROR_INCOMPARABLE, "%s", result->cases[first_empty].failures.items[0]);
    return name_the_case(self, first_empty, LC_ERROR_INCOMPARABLE, error);
}

static lc_gates loosest_gates(const lc_comparison *result) {
    lc_gates gates = result->cases->gates;
    for (const lc_case *each = result->cases; each < result->cases + result->case_count; each++) {
        gates.max_kl = fmax(gates.max_kl, each->gates.max_kl);
        gates.max_mean_kl = fmax(gates.max_mean_kl, each->gates.max_mean_kl);
        gates.max_marker_kl = fmax(gates.max_marker_kl, each->gates.max_marker_kl);
        gates.max_tie_kl = fmax(gates.max_tie_kl, each->gates.max_tie_kl);
    }
    return gates;
}

static lc_status compare_cases(run *self, lc_error *error) {
    lc_comparison *result = self->result;
    const lc_side *golden = &self->inputs.sides[LC_GOLDEN];
    result->cases = lc_allocate((int64_t)golden->sequence_count, sizeof *result->cases);
    if (!result->cases)
        return lc_out_of_memory(error);
    result->case_count = golden->sequence_count;
    for (size_t i = 0; i < result->case_count; i++)
        self->rows_in_all += golden->sequences[i].logits.count;

    self->has_given_gates = !result->gates.is_default;
    for (size_t i = 0; i < result->case_count; i++) {
        lc_case *each = &result->cases[i];
        each->gates = result->gates;
        LC_TRY(align_case(self, i, error));
        if (self->is_noise_run)
            lc_plan_noise_case(lc_has_experts(golden->sequences[i].record), each);
        if (self->noise)
            LC_TRY(lc_follow_noise(&self->noise->cases[i], each, error));
    }
    LC_TRY(measure_anywhere(self, error));
    for (size_t i = 0; i < result->case_count; i++)
        LC_TRY(judge_case(self, i, error));
    result->gates = loosest_gates(result);
    LC_TRY(lc_summarise_overall(result, error));
    return conclude(self, error);
}

static lc_status open_inputs(run *self, const lc_side *golden, const lc_side *port,
                             lc_error *error) {
    const lc_compare_options *options = &self->options;
    if (options->model)
        LC_TRY(lc_load_vision_ids(options->model, self->model_ids, error));
    if (options->tokenizer)
        LC_TRY(lc_tokenizer_open(options->tokenizer, &self->result->tokenizer, error));
    return lc_open_inputs(self->context, golden, port, options, &self->inputs, error);
}

static lc_status finish(run *self, lc_error *error) {
    lc_comparison *result = self->result;
    LC_TRY(lc_describe_inputs(&self->inputs, result, error));
    snprintf(result->device, sizeof result->device, "%s",
             self->used_backend ? self->inputs.backend->device : "cpu");
    snprintf(result->device_description, sizeof result->device_description, "%s",
             self->used_backend ? self->inputs.backend->description : "float64");
    if (!self->used_backend && self->inputs.backend != self->context->cpu)
        lc_add_message(&result->warnings,
                       "float64 logits and clipping are computed on the CPU, not on %s",
                       self->inputs.backend->device);
    lc_add_cautions(self->inputs.sides, &self->options, self->measurer != NULL, result);
    lc_add_messages(&result->warnings, "", &self->doubts);
    return result->warnings.failed ? lc_out_of_memory(error) : LC_OK;
}

/* `self` has its context, options and measurer. */
static lc_status compare_two(run self, const lc_side *golden, const lc_side *port,
                             const lc_gates *gates, lc_comparison **result, lc_error *error) {
    if (!(self.result = lc_allocate(1, sizeof *self.result)))
        return lc_out_of_memory(error);
    self.result->gates = *gates;
    lc_status status = open_inputs(&self, golden, port, error);
    status = status == LC_OK ? compare_cases(&self, error) : status;
    status = status == LC_OK ? finish(&self, error) : status;
    lc_close_inputs(&self.inputs);
    lc_tokenizer_close(self.model_tokenizer);
    lc_messages_free(&self.doubts);
    if (status != LC_OK)
        lc_comparison_free(&self.result);
    *result = self.result;
    return status;
}

static lc_status measure_noise(lc_context *context, const lc_sides *sides,
                               const lc_compare_options *options, lc_comparison **noise,
                               lc_error *error) {
    run self = {.context = context, .is_noise_run = true};
    lc_gates lenient;
    lc_plan_noise_run(options, &self.options, &lenient);
    LC_TRY(compare_two(self, &sides->golden, &sides->floor, &lenient, noise, error));
    return lc_check_noise(*noise, error);
}

lc_status lc_compare_sides(lc_context *context, const lc_sides *sides,
                           const lc_compare_options *options, const lc_gates *gates,
                           const lc_measurer *measurer, lc_comparison **result, lc_error *error) {
    lc_comparison *noise = NULL;
    *result = NULL;
    lc_status status = lc_side_is_open(&sides->floor)
                           ? measure_noise(context, sides, options, &noise, error)
                           : LC_OK;
    if (status == LC_OK)
        status = compare_two((run){context, *options, .measurer = measurer, .noise = noise},
                             &sides->golden, &sides->port, gates, result, error);
    lc_comparison_free(&noise);
    LC_TRY(status);
    lc_caution_on_noise_floor(sides, &(*result)->warnings);
    status = (*result)->warnings.failed ? lc_out_of_memory(error)
                                        : lc_check_sides_unchanged(sides, error);
    if (status != LC_OK)
        lc_comparison_free(result);
    return status;
}

lc_status lc_compare_with(lc_context *context, const lc_logits *golden, const lc_logits *port,
                          const lc_compare_options *given, const lc_measurer *measurer,
                          lc_sides *sides, lc_comparison **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !golden || !port || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "lc_compare needs a context, both sides and a place for the result");
    lc_compare_options options;
    lc_gates gates;
    LC_TRY(lc_settle_compare_options(given, &options, &gates, error));
    LC_TRY(lc_open_sides(context, golden, port, &options, sides, error));
    LC_TRY(lc_split_sides(sides, &options, LC_ANY_ROWS, error));
    return lc_compare_sides(context, sides, &options, &gates, measurer, result, error);
}

lc_status lc_compare(lc_context *context, const lc_logits *golden, const lc_logits *port,
                     const lc_compare_options *options, lc_comparison **result, lc_error *error) {
    lc_sides sides = {0};
    const lc_status status =
        lc_compare_with(context, golden, port, options, NULL, &sides, result, error);
    lc_close_sides(&sides);
    return status;
}
