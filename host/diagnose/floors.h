/* The floor that precision, or a measured run, puts under the error of a step. */
#ifndef LC_HOST_DIAGNOSE_FLOORS_H
#define LC_HOST_DIAGNOSE_FLOORS_H

#include "host/diagnose/row_errors.h"

/* As lc_measure_row_errors(), but it also sets the floor. `noise` is the same step of the noise
 * floor, ready to be measured, or NULL. */
lc_status lc_measure_step(lc_walk *walk, lc_row_errors *errors, const lc_row_errors *noise,
                          lc_error *error);

/* Without its name. */
lc_step lc_step_of(const lc_row_errors *errors);
void lc_add_step(lc_walk *walk, const char *name, lc_step step);

static inline bool lc_is_within_floor(const lc_row_errors *errors) {
    return errors->level.typical <= errors->floor.typical &&
           errors->level.worst <= errors->floor.worst;
}

/* Engines save float32 whatever they compute in. Adds that as a candidate where the error has the
 * size of a 16-bit type's noise. */
void lc_suggest_precision(const lc_walk *walk, const lc_row_errors *errors);

/* For a step that has been blamed without a cause. If an earlier one leapt, and is large enough to
 * have grown into this one, the blame goes there. */
void lc_blame_the_jump(const lc_walk *walk, const lc_row_errors *errors);

/* Lets later floors allow for this step's error. */
void lc_carry_error(lc_walk *walk, const lc_row_errors *errors);

#endif
