/* Walks the activations in execution order, up to the first whose error jumps. */
#include "host/case/pairing.h"
#include "host/diagnose/activation_causes.h"
#include "host/diagnose/excuses.h"
#include "host/diagnose/floors.h"
#include "host/diagnose/logit_rows.h"
#include "host/diagnose/onset.h"
#include "host/diagnose/pair_notes.h"
#include "host/diagnose/row_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of an activation that has only one row. */
#define LEAST_WIDTH 64

typedef struct activations {
    lc_walk *walk;
    lc_pairing pairing, floor_pairing; /* the second is by name, with the noise floor */
    int64_t count;
    lc_view (*views)[LC_ROLE_COUNT]; /* for each pair */
    lc_row_errors *steps;            /* those that passed, and the one in question */
    size_t step_count;
    const lc_pair *last_passed;

    /* For each pair from the first that differs on; measured once, when that one is met. */
    lc_later_step *later, logits;
    lc_walk ahead; /* as it would be after the last of them */
    bool has_looked_ahead, has_asked_logits;
} activations;

static bool is_measured(const lc_pair *pair) {
    return pair->arrangement.plan && pair->arrangement.plan->shared_count &&
           lc_dtype_is_float(pair->golden->source.dtype);
}

static lc_row_errors view_pair(const lc_pair *pair, lc_view *views) {
    lc_view_golden(&views[LC_GOLDEN], pair->golden->name, pair->expected, &pair->arrangement);
    lc_view_port(&views[LC_PORT], pair->port, &pair->arrangement);
    return (lc_row_errors){{&views[LC_GOLDEN].tensor, &views[LC_PORT].tensor},
                           .kinds = pair->arrangement.plan->kinds,
                           .has_own_rows = pair->arrangement.plan->order == LC_OWN_ROWS};
}

/* The caller frees the rows, whatever this returns. */
static lc_status measure_pair(activations *self, lc_walk *walk, int64_t index,
                              lc_row_errors *errors, lc_error *error) {
    const lc_pair *pair = &self->pairing.pairs[index];
    const lc_pair *own_run = walk->floor ? &self->floor_pairing.pairs[index] : NULL;
    *errors = view_pair(pair, self->views[index]);
    const bool has_noise = own_run && own_run->by == LC_BY_NAME && !pair->residual;
    if (has_noise && !own_run->arrangement.plan)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: '%s' is not shaped like the golden's",
                       walk->floor_label, pair->golden->name);
    lc_view noise_views[LC_ROLE_COUNT];
    lc_row_errors noise = has_noise ? view_pair(own_run, noise_views) : (lc_row_errors){0};
    /* A transposed row is scattered over the file, and is gathered far faster from memory. */
    lc_source loaded;
    void *copy = NULL;
    lc_status status = LC_OK;
    if (pair->arrangement.port.form == LC_TRANSPOSED) {
        const int64_t count = lc_shape_count(&pair->port->shape);
        copy = lc_allocate_unfilled(count, lc_dtype_size(pair->port->source.dtype));
        status = copy ? lc_source_read(&pair->port->source, 0, count, copy, error)
                      : lc_out_of_memory(error);
        loaded = lc_memory_source(copy, pair->port->source.dtype);
        self->views[index][LC_PORT].matrix.source = &loaded;
    }
    if (status == LC_OK)
        status = lc_measure_step(walk, errors, has_noise ? &noise : NULL, error);
    self->views[index][LC_PORT].matrix.source = &pair->port->source;
    free(copy);
    return status;
}

static lc_later_step describe_step(const lc_pair *pair, const lc_row_errors *errors) {
    const lc_row_plan *plan = pair->arrangement.plan;
    return (lc_later_step){pair->golden->name, lc_step_of(errors), pair->by != LC_BY_POSITION,
                           plan->has_token_rows, .row_count = plan->shared_count};
}

/* Measures the pairs from `first` on, under the floors that they would have if all were well. */
static lc_status look_ahead(activations *self, int64_t first, lc_error *error) {
    lc_walk ahead = *self->walk;
    self->has_looked_ahead = true;
    for (int64_t i = first; i < self->count; i++) {
        if (!is_measured(&self->pairing.pairs[i]))
            continue;
        lc_row_errors errors;
        const lc_status status = measure_pair(self, &ahead, i, &errors, error);
        free(errors.rows);
        LC_TRY(status);
        self->later[i] = describe_step(&self->pairing.pairs[i], &errors);
        if (lc_is_within_floor(&errors))
            lc_carry_error(&ahead, &errors);
    }
    self->ahead = ahead;
    return LC_OK;
}

static lc_status ask_logits(activations *self, lc_error *error) {
    self->has_asked_logits = true;
    lc_logit_rows rows = {0};
    const lc_status status = lc_measure_logit_rows(&self->ahead, &rows, error);
    if (rows.shared_count) {
        self->logits = (lc_later_step){"logits", lc_step_of(&rows.errors), .is_sure = true};
    } else if (lc_compared_case(self->walk) && lc_compared_case(self->walk)->failures.count) {
        self->logits = (lc_later_step){"logits", .step = {.error = INFINITY, .worst = INFINITY}};
    }
    lc_free_logit_rows(&rows);
    return status;
}

static lc_status find_excuse(activations *self, int64_t index, const lc_row_errors *errors,
                             bool *is_excused, lc_error *error) {
    const lc_pair *pair = &self->pairing.pairs[index];
    *is_excused = false;
    /* Whoever wrote a rule for it has said that it is the golden's tensor. */
    if (lc_is_paired_by_rule(self->walk, pair))
        return LC_OK;
    if (!self->has_looked_ahead)
        LC_TRY(look_ahead(self, index + 1, error));
    self->later[index] = describe_step(pair, errors);
    self->later[index].expectation = lc_expectation_of(&self->pairing, index);
    self->later[index].port_has_spares =
        memchr(self->pairing.is_taken, false, (size_t)self->pairing.sides[LC_PORT].count) != NULL;
    lc_excuse excuse = lc_find_excuse(self->later + index, self->count - index, NULL);
    if (excuse == LC_ASK_THE_LOGITS) {
        if (!self->has_asked_logits)
            LC_TRY(ask_logits(self, error));
        excuse = lc_find_excuse(self->later + index, self->count - index, &self->logits);
    }
    *is_excused = excuse == LC_EXCUSED;
    return LC_OK;
}

static const lc_row_errors *last_with_rows_like(const activations *self,
                                                const lc_row_errors *step) {
    for (const lc_row_errors *before = step; before-- > self->steps;)
        if (before->count == step->count && before->rows)
            return before;
    return NULL;
}

static lc_status judge_step(lc_walk *walk, activations *self, lc_error *error) {
    lc_activation activation = {walk, self->steps, self->step_count, {0}};
    const lc_row_errors *step = lc_last_step(&activation);
    const char *name = step->tensors[LC_GOLDEN]->name;
    if (!lc_is_within_floor(step)) {
        lc_blame_step(walk, name, step);
        lc_explain_activation(&activation);
    } else if (lc_has_other_epsilon(&activation)) {
        lc_blame_stage(walk->result, name,
                       "the error is within the noise of %s, but all on one side",
                       lc_dtype_name(step->precision));
    } else if (!self->last_passed->arrangement.plan->has_token_rows ||
               !lc_blame_onset(walk, step, last_with_rows_like(self, step))) {
        lc_carry_error(walk, step);
    }
    return lc_report_failure(&activation.failure, error);
}

/* Such as token types. They have no floor, and prove nothing when equal. */
static lc_status compare_integers(const lc_walk *walk, const lc_pair *pair, lc_error *error) {
    lc_view views[LC_ROLE_COUNT];
    view_pair(pair, views);
    const int64_t count = lc_shape_count(&views->tensor.shape);
    const lc_diff_job job = {&views[LC_GOLDEN].tensor.source, &views[LC_PORT].tensor.source,
                             .run = count, .stride = count, .end = count};
    lc_diff_state state = {0};
    if (count)
        LC_TRY(walk->context->cpu->diff_elements(walk->context->cpu, &job, &state, error));
    if (state.bad)
        lc_blame_stage(walk->result, pair->golden->name,
                       "%" PRId64 " of these whole numbers differ, from entry %" PRId64 " on",
                       state.bad, state.first_bad);
    return LC_OK;
}

/* Between sides that are laid out differently, a tensor may differ in shape and be right, as the
 * attention weights do. */
static void note_other_shape(const lc_walk *walk, const lc_pair *pair) {
    const lc_shape_text golden = lc_describe_shape(&pair->golden->shape),
                        port = lc_describe_shape(&pair->port->shape);
    const bool is_by_token =
        lc_are_token_rows(walk->alignment, LC_GOLDEN, lc_row_count(pair->golden)) &&
        lc_row_width(pair->golden) != walk->alignment->lengths[LC_GOLDEN];
    if (walk->alignment->is_identity || is_by_token)
        lc_blame_stage(walk->result, pair->golden->name,
                       "it is %s in the golden, but %s in the port", golden.text, port.text);
    else
        lc_add_message(&walk->result->warnings,
                       "'%s' was not compared: it is %s in the golden, but %s in the port",
                       pair->golden->name, golden.text, port.text);
}

/* Keeps memory flat, however many activations there are. */
static void forget_old_rows(activations *self) {
    const lc_row_errors *last = &self->steps[self->step_count - 1];
    int alike = 0;
    for (size_t i = self->step_count; i-- > 0;) {
        if (lc_are_alike(&self->steps[i], last) && ++alike > LC_KEPT_STEPS) {
            free(self->steps[i].rows);
            self->steps[i].rows = NULL;
            return;
        }
    }
}

static lc_status take_step(activations *self, int64_t index, lc_error *error) {
    lc_walk *walk = self->walk;
    const lc_pair *pair = &self->pairing.pairs[index];
    lc_row_errors *step = &self->steps[self->step_count++];
    LC_TRY(measure_pair(self, walk, index, step, error));
    bool is_excused = false;
    if (!lc_is_within_floor(step))
        LC_TRY(find_excuse(self, index, step, &is_excused, error));
    lc_note_pair(walk, pair, is_excused ? step : NULL);
    if (is_excused) {
        free(self->steps[--self->step_count].rows);
        return LC_OK;
    }
    lc_add_step(walk, pair->golden->name, lc_step_of(step));
    if (!lc_is_within_floor(step) && self->last_passed &&
        lc_has_lone_residual(&self->pairing, self->last_passed)) {
        lc_blame_stage(
            walk->result, self->last_passed->golden->name,
            "it has the residual added, unlike in other layers, and the next step differs");
        return LC_OK;
    }
    self->last_passed = pair;
    /* A few numbers, such as timestamps, must agree, but show nothing of the model. */
    walk->compared_stages += step->count > 1 || step->columns >= LEAST_WIDTH;
    LC_TRY(judge_step(walk, self, error));
    forget_old_rows(self);
    return LC_OK;
}

static lc_status walk_steps(activations *self, lc_error *error) {
    lc_walk *walk = self->walk;
    lc_diagnosis *result = walk->result;
    size_t passed = 0;
    int64_t next = 0;
    for (; next < self->count && !result->stage; next++) {
        const lc_pair *pair = &self->pairing.pairs[next];
        if (is_measured(pair))
            LC_TRY(take_step(self, next, error));
        else if (pair->by && !pair->arrangement.plan)
            note_other_shape(walk, pair);
        else if (pair->by && !lc_dtype_is_float(pair->golden->source.dtype))
            LC_TRY(compare_integers(walk, pair, error));
        passed = result->stage ? passed : self->step_count;
    }
    if (passed)
        lc_add_message(&result->matched,
                       "activations: %s%zu are within their floors, up to an error of %.2g",
                       result->stage ? "the first " : "", passed,
                       fmax(walk->tower.carried.typical, walk->other_tower.carried.typical));
    /* Later steps are still measured, to show how the error spreads. */
    if (!self->has_looked_ahead)
        LC_TRY(look_ahead(self, next, error));
    for (; next < self->count; next++) {
        if (!self->later[next].name)
            continue;
        lc_note_pair(walk, &self->pairing.pairs[next], NULL);
        lc_add_step(walk, self->later[next].name, self->later[next].step);
    }
    if (!result->step_count)
        lc_add_message(&result->untested, "activations");
    return LC_OK;
}

static lc_status diagnose(activations *self, lc_error *error) {
    lc_walk *walk = self->walk;
    LC_TRY(lc_pair_activations(walk->alignment, &self->pairing, error));
    if (walk->floor)
        LC_TRY(lc_pair_names_like(&self->pairing, walk->floor, &self->floor_pairing, error));
    lc_warn_of_pairing(walk, &self->pairing);
    self->count = self->pairing.sides[LC_GOLDEN].count;
    self->views = lc_allocate(self->count, sizeof *self->views);
    self->steps = lc_allocate(self->count, sizeof *self->steps);
    self->later = lc_allocate(self->count, sizeof *self->later);
    return self->views && self->steps && self->later ? walk_steps(self, error)
                                                     : lc_out_of_memory(error);
}

lc_status lc_diagnose_activations(lc_walk *walk, lc_error *error) {
    activations self = {.walk = walk};
    const lc_status status = diagnose(&self, error);
    for (size_t i = 0; i < self.step_count; i++)
        free(self.steps[i].rows);
    free(self.steps);
    free(self.views);
    free(self.later);
    lc_free_pairing(&self.pairing);
    lc_free_pairing(&self.floor_pairing);
    return status;
}
