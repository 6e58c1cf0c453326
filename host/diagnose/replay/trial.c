/* Runs one module with a mistake, and finds the mistake's value. */
#include "host/diagnose/replay/mistake.h"

#include <stdlib.h>
#include <time.h>

/* Below this cosine, no nearby value is likely to do better. */
#define LEAST_LEAD 0.2
/* Under the noise, a change must stand out by this many standard errors to be followed. */
#define LEAST_FAINT_LEAD 4
#define MOST_STEPS 10
/* A fit ends when the next step would move the value, and the error, by less than these shares. */
#define SETTLED_VALUE 0.01
#define SETTLED_ERROR 0.1

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool keep_output(lc_session *session, lc_output *output, void *state) {
    (void)session;
    lc_trial *trial = state;
    trial->left = output->levels;
    trial->difference = output->difference;
    output->difference = NULL;
    return true;
}

lc_status lc_try_mistake(const lc_search *search, const lc_mistake *mistake, double value,
                         bool is_noisy, lc_trial *trial, lc_error *error) {
    lc_session *session = search->session;
    *trial = (lc_trial){value, .left = {.all = INFINITY, .worst = INFINITY, .squares = INFINITY},
                        .projection.share_error = INFINITY};
    int64_t index = lc_site_index(session, search->site);
    const lc_change change = {mistake ? mistake->key : NULL, value, &index, 1};
    const lc_run run = {.role = LC_PORT,
                        .is_noisy = is_noisy,
                        .is_free = session->judged_count == 1 && search->site == session->logits,
                        .until = search->site,
                        .changes = &change,
                        .change_count = mistake != NULL,
                        .remaining = search->remaining,
                        .visit = keep_output,
                        .state = trial};
    const double start = seconds_now();
    lc_error cause;
    const lc_status status = lc_run_model(session, &run, &cause);
    *session->seconds_left -= seconds_now() - start;
    session->sites[index].is_hooked = true;
    if (status == LC_MODEL_FAILED && mistake)
        lc_add_message(&session->walk->result->warnings, "the replay could not try %s: %s",
                       mistake->id, cause.message);
    else if (status != LC_OK && status != LC_MODEL_FAILED)
        return lc_fail(error, status, "%s", cause.message);
    if (mistake && trial->difference &&
        !lc_project(&search->site->layout, search->plain.difference, trial->difference,
                    &trial->projection))
        return lc_out_of_memory(error);
    return LC_OK;
}

/* The best trial so far, and another that the next value is worked out from. */
typedef struct fit {
    const lc_search *search;
    const lc_mistake *mistake;
    lc_trial best, other;
} fit;

static bool has_time(const fit *self) {
    return *self->search->session->seconds_left > 0;
}

static lc_status try_value(fit *self, double value, bool *is_best, lc_error *error) {
    free(self->other.difference);
    LC_TRY(lc_try_mistake(self->search, self->mistake, value, false, &self->other, error));
    *is_best = !self->best.difference || self->other.left.squares < self->best.left.squares;
    if (*is_best) {
        const lc_trial former = self->best;
        self->best = self->other;
        self->other = former;
    }
    return LC_OK;
}

static bool is_a_lead(const fit *self, const lc_trial *trial) {
    const lc_projection *seen = &trial->projection;
    return fabs(seen->cosine) >= LEAST_LEAD ||
           (!self->search->is_deep && self->mistake->is_small &&
            fabs(seen->share) >= LEAST_FAINT_LEAD * seen->share_error);
}

static double on_scale(const lc_mistake *mistake, double value) {
    return mistake->scale == LC_LOG_SCALE ? log(value) : value;
}

/* The secant method on whole tensors: it goes along the line through two trials' outputs, to the
 * point nearest the port's. The first line starts from the reference's own value. */
static lc_status refine(fit *self, lc_error *error) {
    const lc_mistake *mistake = self->mistake;
    const double right = on_scale(mistake, mistake->right);
    for (int count = 0; count < MOST_STEPS && has_time(self); count++) {
        const lc_trial *other = count ? &self->other : &self->search->plain;
        lc_projection line;
        if (!other->difference)
            break;
        if (!lc_project(&self->search->site->layout, self->best.difference, other->difference,
                        &line))
            return lc_out_of_memory(error);
        const double at = on_scale(mistake, self->best.value),
                     span = (count ? on_scale(mistake, other->value) : right) - at;
        /* Far from the two trials the line says little, unless the outputs follow it closely. */
        const double reach = fabs(line.cosine) > 0.9 || mistake->is_small ? 8 : 2;
        const double step = span * fmax(fmin(line.share, reach), -reach);
        if (fabs(step) <= SETTLED_VALUE * fabs(at - right) &&
            line.cosine * line.cosine < SETTLED_ERROR) {
            /* A first line that is long may pass the optimum by, so a short one has the last word.
             */
            if (count || self->best.projection.cosine > 0.9 || mistake->is_small)
                break;
        }
        const double least = count ? 0 : 2 * SETTLED_VALUE * fabs(span);
        const double next =
            at +
            copysign(fmax(fabs(step), line.cosine * line.cosine < SETTLED_ERROR ? least : 0), step);
        bool is_best;
        LC_TRY(try_value(self,
                         fmax(mistake->scale == LC_LOG_SCALE ? exp(next) : next, mistake->lowest),
                         &is_best, error));
        if (count >= 2 && self->best.projection.cosine < 2 * LEAST_LEAD && !mistake->is_small)
            break;
        if (count >= 1 && !is_a_lead(self, &self->best))
            break;
    }
    return LC_OK;
}

/* Halves the gaps between the best whole number and its nearest worse neighbours. */
static lc_status bisect(fit *self, lc_error *error) {
    const lc_mistake *mistake = self->mistake;
    double low = mistake->lowest - 1, high = (double)self->search->session->length + 1;
    for (int i = 0; i <= mistake->probe_count; i++) {
        const double value = i < mistake->probe_count ? mistake->probes[i] : mistake->right;
        low = value < self->best.value ? fmax(low, value) : low;
        high = value > self->best.value ? fmin(high, value) : high;
    }
    while (has_time(self) && fmax(self->best.value - low, high - self->best.value) > 1) {
        const double at = self->best.value;
        const bool is_below = at - low > high - at;
        /* A near match is most likely the value itself, or one beside it. */
        const double gap = self->best.projection.cosine > 0.995 ? 2
                           : is_below                           ? at - low
                                                                : high - at;
        const double value = at + (is_below ? -1 : 1) * floor(gap / 2);
        bool is_best;
        LC_TRY(try_value(self, value, &is_best, error));
        *(is_below == is_best ? &high : &low) = is_best ? at : value;
    }
    return LC_OK;
}

static lc_status fit_value(fit *self, lc_error *error) {
    const lc_mistake *mistake = self->mistake;
    bool is_best;
    if (!mistake->probe_count)
        return try_value(self, 0, &is_best, error);
    for (int i = 0; i < (self->search->is_faint ? 1 : mistake->probe_count); i++) {
        lc_trial probe;
        const lc_status status =
            lc_try_mistake(self->search, mistake, mistake->probes[i], false, &probe, error);
        /* A probe that goes the right way, however much too far, is a better start than a small one
         * that merely does no harm. */
        const bool is_better = !i || probe.projection.cosine > self->best.projection.cosine;
        free(is_better ? self->best.difference : probe.difference);
        self->best = is_better ? probe : self->best;
        LC_TRY(status);
        if (!has_time(self) ||
            self->best.projection.cosine > (mistake->scale == LC_WHOLE_SCALE ? 0.995 : 0.9))
            break;
    }
    if (!is_a_lead(self, &self->best))
        return LC_OK;
    return mistake->scale == LC_WHOLE_SCALE ? bisect(self, error) : refine(self, error);
}

lc_status lc_fit_mistake(const lc_search *search, const lc_mistake *mistake, lc_trial *best,
                         lc_error *error) {
    fit self = {.search = search, .mistake = mistake};
    const lc_status status = fit_value(&self, error);
    free(self.other.difference);
    *best = self.best;
    return status;
}
