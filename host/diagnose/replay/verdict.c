/* A replay may fail a port, move its stage and name causes. It never makes one pass. */
#include "host/diagnose/replay/wording.h"

#include <stdlib.h>

static const lc_site *site_named(const lc_session *self, const char *name) {
    for (int i = 0; i < self->judged_count; i++)
        if (strcmp(self->judged[i]->name, name) == 0)
            return self->judged[i];
    return NULL;
}

/* Among the steps that the dumps share. The stages before the model come first. */
static int64_t order_of(const lc_diagnosis *result, const char *stage) {
    if (strcmp(stage, "pixels") == 0 || strcmp(stage, "positions") == 0)
        return -2;
    for (size_t i = 0; i < result->step_count; i++)
        if (strcmp(result->steps[i].name, stage) == 0)
            return (int64_t)i;
    return strcmp(stage, "logits") == 0 ? INT64_MAX : -1;
}

/* Drops the guesses at a fault, and keeps the ways in which there may be none. */
static void drop_guesses(lc_diagnosis *result) {
    lc_messages *candidates = &result->candidates;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        if (strncmp(candidates->items[i], "no fault", strlen("no fault")) == 0)
            candidates->items[kept++] = candidates->items[i];
        else
            free(candidates->items[i]);
    }
    candidates->count = kept;
    result->next_dump = NULL;
}

static void restate(const lc_session *self, const lc_fault *first) {
    lc_diagnosis *result = self->walk->result;
    const lc_local_step *step = &self->report->steps[first->step];
    const bool has_moved = !result->stage || strcmp(result->stage, step->name) != 0;
    if (has_moved || first->cause.id)
        drop_guesses(result);
    if (first->cause.id)
        lc_messages_free(&result->candidates);
    if (!has_moved)
        return;
    free(result->stage);
    result->stage = NULL;
    result->pattern = NULL;
    lc_blame_stage(result, step->name,
                   "given the port's own input, the reference differs here by %.2g, which is %s "
                   "times the noise of %s",
                   step->error, lc_round_figure(step->ratio, 2).text,
                   lc_dtype_name(self->report->precision));
}

/* A fault that only the dumps have named takes their cause. */
static void add_causes(const lc_session *self) {
    lc_diagnosis *result = self->walk->result;
    lc_replay_report *report = self->report;
    const lc_cause *known = result->cause_count ? &result->causes[0] : NULL;
    for (lc_fault *fault = report->faults; fault < report->faults + report->fault_count; fault++) {
        if (fault->cause.id && result->cause_count < LC_MAX_CAUSES) {
            result->causes[result->cause_count] = fault->cause;
            result->causes[result->cause_count++].place = fault->place;
        } else if (!fault->cause.id && known &&
                   strcmp(known->place, report->steps[fault->step].name) == 0) {
            fault->cause = *known;
        }
    }
}

static void note_no_fault(const lc_session *self) {
    lc_diagnosis *result = self->walk->result;
    const lc_replay_report *report = self->report;
    double worst = 0;
    for (size_t i = 0; i < report->step_count; i++)
        worst = fmax(worst, report->steps[i].ratio);
    const lc_site *blamed = result->stage ? site_named(self, result->stage) : NULL;
    if (blamed && !blamed->is_deep && !result->cause_count && worst <= LC_FAULT_RATIO) {
        drop_guesses(result);
        if (!result->candidates.count)
            lc_add_message(&result->candidates, "no fault: each module is within its own noise. "
                                                "--noise-floor allows for what that adds up to");
    }
    if (report->step_count)
        lc_add_message(
            &result->matched,
            "replay: on the port's own inputs, %zu step%s within %.1f times the noise of %s",
            report->step_count, report->step_count == 1 ? " is" : "s are", ceil(worst * 10) / 10,
            lc_dtype_name(report->precision));
}

void lc_merge_verdicts(const lc_session *self) {
    lc_diagnosis *result = self->walk->result;
    const lc_replay_report *report = self->report;
    if (report->untried)
        lc_add_message(
            &result->warnings,
            "the replay ran out of time with %d mistakes untried; --replay-budget gives it more",
            report->untried);
    if (!report->fault_count) {
        note_no_fault(self);
        return;
    }
    const lc_fault *first = &report->faults[0];
    const lc_site *blamed = result->stage ? site_named(self, result->stage) : NULL;
    const bool is_later = result->stage && order_of(result, result->stage) <
                                               order_of(result, report->steps[first->step].name);
    /* The dumps' causes give way to a proved one, unless the replay could not account for their
     * step. */
    if (first->cause.id && (blamed ? blamed->is_named || !blamed->is_settled : false) &&
        (!is_later || !result->cause_count || result->causes[0].is_probable))
        result->cause_count = 0;
    const bool keeps_stage = is_later && (!blamed || result->cause_count);
    for (size_t i = 0; i < result->cause_count; i++)
        result->causes[i].place = lc_keep_text(self->report, result->stage);
    if (!keeps_stage)
        restate(self, first);
    add_causes(self);
}
