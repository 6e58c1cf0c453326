/* Faults in the residual stream, which the golden's earlier tensors explain. */
#include "host/diagnose/activation_causes.h"

#include <stdlib.h>

enum {
    MAX_ROWS = 8,
    MAX_STEPS_BACK = 16
};

typedef struct term {
    const lc_row_errors *step; /* NULL for none */
    int role;
} term;

/* Whether one side of the last step is the sum of three terms, within the noise seen so far. */
static bool is_sum_of(lc_activation *self, int role, const term terms[3]) {
    const lc_row_errors *step = lc_last_step(self);
    double misses[MAX_ROWS];
    int count = 0;
    for (int64_t row = step->count - 1; row >= 0; row -= lc_divide_up(step->count, MAX_ROWS)) {
        float *rest =
            step->rows[row].kind == LC_PADDING_ROW ? NULL : lc_fetch_row(self, step, role, row);
        double size = 0, miss = 0;
        for (int64_t i = 0; rest && i < step->columns; i++)
            size += (double)rest[i] * rest[i];
        for (int t = 0; rest && t < 3 && terms[t].step; t++) {
            float *values = lc_fetch_row(self, terms[t].step, terms[t].role, row);
            for (int64_t i = 0; values && i < step->columns; i++)
                rest[i] -= values[i];
            free(values);
        }
        for (int64_t i = 0; rest && i < step->columns; i++)
            miss += (double)rest[i] * rest[i];
        if (rest)
            misses[count++] = sqrt(miss / size);
        free(rest);
    }
    const double noise = 2 * self->walk->tower.carried.typical + 2 * lc_unit_noise(step->precision);
    return count && lc_upper_median(misses, count) < fmin(noise, 0.25 * step->level.typical);
}

/* The earlier steps of the same shape, the nearest first. */
static int list_alike(const lc_activation *self, const lc_row_errors **alike) {
    int count = 0;
    for (size_t i = self->step_count - 1; i-- > 0 && count < MAX_STEPS_BACK;)
        if (lc_are_alike(&self->steps[i], lc_last_step(self)))
            alike[count++] = &self->steps[i];
    return count;
}

static const char *name_of(const lc_row_errors *step) {
    return step->tensors[LC_GOLDEN]->name;
}

/* The layer before, among `alike`; else -1. */
static int find_layer_before(const lc_activation *self, const lc_row_errors **alike, int count) {
    for (int i = 0; i < count; i++)
        if (lc_are_one_kind(name_of(alike[i]), name_of(lc_last_step(self))))
            return i;
    return -1;
}

bool lc_skips_layer(lc_activation *self) {
    const lc_row_errors *alike[MAX_STEPS_BACK];
    const int before = find_layer_before(self, alike, list_alike(self, alike));
    return before >= 0 && is_sum_of(self, LC_PORT, (term[3]){{alike[before], LC_GOLDEN}}) &&
           lc_add_cause(self->walk->result, LC_CAUSE("layer-skipped", NAN),
                        "the port's is still '%s', within noise", name_of(alike[before]));
}

/* The port lacks the layer's input, one of its branches, or both. The first layer's input is the
 * earliest tensor of its shape. */
bool lc_drops_residual(lc_activation *self) {
    const lc_row_errors *alike[MAX_STEPS_BACK];
    const int count = list_alike(self, alike), before = find_layer_before(self, alike, count);
    const int input = before >= 0 ? before : count - 1;
    for (int i = 0; i < 2 * input + 1; i++) {
        const lc_row_errors *lost = alike[i < input ? i : input];
        const term terms[] = {{lc_last_step(self), LC_PORT},
                              {lost, LC_GOLDEN},
                              {i > input ? alike[i - input - 1] : NULL, LC_GOLDEN}};
        if (is_sum_of(self, LC_GOLDEN, terms))
            return lc_add_cause(self->walk->result, LC_CAUSE("residual-dropped", NAN),
                                "the port's lacks '%s', which the golden's has added",
                                name_of(lost));
    }
    return false;
}
