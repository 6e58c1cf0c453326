#include "host/diagnose/replay/replay.h"

#include "core/memory.h"
#include "host/diagnose/replay/session.h"

/* Trials start by leaving out all that they can; see _runner.py. */
#define MOST_SKIPPING 2

static lc_status list_steps(const lc_session *self, lc_error *error) {
    lc_replay_report *report = self->report;
    if (!(report->steps = lc_allocate(self->judged_count, sizeof *report->steps)))
        return lc_out_of_memory(error);
    for (int i = 0; i < self->judged_count; i++) {
        const lc_site *site = self->judged[i];
        report->steps[report->step_count++] =
            (lc_local_step){.name = lc_keep_text(report, site->name),
                            .is_vision = site->is_vision,
                            .error = site->errors.all,
                            .noise = site->noise.all,
                            .ratio = site->ratio};
    }
    return LC_OK;
}

static void warn_of_unjudged(const lc_session *self) {
    const lc_site *first = NULL;
    for (const lc_site *site = self->sites; site < self->sites + self->site_count && !first; site++)
        first = lc_step_of_site(self, site) < 0 ? site : NULL;
    if (first)
        lc_add_message(&self->walk->result->untested,
                       "the replay of %d of the %d steps, such as %s",
                       self->site_count - self->judged_count, self->site_count, first->name);
}

static lc_status replay(lc_session *self, lc_error *error) {
    const bool has_usable_inputs = lc_can_run_port_inputs(self->walk);
    LC_TRY(lc_open_sites(self, has_usable_inputs, error));
    LC_TRY(lc_send_case(self, error));
    LC_TRY(lc_measure_sites(self, error));
    if (!has_usable_inputs) {
        lc_add_message(&self->walk->result->untested, "the replay, until the inputs agree");
        return LC_OK;
    }
    LC_TRY(list_steps(self, error));
    LC_TRY(lc_find_faults(self, error));
    for (int i = 0; i < self->judged_count; i++)
        self->report->steps[i].is_at_fault = self->judged[i]->is_settled;
    warn_of_unjudged(self);
    lc_merge_verdicts(self);
    return self->report->texts.failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_replay_case(lc_walk *walk, const lc_replay_options *options, double *seconds_left,
                         lc_error *error) {
    lc_session self = {.walk = walk,
                       .channel = {options->socket, options->model ? options->model : "the model"},
                       .report = lc_allocate(1, sizeof *self.report),
                       .skip = MOST_SKIPPING};
    self.seconds_left = seconds_left;
    if (!(walk->result->replay = self.report))
        return lc_out_of_memory(error);
    self.report->model = lc_keep_text(self.report, self.channel.model);
    const lc_status status = replay(&self, error);
    lc_close_sites(&self);
    return status;
}
