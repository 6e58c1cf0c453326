/* The detectors for an activation. */
#ifndef LC_HOST_DIAGNOSE_ACTIVATION_CAUSES_H
#define LC_HOST_DIAGNOSE_ACTIVATION_CAUSES_H

#include "host/diagnose/row_errors.h"

/* How far back among the steps of one shape a detector may look at `rows`. */
#define LC_KEPT_STEPS 3

static inline bool lc_are_alike(const lc_row_errors *a, const lc_row_errors *b) {
    return a->count == b->count && a->columns == b->columns;
}

/* `steps` ends with the one in question; all before it passed. */
typedef struct lc_activation {
    lc_walk *walk;
    const lc_row_errors *steps;
    size_t step_count;
    lc_first_failure failure;
} lc_activation;

static inline const lc_row_errors *lc_last_step(const lc_activation *self) {
    return &self->steps[self->step_count - 1];
}

/* Both give memory for free(), or NULL after noting the failure, which must not pass for a
 * detector that found nothing. */
void *lc_allocate_for(lc_activation *self, int64_t count, size_t item_size);
float *lc_fetch_row(lc_activation *self, const lc_row_errors *step, int role, int64_t row);

/* A wrong epsilon hides under the floor of a 16-bit type, so this one is tried on every step. */
bool lc_has_other_epsilon(lc_activation *self);

bool lc_drops_deepstack(lc_activation *self);
bool lc_skips_layer(lc_activation *self);
bool lc_drops_residual(lc_activation *self);

/* What may be wrong in a module of the blamed one's kind, which its name tells. */
void lc_list_module_candidates(lc_diagnosis *result);

/* For a step that is over its floor. Where no detector fits, it lets the blame go back to a jump,
 * and lists candidates. */
void lc_explain_activation(lc_activation *self);

#endif
