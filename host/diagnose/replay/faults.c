/* Goes through the sites in the model's order, and gathers those at fault into independent faults.
 */
#include "core/memory.h"
#include "host/diagnose/replay/wording.h"

#include <stdlib.h>

/* From here on a module is worth every mistake, though it is not yet at fault. */
#define SUSPECT_RATIO 1.8
/* A module that is this much worse than the others of its kind gets the small mistakes too. */
#define ODD_RATIO 1.25
/* Two sums of squares over n values differ beyond chance from this over n, as a share. */
#define CHANCE_SQUARES 256.0
/* A large mistake changes the noise, which is measured anew only where it was proved. Another site
 * may have this many times that noise, if no more than this share of its squared error is left. */
#define UNMEASURED_ROOM 4
#define GONE_SQUARES 0.02

typedef struct gathering {
    lc_session *session;
    lc_change changes[LC_MAX_FAULTS]; /* of the faults that have a cause */
    int change_count;
    lc_levels *after; /* for each site: its errors in the last pass with a mistake */
    lc_proof last;
} gathering;

static bool note_errors(lc_session *session, lc_output *output, void *after) {
    ((lc_levels *)after)[lc_site_index(session, output->site)] = output->levels;
    return true;
}

/* -1 where the mistake took error away, 1 where it added some, and 0 where it did little. */
static int effect_on(const gathering *self, const lc_site *site) {
    const double before = site->errors.squares,
                 after = self->after[lc_site_index(self->session, site)].squares;
    const double values = (double)(site->layout.count * site->layout.width);
    const double least = site->noise.all / 32;
    const double chance = fmax(fmin(CHANCE_SQUARES / values, 0.1) * before,
                               least * least * (double)site->layout.count);
    return after < before - chance ? -1 : !(after <= before + chance);
}

static bool is_explained(const gathering *self, const lc_site *site) {
    const lc_levels *after = &self->after[lc_site_index(self->session, site)];
    const double room = UNMEASURED_ROOM * fmax(self->last.noise.all / site->noise.all, 1);
    return lc_noise_ratio(after, &site->noise) <= LC_FAULT_RATIO ||
           (after->squares < GONE_SQUARES * site->errors.squares &&
            lc_noise_ratio(after, &site->noise) <= LC_FAULT_RATIO * room);
}

/* A site that the mistake hardly changes goes with the others of its kind, if they agree. */
static bool shares_the_fault(const gathering *self, const lc_site *site) {
    const lc_session *session = self->session;
    const int effect = effect_on(self, site);
    if (effect || !is_explained(self, site))
        return effect < 0 && is_explained(self, site);
    int count = 0, touched = 0, helped = 0, harmed = 0;
    for (int i = 0; i < session->judged_count; i++) {
        const lc_site *other = session->judged[i];
        if (!lc_are_one_kind(other->name, site->name))
            continue;
        count++;
        touched += self->after[lc_site_index(session, other)].squares != other->errors.squares;
        helped += effect_on(self, other) < 0;
        harmed += effect_on(self, other) > 0;
    }
    return helped && !harmed && 2 * touched > count;
}

/* One pass with the mistake everywhere shows which other sites have it. */
static lc_status find_extent(gathering *self, const lc_site *found, lc_change *change,
                             lc_error *error) {
    lc_session *session = self->session;
    for (int i = 0; i < session->judged_count; i++) {
        change->sites[change->site_count++] = lc_site_index(session, session->judged[i]);
        self->after[change->sites[i]] = session->judged[i]->errors;
    }
    const lc_run run = {.role = LC_PORT,
                        .changes = change,
                        .change_count = 1,
                        .visit = note_errors,
                        .state = self->after};
    const lc_status status = session->judged_count > 1 ? lc_run_model(session, &run, error) : LC_OK;
    if (status != LC_OK && status != LC_MODEL_FAILED)
        return status;
    change->site_count = 0;
    for (int i = 0; i < session->judged_count; i++) {
        const lc_site *site = session->judged[i];
        if (site == found || (!site->is_named && shares_the_fault(self, site)))
            change->sites[change->site_count++] = lc_site_index(session, site);
    }
    return LC_OK;
}

static void add_fault(lc_session *session, const lc_change *change, const lc_cause *cause) {
    lc_replay_report *report = session->report;
    const lc_site *first = &session->sites[change->sites[0]];
    for (int i = 0; i < change->site_count; i++) {
        session->sites[change->sites[i]].is_settled = true;
        session->sites[change->sites[i]].is_named |= cause != NULL;
    }
    const int step = lc_step_of_site(session, first);
    size_t at = report->fault_count;
    if (at == LC_MAX_FAULTS)
        return;
    for (report->fault_count++; at && report->faults[at - 1].step > step; at--)
        report->faults[at] = report->faults[at - 1];
    report->faults[at] = (lc_fault){.step = step,
                                    .step_count = change->site_count,
                                    .place = lc_describe_place(session, change),
                                    .cause = cause ? *cause : (lc_cause){0}};
}

static lc_status search(gathering *self, lc_site *site, bool is_suspect, lc_error *error) {
    lc_session *session = self->session;
    if (self->change_count == LC_MAX_FAULTS)
        return LC_OK;
    lc_proof proof;
    LC_TRY(lc_search_site(session, site, is_suspect, &proof, error));
    site->is_deep = proof.is_deep;
    if (!proof.key)
        return LC_OK;
    self->last = proof;
    lc_change *change = &self->changes[self->change_count++];
    *change = (lc_change){proof.key, isnan(proof.value) ? 0 : proof.value,
                          lc_allocate(session->judged_count, sizeof *change->sites), 0};
    if (!change->sites)
        return lc_out_of_memory(error);
    LC_TRY(find_extent(self, site, change, error));
    const lc_cause cause = lc_describe_cause(session, site, &proof);
    add_fault(session, change, &cause);
    return LC_OK;
}

typedef struct kin {
    int earlier, failed; /* of its kind before it; and those of them that fitted no mistake */
    bool is_odd;         /* the worst of its kind, by some way */
} kin;

static kin look_at_kind(const lc_session *session, int index) {
    const lc_site *site = session->judged[index];
    kin found = {.is_odd = true};
    int count = 0, near = 0;
    for (int i = 0; i < session->judged_count; i++) {
        const lc_site *other = session->judged[i];
        if (i == index || !lc_are_one_kind(other->name, site->name))
            continue;
        count++;
        near += other->ratio * ODD_RATIO > site->ratio;
        found.is_odd &= other->is_named || other->ratio <= site->ratio;
        found.earlier += i < index;
        found.failed += other->was_suspect && !other->is_named;
    }
    found.is_odd &= 2 * near < count && site->ratio > 1;
    return found;
}

/* Where the dumps alone found the first fault. */
static bool was_blamed(const lc_session *session, const lc_site *site) {
    const char *stage = session->walk->result->stage;
    return stage && strcmp(stage, site->name) == 0 && !session->report->fault_count;
}

/* Each kind of module is searched where it first is a suspect, and at its worst. Small mistakes are
 * made in all layers alike, so the first and any odd one are enough for those. */
static lc_status search_sites(gathering *self, lc_error *error) {
    lc_session *session = self->session;
    for (int i = 0; i < session->judged_count; i++) {
        lc_site *site = session->judged[i];
        /* What the dumps have found in the logits themselves needs no search of the whole model. */
        const bool is_known = site == session->logits && was_blamed(session, site) &&
                              session->walk->result->cause_count &&
                              !session->walk->result->causes[0].is_probable;
        if (site->is_named || is_known)
            continue;
        const kin kind = look_at_kind(session, i);
        const double least = session->judged_count == 1 ? LC_FAULT_RATIO : SUSPECT_RATIO;
        site->was_suspect =
            was_blamed(session, site) || (site->ratio > least && (!kind.failed || kind.is_odd));
        if (site->was_suspect || !kind.earlier || kind.is_odd)
            LC_TRY(search(self, site, site->was_suspect, error));
    }
    return LC_OK;
}

static bool is_at_fault(const lc_site *site) {
    const double deep = LC_DEEP_FAULT_RATIO * (site->layout.may_hold_experts ? 2 : 1);
    return !site->is_settled && site->ratio > (site->is_deep ? deep : LC_FAULT_RATIO);
}

/* A value that fits some modules of a kind, while others have no cause, may stand in for theirs. */
static void doubt_fits(const lc_session *session, const lc_site *unexplained) {
    lc_replay_report *report = session->report;
    for (lc_fault *fault = report->faults; fault < report->faults + report->fault_count; fault++)
        fault->cause.is_probable |=
            fault->cause.id && !isnan(fault->cause.value) &&
            lc_are_one_kind(report->steps[fault->step].name, unexplained->name);
}

static lc_status place_the_rest(lc_session *session, lc_error *error) {
    lc_change change = {.sites = lc_allocate(session->judged_count, sizeof *change.sites)};
    if (!change.sites)
        return lc_out_of_memory(error);
    for (int first = 0; first < session->judged_count; first++) {
        change.site_count = 0;
        for (int i = first; i < session->judged_count && is_at_fault(session->judged[first]); i++)
            if (is_at_fault(session->judged[i]) &&
                lc_are_one_kind(session->judged[i]->name, session->judged[first]->name))
                change.sites[change.site_count++] = lc_site_index(session, session->judged[i]);
        if (change.site_count) {
            doubt_fits(session, session->judged[first]);
            add_fault(session, &change, NULL);
        }
    }
    free(change.sites);
    return LC_OK;
}

typedef struct whole_run {
    lc_levels errors;
    lc_sketch sketch;
} whole_run;

static bool note_logits(lc_session *session, lc_output *output, void *state) {
    (void)session;
    whole_run *run = state;
    run->errors = output->levels;
    lc_draw_sketch(&output->site->layout, output->difference, &run->sketch);
    return true;
}

/* The whole reference with the mistakes, and none of the port's tensors. */
static lc_status explain_logits(const gathering *self, whole_run runs[2], lc_error *error) {
    lc_session *session = self->session;
    double ratio = self->last.left_ratio;
    for (int is_noisy = 0; is_noisy < 2 && session->judged_count > 1; is_noisy++) {
        const lc_run run = {.role = LC_PORT,
                            .is_noisy = is_noisy,
                            .is_free = true,
                            .changes = self->changes,
                            .change_count = self->change_count,
                            .visit = note_logits,
                            .state = &runs[is_noisy]};
        const lc_status status = lc_run_model(session, &run, error);
        if (status != LC_OK || !session->logits->is_hooked)
            return status == LC_MODEL_FAILED ? LC_OK : status;
    }
    if (session->judged_count > 1) {
        lc_levels noise;
        if (!lc_measure_distance(&session->logits->layout, &runs[0].sketch, &runs[1].sketch,
                                 &noise))
            return lc_out_of_memory(error);
        noise = lc_port_noise(session, noise);
        ratio = isfinite(noise.all) ? lc_noise_ratio(&runs[0].errors, &noise) : NAN;
    }
    lc_replay_report *report = session->report;
    const char *changes = self->change_count > 1 ? "these changes" : "this change";
    report->explains_logits = ratio <= LC_FAULT_RATIO;
    if (!isnan(ratio))
        report->logits = lc_say(
            report,
            report->explains_logits
                ? "with %s, the whole reference gives the port's logits, to %s times their noise"
                : "with %s, the whole reference's logits are still off by %s times their "
                  "noise, so something else differs too",
            changes, lc_round_figure(ratio, 2).text);
    return LC_OK;
}

lc_status lc_find_faults(lc_session *session, lc_error *error) {
    gathering self = {.session = session,
                      .after = lc_allocate(session->site_count, sizeof *self.after)};
    whole_run *runs = lc_allocate(2, sizeof *runs);
    lc_status status = self.after && runs ? search_sites(&self, error) : lc_out_of_memory(error);
    if (status == LC_OK)
        status = place_the_rest(session, error);
    if (status == LC_OK && self.change_count && session->logits && session->logits->is_hooked)
        status = explain_logits(&self, runs, error);
    for (int i = 0; i < self.change_count; i++)
        free(self.changes[i].sites);
    free(self.after);
    free(runs);
    return status;
}
