/* One probe. Its inputs are held against the original's, and its arithmetic against the reference
 * on those very inputs, so a fault in one cannot hide a fault in the other. */
#include "core/memory.h"
#include "host/check/distance.h"
#include "host/context.h"

#include <stdio.h>

#define FEWEST_ROWS 8

typedef struct judging {
    lc_engine_check *result;
    lc_context *context;
    lc_probe probe;
    lc_probe_result found;
} judging;

static const char *first_given(const char *a, const char *b) {
    return a ? a : b;
}

static lc_status diagnose(const judging *self, const char *golden, lc_diagnose_options options,
                          lc_diagnosis **diagnosis, lc_error *error) {
    lc_compare_options compare = lc_default_compare_options();
    compare.accept_lower_bound = true; /* the whole check decides on that */
    options.compare = &compare;
    options.model = self->probe.model_folder;
    return lc_diagnose(self->context, golden, self->probe.port, &options, diagnosis, error);
}

static lc_status name_floor(judging *self, const char *path, lc_error *error) {
    const lc_read_options options = lc_context_read_options(self->context);
    lc_dump *dump;
    LC_TRY(lc_dump_open(path, &options, &dump, error));
    self->found.floor = lc_keep_check_text(
        self->result, first_given(lc_record_metadata(dump->records, "activation_type"),
                                  lc_record_metadata(dump->records, "dtype")));
    lc_dump_close(dump);
    return LC_OK;
}

static lc_status measure(judging *self, lc_error *error) {
    const lc_probe *probe = &self->probe;
    lc_probe_result *found = &self->found;
    const char *on_weights = first_given(probe->on_weights, probe->golden),
               *reference = first_given(probe->on_pixels, on_weights);
    lc_diagnose_options options = lc_default_diagnose_options();
    if (probe->on_pixels) {
        lc_diagnose_options with_image = options;
        with_image.image = probe->image;
        LC_TRY(diagnose(self, probe->golden, with_image, &found->inputs, error));
        LC_TRY(lc_measure_mean_kl(self->context, on_weights, reference,
                                  &found->kl[LC_KL_PREPROCESSING], error));
    }
    if (probe->on_weights)
        LC_TRY(lc_measure_mean_kl(self->context, probe->golden, on_weights,
                                  &found->kl[LC_KL_QUANTISATION], error));
    LC_TRY(lc_measure_mean_kl(self->context, probe->golden, probe->port, &found->kl[LC_KL_TOTAL],
                              error));
    LC_TRY(lc_choose_floor(self->context, reference, probe, &options.noise_floor, error));
    if (options.noise_floor)
        LC_TRY(name_floor(self, options.noise_floor, error));
    options.replay = probe->replay;
    LC_TRY(diagnose(self, reference, options, &found->arithmetic, error));
    const lc_comparison *logits = found->arithmetic->logits;
    if (found->arithmetic->passed && !(logits && logits->overall.rows))
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s has no logits to judge", probe->port);
    found->kl[LC_KL_ARITHMETIC] = lc_mean_kl_of(logits);
    found->is_lower_bound = logits && logits->is_lower_bound;
    return LC_OK;
}

static void blame(judging *self, const lc_cause *cause, const char *stage) {
    self->found.stage = first_given(self->found.stage, stage);
    lc_add_finding(self->result, cause, stage, self->found.name);
}

static void blame_without_cause(judging *self, const lc_diagnosis *diagnosis) {
    lc_text guesses = {0};
    for (size_t i = 0; i < diagnosis->candidates.count; i++)
        if (!strstr(diagnosis->candidates.items[i], "--")) /* Those name flags of diagnose. */
            lc_text_printf(&guesses, "%s%s", guesses.length ? "; or " : "",
                           diagnosis->candidates.items[i]);
    if (!self->result->weights.count && diagnosis->logits && diagnosis->logits->advice)
        lc_text_printf(&guesses, "%squantised weights, which --weights names",
                       guesses.length ? "; or " : "");
    self->result->texts.failed |= guesses.failed;
    lc_cause cause = {.value = NAN, .advice = lc_keep_check_text(self->result, guesses.data)};
    lc_text_free(&guesses);
    snprintf(cause.evidence, sizeof cause.evidence, "%s",
             diagnosis->edit_sentences.count ? diagnosis->edit_sentences.items[0]
                                             : diagnosis->finding);
    blame(self, &cause, diagnosis->stage);
}

static void take_findings(judging *self, const lc_diagnosis *diagnosis) {
    if (diagnosis->stage && !diagnosis->cause_count)
        blame_without_cause(self, diagnosis);
    for (size_t i = 0; diagnosis->stage && i < diagnosis->cause_count; i++)
        blame(self, &diagnosis->causes[i], diagnosis->stage);
    const lc_replay_report *replay = diagnosis->replay;
    for (size_t i = 0; replay && i < replay->fault_count; i++) {
        const lc_fault *fault = &replay->faults[i];
        lc_cause cause = {.value = NAN, .place = fault->place};
        snprintf(cause.evidence, sizeof cause.evidence,
                 "its own error is %.1f times the noise, and no mistake that was tried fits",
                 replay->steps[fault->step].ratio);
        if (!fault->cause.id)
            blame(self, &cause, replay->steps[fault->step].name);
    }
}

static bool is_about_inputs(const lc_diagnosis *diagnosis) {
    return diagnosis && diagnosis->stage &&
           (strcmp(diagnosis->stage, "tokens") == 0 || strcmp(diagnosis->stage, "pixels") == 0);
}

static void judge_quantisation(judging *self) {
    const double limit = self->result->options.max_quantisation_kl;
    double *kl = &self->found.kl[LC_KL_QUANTISATION];
    if (self->result->weights.have_failed) {
        *kl = NAN;
        self->found.stage = "weights";
    } else if (lc_is_set(limit) && !(*kl <= limit)) {
        lc_cause cause = {.value = NAN};
        snprintf(cause.evidence, sizeof cause.evidence,
                 "the weights are right, but cost a mean KL of %.2g, over the limit of %g", *kl,
                 limit);
        blame(self, &cause, "quantisation");
    }
}

/* A fair difference is excused only by a reference that matches the engine when run that way. */
static void note_reading(judging *self) {
    const lc_probe_result *found = &self->found;
    const bool has_matched = found->inputs ? !is_about_inputs(found->inputs) : !found->stage;
    char note[LC_SENTENCE_BYTES];
    if (self->probe.reading) {
        snprintf(note, sizeof note,
                 has_matched ? "%s: the engine %s, and so did the reference"
                             : "%s: the nearest reference %s, but does not match the engine",
                 found->name, self->probe.reading);
        lc_add_message_once(&self->result->notes, note);
    }
    for (size_t i = 0; found->inputs && i < found->inputs->matched.count; i++)
        if (strstr(found->inputs->matched.items[i], "backend"))
            lc_add_message(&self->result->notes,
                           "%s: its pixels differ as those of two decoders or resize backends do",
                           found->name);
}

/* Beside pictures, a server can often give no more than the last row. */
static bool has_too_few_rows(const judging *self) {
    const lc_comparison *logits = self->found.arithmetic->logits;
    return logits && !self->probe.model_folder &&
           logits->overall.rows < lc_min(FEWEST_ROWS, logits->cases->row_count - 1);
}

static void judge(judging *self) {
    lc_engine_check *result = self->result;
    lc_probe_result *found = &self->found;
    if (is_about_inputs(found->inputs))
        take_findings(self, found->inputs);
    take_findings(self, found->arithmetic);
    note_reading(self);
    judge_quantisation(self);
    found->is_inconclusive =
        !found->stage && found->is_lower_bound && !result->options.accept_lower_bound;
    if (found->is_inconclusive)
        lc_add_message_once(&result->obstacles,
                            "the engine lists only its top tokens, which can prove it wrong but "
                            "not right. --accept-lower-bound lets that pass");
    if (!found->stage && has_too_few_rows(self)) {
        found->is_inconclusive = true;
        lc_add_message(&result->obstacles, "the engine gave fewer than %d rows of %s", FEWEST_ROWS,
                       found->name);
    }
    for (size_t i = 0; i < found->arithmetic->warnings.count; i++) {
        const char *warning = found->arithmetic->warnings.items[i];
        if (strstr(warning, "the port starts at position"))
            lc_add_message_once(&result->untested, "the early rows of prompts, which it left out");
        else
            lc_add_message_once(&result->warnings, warning);
    }
}

lc_status lc_engine_check_add_probe(lc_engine_check *result, lc_context *context,
                                    const lc_probe *probe, lc_error *error) {
    judging self = {result, context, .probe = {.size = sizeof(lc_probe)}};
    LC_TRY(lc_adopt_struct(&self.probe, sizeof self.probe, probe, "lc_probe", error));
    if (!result || !context || !self.probe.name || !self.probe.port || !self.probe.golden)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a check, a context, and a probe with a name and both sides are needed");
    lc_probe_result *all = lc_grow(result->probes, result->probe_count, sizeof *all);
    result->probes = all ? all : result->probes;
    self.found.name = lc_keep_check_text(result, self.probe.name);
    const lc_status status = all ? measure(&self, error) : lc_out_of_memory(error);
    if (status != LC_OK) {
        lc_diagnosis_free(&self.found.inputs);
        lc_diagnosis_free(&self.found.arithmetic);
        lc_add_message(&result->obstacles, "%s could not be judged", self.found.name);
        return status;
    }
    judge(&self);
    result->probes[result->probe_count++] = self.found;
    return lc_check_memory(result, error);
}
