/* The three passes that give each module's own error, and the noise to hold it against. */
#include "core/memory.h"
#include "host/compare/options.h"
#include "host/diagnose/replay/run.h"
#include "host/diagnose/row_errors.h"

#include <stdlib.h>

/* A tensor that is this far from a module's output is some other tensor. */
#define UNRELATED_ERROR 0.5
/* Rounding once to a type leaves this much of its unit, so no port has less. */
#define LEAST_UNITS 0.4
#define EXACT_UNITS 0.1
/* A float32 angle of the rotary embedding loses this much for each position. */
#define NOISE_PER_POSITION 6e-8
/* The model may miss the golden by this share of the port's noise. */
#define NEGLIGIBLE_NOISE 0.5
/* Rounding cannot overturn a router's choice by this margin, which is 16 units of bfloat16. */
#define CLEAR_MARGIN 0.06
#define CLEAR_FLOAT32_MARGIN 1e-3

static lc_dtype coarser(lc_dtype a, lc_dtype b) {
    return lc_unit_noise(a) > lc_unit_noise(b) ? a : b;
}

/* The coarsest that a side states or shows. A tensor that is exact shows nothing: an embedding has
 * the precision that its table was stored in. */
static lc_dtype precision_of(const lc_session *self, int role) {
    const char *stated = role == LC_PORT ? lc_stated_precision(self->walk)
                                         : lc_record_metadata(self->walk->sides[role], "precision");
    lc_dtype precision = LC_DTYPE_F32;
    /* Engines compute log-probabilities in float32, whatever the model ran in. */
    if (!lc_parse_precision(stated, &precision) && role == LC_PORT && self->widened.derived &&
        self->judged_count == 1)
        return LC_DTYPE_BF16;
    for (int i = 0; i < self->judged_count; i++) {
        const lc_site *site = self->judged[i];
        const lc_dtype shown = lc_precision_of_bits(site->bits[role]);
        if ((role == LC_PORT ? site->errors.all : site->miss.all) >
            EXACT_UNITS * lc_unit_noise(shown))
            precision = coarser(precision, shown);
    }
    return precision;
}

static double unit_of(const lc_session *self, lc_dtype precision) {
    return fmax(lc_unit_noise(precision), NOISE_PER_POSITION * (double)self->length);
}

double lc_port_unit(const lc_session *self) {
    return unit_of(self, self->report->precision);
}

/* A second run in float32 would repeat the first. So that noise is scaled down from bfloat16's. */
lc_dtype lc_noise_dtype(const lc_session *self) {
    return self->report->precision == LC_DTYPE_F16 ? LC_DTYPE_F16 : LC_DTYPE_BF16;
}

static lc_levels scaled(lc_levels levels, double factor, double least) {
    for (int group = 0; group < LC_GROUP_COUNT; group++)
        levels.groups[group] = fmax(levels.groups[group] * factor, least);
    levels.all = fmax(levels.all * factor, least);
    levels.worst = fmax(levels.worst * factor, least);
    return levels;
}

lc_levels lc_port_noise(const lc_session *self, lc_levels measured) {
    const double unit = lc_port_unit(self);
    return scaled(measured, unit / lc_unit_noise(lc_noise_dtype(self)), LEAST_UNITS * unit);
}

static bool visit_golden(lc_session *self, lc_output *output, void *unrelated_count) {
    lc_site *site = output->site;
    if (site->has_golden)
        site->miss = output->levels;
    if (output->levels.all <= UNRELATED_ERROR || site == self->logits)
        return true;
    /* The port's own tensor may be that far off through a fault, but not if its logits pass. */
    if (!site->has_golden && (self->walk->result->stage || !isfinite(output->levels.all)))
        return true;
    site->is_hooked = false;
    *(int *)unrelated_count += site->has_golden;
    if (!site->has_golden)
        lc_add_message(&self->walk->result->warnings,
                       "the port's '%s' is off by %.2g from the module of that name. The logits "
                       "pass, so it is taken for another tensor",
                       site->name, output->levels.all);
    return true;
}

/* A mean leaves out the rows that may be near ties, and with them a wrong expert. Its rows give it
 * away, since most of them chose it by a clear margin. */
static void note_untied_rows(lc_site *site, const lc_output *output) {
    const cJSON *margin = output->margins ? output->margins->child : NULL;
    for (int64_t row = 0, at = 0; row < site->layout.count; row++) {
        for (; margin && at < site->model_rows[row]; at++)
            margin = margin->next;
        for (int is_16_bit = 0; is_16_bit < 2 && margin; is_16_bit++)
            if (margin->valuedouble > (is_16_bit ? CLEAR_MARGIN : CLEAR_FLOAT32_MARGIN))
                site->untied_worst[is_16_bit] =
                    fmax(site->untied_worst[is_16_bit],
                         lc_error_of_row(&site->layout, output->difference, row));
    }
}

static bool visit_port(lc_session *self, lc_output *output, void *state) {
    (void)state;
    lc_site *site = output->site;
    site->errors = output->levels;
    note_untied_rows(site, output);
    self->judged[self->judged_count++] = site;
    if (!(site->sketch = lc_allocate_unfilled(1, sizeof *site->sketch)))
        return false;
    lc_draw_sketch(&site->layout, output->difference, site->sketch);
    return true;
}

static bool visit_noise(lc_session *self, lc_output *output, void *sketch) {
    lc_site *site = output->site;
    lc_levels measured;
    if (!site->sketch)
        return true;
    lc_draw_sketch(&site->layout, output->difference, sketch);
    if (!lc_measure_distance(&site->layout, sketch, site->sketch, &measured))
        return false;
    site->noise = lc_port_noise(self, measured);
    return true;
}

static lc_status run_golden(lc_session *self, lc_error *error) {
    int unrelated = 0, related = 0;
    const lc_run run = {.role = LC_GOLDEN, .visit = visit_golden, .state = &unrelated};
    LC_TRY(lc_run_model(self, &run, error));
    for (lc_site *site = self->sites; site < self->sites + self->site_count; site++) {
        site->is_hooked &= site->calls > 0;
        related += site->is_hooked && site->has_golden;
    }
    const char *golden = self->walk->result->labels[LC_GOLDEN];
    if (related <= unrelated || (self->logits && self->logits->calls && !self->logits->is_hooked))
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       self->site_count ? "%s does not reproduce %s: its outputs have other names, "
                                          "shapes or values"
                                        : "%s cannot be checked against %s, which shares no logits "
                                          "or activations with the port",
                       self->channel.model, golden);
    return LC_OK;
}

static lc_status check_misses(const lc_session *self, lc_error *error) {
    const double units = unit_of(self, precision_of(self, LC_GOLDEN)) / lc_port_unit(self);
    const double room = fmax(2 * LC_FAULT_RATIO * units, NEGLIGIBLE_NOISE);
    for (int i = 0; i < self->judged_count; i++) {
        const lc_site *site = self->judged[i];
        /* A port that is not finite leaves no noise to go by. */
        const double noise = isfinite(site->noise.all) ? site->noise.all : 1;
        if (site->is_hooked && site->miss.all > fmin(room * noise, UNRELATED_ERROR))
            return lc_fail(error, LC_ERROR_INCOMPARABLE,
                           "%s does not reproduce %s: '%s' is off by %.2g, where rounding explains "
                           "%.2g. Give the model and the revision that made the golden",
                           self->channel.model, self->walk->result->labels[LC_GOLDEN], site->name,
                           site->miss.all, room * noise);
    }
    return LC_OK;
}

/* Nothing can be told after a tensor that is not finite, since later modules are given it. */
static void keep_judged(lc_session *self) {
    int kept = 0;
    for (int i = 0; i < self->judged_count; i++) {
        lc_site *site = self->judged[i];
        lc_diagnosis *result = self->walk->result;
        if (site->is_hooked && !isfinite(site->errors.all)) {
            if (!result->stage && !site->has_golden) {
                lc_blame_stage(result, site->name, "it is not finite, though its input is");
                lc_add_cause(result, LC_CAUSE("non-finite", NAN), "the reference is finite here");
            }
            break;
        }
        lc_levels errors = site->errors;
        errors.worst =
            fmax(errors.worst, site->untied_worst[self->report->precision != LC_DTYPE_F32]);
        site->ratio = lc_noise_ratio(&errors, &site->noise);
        if (site->is_hooked && site->calls && isfinite(site->noise.all))
            self->judged[kept++] = site;
    }
    self->judged_count = kept;
}

lc_status lc_measure_sites(lc_session *self, lc_error *error) {
    LC_TRY(run_golden(self, error));
    const lc_run survey = {.role = LC_PORT, .is_survey = true, .visit = visit_port};
    LC_TRY(lc_run_model(self, &survey, error));
    /* Float32's noise is scaled down from a measured one, and quantisation's must not be. */
    self->report->precision = coarser(precision_of(self, LC_PORT),
                                      lc_activation_type(self) ? LC_DTYPE_F16 : LC_DTYPE_F32);
    lc_run noise = {.role = LC_PORT, .is_noisy = true, .visit = visit_noise};
    if (!(noise.state = lc_allocate_unfilled(1, sizeof(lc_sketch))))
        return lc_out_of_memory(error);
    const lc_status status = lc_run_model(self, &noise, error);
    free(noise.state);
    LC_TRY(status);
    LC_TRY(check_misses(self, error));
    keep_judged(self);
    return LC_OK;
}
