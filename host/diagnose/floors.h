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

/* Adds the candidates that are no fault: near ties among experts, and a 16-bit type behind the
 * float32 that engines save whatever they compute in. */
void lc_suggest_noise(const lc_walk *walk, const lc_row_errors *errors);

/* For a step that has been blamed without a cause. If an earlier one leapt, and is large enough to
 * have grown into this one, the blame goes there. */
void lc_blame_the_jump(const lc_walk *walk, const lc_row_errors *errors);

/* Whether the step's error is well over all that came before it in its tower. */
bool lc_has_leapt(const lc_walk *walk, const lc_row_errors *errors);

/* Lets later floors allow for this step's error, but only for as much as rounding can cause at its
 * depth. So an error that creeps up does not take the floors with it. */
void lc_carry_error(lc_walk *walk, const lc_row_errors *errors);

#endif
