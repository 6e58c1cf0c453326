/* Opens the dumps, and walks each case through the stages until one differs. */
#include "host/diagnose/diagnose.h"

#include "core/decimal.h"
#include "golden/integer_list.h"
#include "host/case/dump_prompt.h"
#include "host/compare/cautions.h"
#include "host/diagnose/kl.h"
#include "host/diagnose/walk.h"
#include "host/model/identify.h"
#include "host/model/model.h"

#include <search.h>
#include <stdlib.h>

typedef struct run {
    lc_context *context;
    lc_diagnose_options options;
    bool is_brief;
    lc_dump *dumps[LC_ROLE_COUNT], *floor;
    lc_tensor_rules rules;
    size_t compared_cases; /* those of result->logits that belong to the cases so far */
    lc_diagnosis *result;
} run;

/* One case's tensors under the names that the rules give them. */
typedef struct named_case {
    lc_keyed_set sides[LC_ROLE_COUNT], floor;
    lc_record port; /* owns only its array of tensors */
} named_case;

static lc_status name_tensors(const run *self, const lc_dump *dump, size_t index, lc_keyed_set *set,
                              lc_error *error) {
    set->label = dump->path;
    LC_TRY(lc_add_keys(&dump->records[index], set, error));
    return lc_settle_keys(&self->rules, dump == self->dumps[LC_PORT], set, error);
}

/* `names` starts zeroed. Close it whatever this returns. */
static lc_status open_case(const run *self, size_t index, named_case *names, lc_error *error) {
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        LC_TRY(name_tensors(self, self->dumps[role], index, &names->sides[role], error));
    if (index == 0)
        LC_TRY(lc_check_patterns_used(&self->rules, error));
    if (self->floor)
        LC_TRY(name_tensors(self, self->floor, index, &names->floor, error));
    const lc_keyed_set *keys = &names->sides[LC_PORT];
    lc_tensor *renamed = lc_allocate((int64_t)keys->count, sizeof *renamed);
    if (!renamed)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < keys->count; i++) {
        renamed[i] = *keys->items[i].tensor;
        renamed[i].name = keys->items[i].key;
    }
    const lc_record *port = &self->dumps[LC_PORT]->records[index];
    names->port = (lc_record){.tensors = renamed,
                              .tensor_count = keys->count,
                              .metadata = port->metadata,
                              .metadata_count = port->metadata_count};
    return LC_OK;
}

static void close_case(named_case *names) {
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_close_keyed_set(&names->sides[role]);
    lc_close_keyed_set(&names->floor);
    free(names->port.tensors);
}

static const lc_tensor *named_logits(const lc_dump *dump, const lc_record *record) {
    const lc_tensor *logits = lc_record_tensor(record, dump->selected ? dump->selected : "logits");
    return logits ? logits : lc_record_tensor(record, LC_UNNAMED);
}

static const lc_tensor *find_logits(const lc_dump *dump, const lc_record *record) {
    const lc_tensor *logits = named_logits(dump, record);
    return logits && lc_shape_count(&logits->shape) ? logits : NULL;
}

static lc_status choose_model(const run *self, lc_walk *walk, lc_error *error) {
    const lc_record *golden = walk->sides[LC_GOLDEN];
    LC_TRY(lc_identify_model(self->options.model, golden, LC_MODEL_FOR_IMAGES, &walk->model,
                             &walk->result->warnings, error));
    if (self->options.model)
        LC_TRY(lc_load_vision_ids(self->options.model, walk->model.preset.vision_ids, error));
    const char *recorded = lc_record_metadata(golden, "vision_token_ids");
    int64_t *ids = NULL;
    size_t count = 0;
    if (recorded && lc_parse_integer_list(recorded, &ids, &count, NULL) == LC_OK &&
        count == LC_VISION_TOKEN_COUNT)
        memcpy(walk->model.preset.vision_ids, ids, sizeof walk->model.preset.vision_ids);
    free(ids);
    return LC_OK;
}

/* Only the golden can excuse a row, also where the tokens are the port's. */
static lc_status use_goldens_mask(lc_walk *walk, lc_error *error) {
    free((void *)walk->prompt.attention_mask);
    const lc_tensor *mask = lc_record_tensor(walk->sides[LC_GOLDEN], "attention_mask");
    int64_t *values = NULL;
    if (mask && !walk->prompt.tokens)
        walk->mask_count = lc_shape_count(&mask->shape);
    const lc_status status = mask && lc_shape_count(&mask->shape) == walk->mask_count
                                 ? lc_tensor_read_integers(mask, &values, error)
                                 : LC_OK;
    walk->prompt.attention_mask = values;
    return status;
}

/* 0 where neither side says. */
static int64_t read_prefill_rows(const lc_walk *walk) {
    const char *text = lc_record_metadata(walk->sides[LC_GOLDEN], "prefill_rows");
    text = text ? text : lc_record_metadata(walk->sides[LC_PORT], "prefill_rows");
    int64_t rows = 0;
    return text && lc_parse_integer(text, text + strlen(text), &rows) ? lc_max(rows, 0) : 0;
}

static lc_status read_prompt(const run *self, lc_walk *walk, lc_error *error) {
    const int role = lc_record_tokens(walk->sides[LC_GOLDEN]) ? LC_GOLDEN : LC_PORT;
    const lc_tensor *tokens = lc_record_tokens(walk->sides[role]);
    walk->prefill_rows = read_prefill_rows(walk);
    if (tokens)
        LC_TRY(lc_dump_name_failure(self->dumps[role],
                                    lc_read_prompt(walk->sides[role], tokens, &walk->prompt, error),
                                    error));
    walk->mask_count = lc_walk_token_count(walk);
    if (role == LC_PORT)
        LC_TRY(lc_dump_name_failure(self->dumps[LC_GOLDEN], use_goldens_mask(walk, error), error));
    bool is_all_padding = walk->prompt.attention_mask && walk->mask_count;
    for (int64_t i = 0; is_all_padding && i < walk->mask_count; i++)
        is_all_padding = !walk->prompt.attention_mask[i];
    return is_all_padding ? lc_fail(error, LC_ERROR_INCOMPARABLE,
                                    "%s: its attention_mask marks every token as padding",
                                    self->dumps[LC_GOLDEN]->path)
                          : LC_OK;
}

static lc_status check_floor_tokens(const run *self, const lc_walk *walk, lc_error *error) {
    const lc_tensor *tokens =
        self->floor ? lc_record_tokens(&self->floor->records[self->result->case_index]) : NULL;
    if (!tokens || !walk->prompt.length)
        return LC_OK;
    int64_t *ids;
    LC_TRY(lc_tensor_read_integers(tokens, &ids, error));
    const int64_t count = lc_walk_token_count(walk);
    const bool are_equal = lc_shape_count(&tokens->shape) == count &&
                           memcmp(ids, walk->prompt.tokens, (size_t)count * sizeof *ids) == 0;
    free(ids);
    return are_equal ? LC_OK
                     : lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: its tokens are not the golden's",
                               walk->options->noise_floor);
}

static lc_status walk_stages(const run *self, lc_walk *walk, lc_error *error) {
    lc_diagnosis *result = self->result;
    LC_TRY(choose_model(self, walk, error));
    LC_TRY(read_prompt(self, walk, error));
    LC_TRY(check_floor_tokens(self, walk, error));
    LC_TRY(lc_diagnose_tokens(walk, error));
    if (result->stage)
        return LC_OK;
    if (!self->is_brief) {
        LC_TRY(lc_diagnose_pixels(walk, error));
        if (!result->stage)
            LC_TRY(lc_diagnose_positions(walk, error));
        if (!result->stage)
            LC_TRY(lc_diagnose_position_inputs(walk, error));
        /* Later steps are still measured, to show how the error spreads. */
        LC_TRY(lc_diagnose_activations(walk, error));
    }
    LC_TRY(lc_diagnose_logits(walk, error));
    if (walk->unmeasured_floors)
        lc_add_message(&result->warnings,
                       "%s lacks %d of the tensors, which keep their built-in floors",
                       self->options.noise_floor, walk->unmeasured_floors);
    if (!walk->compared_stages && !result->stage)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s and %s share no pixels, positions, activations or logits",
                       result->labels[LC_GOLDEN], result->labels[LC_PORT]);
    return LC_OK;
}

static lc_status diagnose_case(run *self, size_t index, lc_error *error) {
    lc_diagnosis *result = self->result;
    lc_clear_findings(result);
    result->case_index = index;
    if (index >= self->dumps[LC_PORT]->record_count) {
        lc_blame_stage(result, "tokens", "the port has only %zu of the golden's %zu cases", index,
                       result->case_count);
        return LC_OK;
    }
    named_case names = {0};
    lc_walk walk = {.context = self->context,
                    .options = &self->options,
                    .sides = {&self->dumps[LC_GOLDEN]->records[index], &names.port},
                    .keys = names.sides,
                    .floor = self->floor ? &names.floor : NULL,
                    .prompt = lc_text_prompt(NULL, 0),
                    .rows_align = true,
                    .first_compared_case = self->compared_cases,
                    .result = result};
    lc_status status = open_case(self, index, &names, error);
    for (int role = 0; role < LC_ROLE_COUNT && status == LC_OK; role++)
        walk.logits[role] = find_logits(self->dumps[role], walk.sides[role]);
    if (status == LC_OK)
        status = walk_stages(self, &walk, error);
    self->compared_cases += lc_compared_case_count(&walk);
    lc_free_prompt(&walk.prompt);
    close_case(&names);
    return status;
}

/* If this case has logits in the golden, and them or its top tokens in the port, compares all. */
static lc_status compare_logits_like(run *self, size_t index, lc_error *error) {
    named_case names = {0};
    lc_status status = open_case(self, index, &names, error);
    const lc_dump *dump = self->dumps[LC_GOLDEN];
    const lc_tensor *golden = find_logits(dump, &dump->records[index]);
    const lc_tensor *port = named_logits(self->dumps[LC_PORT], &names.port);
    port = port ? port : lc_record_tensor(&names.port, "top_logprobs");
    if (status == LC_OK && golden && port) {
        const char *const stored_names[] = {
            golden->name, lc_find_key(&names.sides[LC_PORT], port->name)->tensor->name};
        status = lc_add_kl(self->context, &self->options, self->dumps, stored_names, self->result,
                           error);
    }
    close_case(&names);
    return status;
}

static lc_status compare_logits(run *self, lc_error *error) {
    const size_t port_cases = self->dumps[LC_PORT]->record_count;
    for (size_t i = 0; i < self->result->case_count && i < port_cases && !self->result->logits; i++)
        LC_TRY(compare_logits_like(self, i, error));
    return LC_OK;
}

static lc_status open_dumps(run *self, const char *const locations[LC_ROLE_COUNT],
                            lc_error *error) {
    lc_diagnosis *result = self->result;
    const lc_read_options options = lc_context_read_options(self->context);
    LC_TRY(lc_load_tensor_rules(self->options.rules, &self->rules, error));
    if (self->rules.rules.count)
        lc_add_message(&result->warnings, "%s: only `rename` and `ignore` apply here",
                       self->rules.path);
    for (size_t i = 0; i < self->rules.rules.count; i++)
        self->rules.rules.items[i].was_matched = true;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        if (!(result->labels[role] = strdup(locations[role])))
            return lc_out_of_memory(error);
        LC_TRY(lc_dump_open(locations[role], &options, &self->dumps[role], error));
        const lc_dump *dump = self->dumps[role];
        if (dump->selected && !find_logits(dump, dump->records))
            return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: no tensor named '%s'", dump->path,
                           dump->selected);
        for (size_t i = 0; i < dump->notes.count; i++)
            lc_add_message(&result->warnings, "%s", dump->notes.items[i]);
    }
    result->case_count = self->dumps[LC_GOLDEN]->record_count;
    if (!self->options.noise_floor)
        return LC_OK;
    LC_TRY(lc_dump_open(self->options.noise_floor, &options, &self->floor, error));
    lc_caution_on_noise_floor(self->options.noise_floor, self->dumps[LC_PORT], &result->warnings);
    if (self->floor->record_count != result->case_count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s has %zu cases, and the golden %zu",
                       self->floor->path, self->floor->record_count, result->case_count);
    return LC_OK;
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

static lc_status run_diagnosis(run *self, const char *const locations[LC_ROLE_COUNT],
                               lc_error *error) {
    lc_diagnosis *result = self->result;
    LC_TRY(open_dumps(self, locations, error));
    /* Logits that cannot be compared matter only if no earlier stage says why. */
    lc_error unusable = {0};
    if (!self->is_brief && compare_logits(self, &unusable) != LC_OK &&
        unusable.status != LC_ERROR_INCOMPARABLE)
        return lc_fail(error, unusable.status, "%s", unusable.message);
    for (size_t i = 0; i < result->case_count && !result->stage; i++)
        LC_TRY(diagnose_case(self, i, error));
    if (!result->stage && unusable.status != LC_OK)
        return lc_fail(error, unusable.status, "%s", unusable.message);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        LC_TRY(lc_dump_check_unchanged(self->dumps[role], error));
    if (self->floor)
        LC_TRY(lc_dump_check_unchanged(self->floor, error));
    for (size_t i = 0; result->logits && i < result->logits->warnings.count; i++)
        lc_add_message(&result->warnings, "%s", result->logits->warnings.items[i]);
    drop_repeats(&result->untested);
    drop_repeats(&result->warnings);
    if (result->is_out_of_memory || result->untested.failed || result->warnings.failed)
        return lc_out_of_memory(error);
    result->passed = !result->stage;
    return LC_OK;
}

static lc_status diagnose(run *self, const char *golden, const char *port, lc_diagnosis **result,
                          lc_error *error) {
    self->result = lc_allocate(1, sizeof *self->result);
    const lc_status status = self->result
                                 ? run_diagnosis(self, (const char *const[]){golden, port}, error)
                                 : lc_out_of_memory(error);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_dump_close(self->dumps[role]);
    lc_dump_close(self->floor);
    lc_free_tensor_rules(&self->rules);
    if (status != LC_OK)
        lc_diagnosis_free(&self->result);
    *result = self->result;
    return status;
}

lc_status lc_diagnose(lc_context *context, const char *golden, const char *port,
                      const lc_diagnose_options *options, lc_diagnosis **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !golden || !port || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, both sides and a place for the result are needed");
    run self = {.context = context, .options = lc_default_diagnose_options()};
    LC_TRY(
        lc_adopt_struct(&self.options, sizeof self.options, options, "lc_diagnose_options", error));
    return diagnose(&self, golden, port, result, error);
}

lc_status lc_diagnose_briefly(lc_context *context, const char *golden, const char *port,
                              const char *model, lc_diagnosis **result, lc_error *error) {
    run self = {.context = context, .options = lc_default_diagnose_options(), .is_brief = true};
    self.options.model = model;
    return diagnose(&self, golden, port, result, error);
}
