/* Opens the dumps, compares their logits, and walks each case through the stages until one differs.
 */
#include "host/diagnose/diagnose.h"

#include "host/case/model_inputs.h"
#include "host/case/suspicions.h"
#include "host/compare/cautions.h"
#include "host/compare/compare.h"
#include "host/compare/options.h"
#include "host/diagnose/renaming.h"
#include "host/diagnose/replay/replay.h"
#include "host/diagnose/row_patterns.h"
#include "host/diagnose/walk.h"
#include "host/model/model.h"

#include <search.h>
#include <stdlib.h>

typedef struct run {
    lc_context *context;
    lc_diagnose_options options; /* its `compare` is the next member */
    lc_compare_options compare;
    lc_replay_options replay;
    double *replay_seconds; /* what is left of its budget; NULL without a replay */
    lc_gates gates;
    int64_t model_ids[LC_VISION_TOKEN_COUNT];
    bool is_brief;
    const lc_sides *sides;
    lc_stored_names stored_names;
    lc_diagnosis *result;
} run;

typedef struct open_case {
    lc_alignment alignment, floor;
    lc_model_inputs inputs;
} open_case;

static lc_status align_with(const run *self, const lc_side *side, size_t index,
                            lc_alignment *alignment, lc_error *error) {
    const lc_side *golden = &self->sides->golden;
    const lc_status status = lc_align(&golden->sequences[index], &side->sequences[index],
                                      &self->compare, self->model_ids, alignment, error);
    return lc_dump_name_failure(golden->dump, status, error);
}

static lc_status walk_case(const run *self, size_t index, open_case *own, lc_error *error) {
    const lc_sides *sides = self->sides;
    const bool has_floor = lc_side_is_open(&sides->floor) && !self->is_brief;
    LC_TRY(align_with(self, &sides->port, index, &own->alignment, error));
    if (has_floor)
        LC_TRY(align_with(self, &sides->floor, index, &own->floor, error));
    LC_TRY(lc_find_model_inputs(&own->alignment, &own->inputs, &self->result->warnings, error));
    const lc_messages *names = self->stored_names.records;
    lc_walk walk = {.context = self->context,
                    .options = &self->options,
                    .has_given_gates = !self->gates.is_default || self->compare.mask_id_count,
                    .alignment = &own->alignment,
                    .stored_names = names ? names + (sides->port.sequences[index].record -
                                                     sides->port.dump->records)
                                          : NULL,
                    .floor = has_floor ? &own->floor : NULL,
                    .floor_label = sides->floor.label,
                    .sides = {&own->inputs.records[LC_GOLDEN], &own->inputs.records[LC_PORT]},
                    .prompt = own->inputs.prompts[LC_GOLDEN],
                    .port_grids = &own->inputs.prompts[LC_PORT],
                    .result = self->result};
    const lc_status status = lc_walk_stages(&walk, self->is_brief, error);
    /* Top tokens that prove nothing by their KL may still show a replay the fault. */
    const bool is_inconclusive = status == LC_ERROR_INCOMPARABLE && lc_compared_case(&walk) &&
                                 lc_compared_case(&walk)->is_inconclusive;
    if (!self->replay_seconds || (status != LC_OK && !is_inconclusive))
        return status;
    lc_error cause;
    if (lc_replay_case(&walk, &self->replay, self->replay_seconds, &cause) != LC_OK)
        return lc_fail(error, cause.status, "%s", cause.message);
    return self->result->stage ? LC_OK : status;
}

static lc_status diagnose_case(const run *self, size_t index, lc_error *error) {
    lc_diagnosis *result = self->result;
    lc_clear_findings(result);
    const lc_sequence *golden = &self->sides->golden.sequences[index];
    result->case_index = index;
    result->record_index = (size_t)(golden->record - golden->dump->records);
    result->record_count = golden->dump->record_count;
    result->entry = golden->entry_count > 1 ? golden->entry : -1;
    if (index >= self->sides->port.sequence_count) {
        lc_blame_stage(result, "tokens", "the port has only %zu of the golden's %zu cases", index,
                       result->case_count);
        return LC_OK;
    }
    open_case own = {0};
    const lc_status status = walk_case(self, index, &own, error);
    lc_free_model_inputs(&own.inputs);
    lc_free_alignment(&own.alignment);
    lc_free_alignment(&own.floor);
    return status;
}

static bool is_left_padded(const lc_sides *sides, size_t index) {
    const lc_sequence *golden = &sides->golden.sequences[index],
                      *port = &sides->port.sequences[index];
    return (golden->mask_count && !*golden->attention_mask) ||
           (port->mask_count && !*port->attention_mask);
}

/* The walk stops at the first prompt that fails. If that one is padded, a prompt of its batch that
 * is not shows whether the padding matters. */
static lc_status try_without_padding(const run *self, lc_error *error) {
    lc_diagnosis *result = self->result;
    const lc_sides *sides = self->sides;
    if (!lc_may_attend_to_padding(result) || !is_left_padded(sides, result->case_index))
        return LC_OK;
    const lc_sequence *padded = &sides->port.sequences[result->case_index];
    size_t twin = result->case_index - (size_t)padded->entry;
    const size_t end =
        (size_t)lc_min((int64_t)twin + padded->entry_count, (int64_t)result->case_count);
    while (twin < end && is_left_padded(sides, twin))
        twin++;
    if (twin == end)
        return LC_OK;
    run other = *self;
    other.replay_seconds = NULL;
    if (!(other.result = lc_allocate(1, sizeof *other.result)))
        return lc_out_of_memory(error);
    *other.result = (lc_diagnosis){.labels = {result->labels[LC_GOLDEN], result->labels[LC_PORT]},
                                   .case_count = result->case_count,
                                   .logits = result->logits};
    /* A later prompt that cannot be judged takes nothing from the verdict on this one. */
    lc_error cause;
    const lc_status status =
        twin < result->case_index ? LC_OK : diagnose_case(&other, twin, &cause);
    if (status == LC_OK && !other.result->stage)
        lc_blame_padding(result);
    result->is_out_of_memory |= other.result->is_out_of_memory || status == LC_ERROR_MEMORY;
    other.result->labels[LC_GOLDEN] = other.result->labels[LC_PORT] = NULL;
    other.result->logits = NULL;
    lc_diagnosis_free(&other.result);
    return LC_OK;
}

static size_t count_with_rows(const lc_side *side, bool may_be_listed) {
    size_t count = 0;
    for (const lc_sequence *each = side->sequences; each < side->sequences + side->sequence_count;
         each++)
        count +=
            each->content != LC_NO_ROWS && (may_be_listed || each->content != LC_LISTED_TOKENS);
    return count;
}

/* Where the golden has logits, and the port has them or its top tokens. */
static lc_status compare_logits(const run *self, lc_error *error) {
    lc_sides sides = *self->sides;
    const size_t golden = count_with_rows(&sides.golden, false),
                 port = count_with_rows(&sides.port, true);
    if (!golden || !port)
        return LC_OK;
    if (golden < sides.golden.sequence_count || port < sides.port.sequence_count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: only some of its cases have logits",
                       port < sides.port.sequence_count ? sides.port.label : sides.golden.label);
    if (count_with_rows(&sides.floor, false) < sides.floor.sequence_count)
        sides.floor = (lc_side){0};
    return lc_compare_sides(self->context, &sides, &self->compare, &self->gates, NULL,
                            &self->result->logits, error);
}

static int by_text(const void *a, const void *b) {
    return strcmp(a, b);
}

static void keep_text(void *text) {
    (void)text;
}

/* Each case repeats what is untested, and what it warns of. */
static void drop_repeats(lc_messages *messages) {
    void *seen = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < messages->count; i++) {
        char *const *first = tsearch(messages->items[i], &seen, by_text);
        messages->failed |= !first;
        if (first && *first != messages->items[i])
            free(messages->items[i]);
        else
            messages->items[kept++] = messages->items[i];
    }
    messages->count = kept;
    tdestroy(seen, keep_text);
}

/* The comparison of the logits, where there was one, has said some of this in the same words. */
static void warn_of_inputs(const lc_sides *sides, lc_diagnosis *result) {
    const lc_side *golden = &sides->golden, *port = &sides->port;
    const char *origin = lc_shared_origin(golden, port);
    lc_warn_of_shared_origin(origin, &result->warnings);
    if (!origin)
        lc_warn_of_shared_activations(golden, port, &result->warnings);
    for (size_t i = 0; i < golden->sequence_count && i < port->sequence_count; i++) {
        lc_messages own = {0};
        lc_warn_of_layout(&golden->sequences[i], &port->sequences[i], &own);
        lc_add_messages(&result->warnings, lc_case_prefix(i, result->case_count).text, &own);
        lc_messages_free(&own);
    }
}

static lc_status walk_cases(run *self, lc_error *error) {
    lc_diagnosis *result = self->result;
    const lc_sides *sides = self->sides;
    result->labels[LC_GOLDEN] = strdup(sides->golden.label);
    result->labels[LC_PORT] = strdup(sides->port.label);
    if (!result->labels[LC_GOLDEN] || !result->labels[LC_PORT])
        return lc_out_of_memory(error);
    result->case_count = sides->golden.sequence_count;
    if (self->options.model)
        LC_TRY(lc_load_vision_ids(self->options.model, self->model_ids, error));
    /* Logits that cannot be compared matter only if no earlier stage says why. */
    lc_error unusable = {0};
    if (!self->is_brief && compare_logits(self, &unusable) != LC_OK &&
        unusable.status != LC_ERROR_INCOMPARABLE)
        return lc_fail(error, unusable.status, "%s", unusable.message);
    for (size_t i = 0; i < result->case_count && !result->stage; i++)
        LC_TRY(diagnose_case(self, i, error));
    LC_TRY(try_without_padding(self, error));
    if (!result->stage && unusable.status != LC_OK)
        return lc_fail(error, unusable.status, "%s", unusable.message);
    LC_TRY(lc_check_sides_unchanged(sides, error));
    if (result->logits)
        lc_add_messages(&result->warnings, "", &result->logits->warnings);
    warn_of_inputs(sides, result);
    drop_repeats(&result->untested);
    drop_repeats(&result->warnings);
    if (result->is_out_of_memory || result->untested.failed || result->warnings.failed)
        return lc_out_of_memory(error);
    result->passed = !result->stage;
    return LC_OK;
}

/* Where both structs have a member, the diagnosis's own wins. */
static lc_status settle_options(run *self, const lc_diagnose_options *given, lc_error *error) {
    lc_diagnose_options *options = &self->options;
    lc_compare_options *compare = &self->compare;
    *options = lc_default_diagnose_options();
    LC_TRY(lc_adopt_struct(options, sizeof *options, given, "lc_diagnose_options", error));
    LC_TRY(lc_settle_compare_options(options->compare, compare, &self->gates, error));
    options->compare = compare;
    options->model = compare->model = options->model ? options->model : compare->model;
    compare->tokenizer = options->tokenizer ? options->tokenizer : compare->tokenizer;
    compare->noise_floor = options->noise_floor ? options->noise_floor : compare->noise_floor;
    if (!options->replay)
        return LC_OK;
    self->replay = lc_default_replay_options();
    self->replay_seconds = &self->replay.budget;
    LC_TRY(lc_adopt_struct(&self->replay, sizeof self->replay, options->replay, "lc_replay_options",
                           error));
    if (self->replay.socket < 0 || !(self->replay.budget >= 0))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a replay needs a socket, and a budget of 0 seconds or more");
    return LC_OK;
}

static lc_status open_sides(run *self, const lc_tensor_set *golden_set,
                            const lc_tensor_set *port_set, lc_sides *sides, lc_error *error) {
    lc_messages *warnings = &self->result->warnings;
    lc_logits golden = lc_file_logits(NULL), port = lc_file_logits(NULL);
    golden.dump = golden_set;
    port.dump = port_set;
    self->sides = sides;
    LC_TRY(lc_open_sides(self->context, &golden, &port, &self->compare, sides, error));
    LC_TRY(lc_apply_name_rules(self->options.rules, sides, &self->stored_names, warnings, error));
    const bool has_head = self->compare.lm_head || self->compare.port_lm_head;
    LC_TRY(
        lc_split_sides(sides, &self->compare, has_head ? LC_NAMED_ROWS : LC_NAMED_LOGITS, error));
    lc_add_messages(warnings, "", &sides->golden.dump->notes);
    lc_add_messages(warnings, "", &sides->port.dump->notes);
    lc_caution_on_noise_floor(sides, warnings);
    lc_caution_on_extra_cases(&sides->golden, &sides->port, warnings);
    if (lc_side_is_open(&sides->floor) &&
        sides->floor.sequence_count != sides->golden.sequence_count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s has %zu cases, and the golden %zu",
                       sides->floor.label, sides->floor.sequence_count,
                       sides->golden.sequence_count);
    return LC_OK;
}

static lc_status finish(run *self, lc_status status, lc_diagnosis **result, lc_error *error) {
    if (status == LC_OK)
        status = walk_cases(self, error);
    lc_free_stored_names(&self->stored_names);
    if (status != LC_OK)
        lc_diagnosis_free(&self->result);
    *result = self->result;
    return status;
}

lc_status lc_diagnose_with(lc_context *context, const lc_tensor_set *golden,
                           const lc_tensor_set *port, const lc_diagnose_options *options,
                           lc_sides *sides, lc_diagnosis **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !golden || !port || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, both sides and a place for the result are needed");
    run self = {.context = context};
    LC_TRY(settle_options(&self, options, error));
    if (!(self.result = lc_allocate(1, sizeof *self.result)))
        return lc_out_of_memory(error);
    return finish(&self, open_sides(&self, golden, port, sides, error), result, error);
}

lc_status lc_diagnose_sets(lc_context *context, const lc_tensor_set *golden,
                           const lc_tensor_set *port, const lc_diagnose_options *options,
                           lc_diagnosis **result, lc_error *error) {
    lc_sides sides = {0};
    const lc_status status =
        lc_diagnose_with(context, golden, port, options, &sides, result, error);
    lc_close_sides(&sides);
    return status;
}

lc_status lc_diagnose(lc_context *context, const char *golden, const char *port,
                      const lc_diagnose_options *options, lc_diagnosis **result, lc_error *error) {
    const lc_tensor_set golden_set = lc_file_tensors(golden), port_set = lc_file_tensors(port);
    return lc_diagnose_sets(context, golden ? &golden_set : NULL, port ? &port_set : NULL, options,
                            result, error);
}

lc_status lc_diagnose_briefly(lc_context *context, const lc_sides *sides,
                              const lc_compare_options *options, lc_diagnosis **result,
                              lc_error *error) {
    lc_diagnose_options given = lc_default_diagnose_options();
    given.compare = options;
    run self = {.context = context, .is_brief = true, .sides = sides};
    LC_TRY(settle_options(&self, &given, error));
    if (!(self.result = lc_allocate(1, sizeof *self.result)))
        return lc_out_of_memory(error);
    return finish(&self, LC_OK, result, error);
}
