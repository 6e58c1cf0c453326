#include "host/diagnose/floors.h"

#include "host/diagnose/near_ties.h"

#include <stdlib.h>

/* docs/internals/accuracy.md gives the runs that these were set by. */
#define GROWTH_IN_A_STEP 3.5
#define OWN_NOISE_UNITS 3.0
#define UNSEEN_NOISE_UNITS 17.0
#define WORST_OVER_TYPICAL 10.0
#define WORST_GROWTH 6.0
#define OVER_MEASURED_FLOOR 1.5
#define WORST_OVER_MEASURED 5.0

/* How much of its input's error a step hands on differs from run to run by this share of it. */
#define UNSTEADY_SHARE 0.1

/* Rounding errors add up as a random walk does, by about a unit in each of a layer's steps. */
#define STEPS_IN_A_LAYER 5
#define MOST_LAYERS 128
#define UNSURE_STEPS 3

/* How far over that a single row's noise may be. A vision tower turns a few patches into registers,
 * and rounding decides which. */
#define WORST_TOKEN_NOISE 8.0
#define WORST_PATCH_NOISE 32.0

/* The worst of more patches is worse, by about this power of their number. */
#define PATCHES_IN_A_TILE 1024
#define TAIL_POWER 0.3

/* A jump is this many times all earlier errors, plus a unit. Where no step has one, the largest
 * leap serves, if it is over what healthy models show. */
#define JUMP 2.5
#define LEAST_LEAP 1.6
#define LEAST_SHARE_OF_A_JUMP 0.05

/* Among this many rows, a few are far noisier than the rest, and other ones in each run. */
#define MANY_ROWS 256

/* A tensor of zeros has an error of 1, and an unrelated one of 1.4. */
#define LARGEST_NOISE 0.5

/* A run that is this far off is broken, and as a floor it would let any fault through. */
#define LARGEST_MEASURED_NOISE 0.25

/* Logits far from zero are rounded more coarsely than their spread suggests. */
static double offset_gain(const lc_row_errors *errors) {
    double raw = 0, centred = 0;
    for (const lc_row_error *row = errors->rows;
         errors->is_logits && row < errors->rows + errors->count; row++) {
        raw += row->raw_squares;
        centred += fmax(row->golden_squares, row->port_squares);
    }
    return centred > 0 ? sqrt(raw / centred) : 0;
}

/* With few steps before it, a tensor may lie behind many layers whose noise was never seen. */
static void set_built_in_floor(const lc_walk *walk, lc_row_errors *errors) {
    const double seen = 1 + (double)walk->measured_steps;
    const char *name = errors->tensors[LC_GOLDEN]->name;
    const bool is_embedding = lc_has_suffix(name, "embed") || lc_has_suffix(name, "embed_tokens");
    const double unseen =
        is_embedding ? 0 : UNSEEN_NOISE_UNITS / (errors->is_logits ? sqrt(seen) : seen * seen);
    const double units = OWN_NOISE_UNITS + unseen + offset_gain(errors);
    errors->floor.typical = fmin(GROWTH_IN_A_STEP * walk->tower.noise.typical +
                                     units * lc_unit_noise(errors->precision),
                                 LARGEST_NOISE);
    const double tail = errors->has_own_rows && errors->precision != LC_DTYPE_F32
                            ? pow(fmax((double)errors->count / PATCHES_IN_A_TILE, 1), TAIL_POWER)
                            : 1;
    errors->floor.worst = fmax(WORST_OVER_TYPICAL * tail * errors->floor.typical,
                               WORST_GROWTH * walk->tower.noise.worst);
}

static lc_status set_measured_floor(const lc_walk *walk, lc_row_errors noise, lc_row_errors *errors,
                                    lc_error *error) {
    const lc_status status = lc_measure_row_errors(walk, &noise, error);
    free(noise.rows);
    if (status == LC_OK &&
        !(noise.level.typical < LARGEST_MEASURED_NOISE && isfinite(noise.level.worst)))
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s: '%s' is too far from the golden's to be its noise", walk->floor_label,
                       errors->tensors[LC_GOLDEN]->name);
    const double slack = OWN_NOISE_UNITS * LC_FLOAT32_NOISE +
                         GROWTH_IN_A_STEP * walk->input_noise.typical +
                         UNSTEADY_SHARE * walk->last.typical;
    const double built_in = errors->floor.typical,
                 measured = OVER_MEASURED_FLOOR * noise.level.typical + slack;
    /* Later rows attend to one that chose other experts, and the floor's run had other such rows.
     */
    const double spread =
        fmin(walk->tower.carried.worst / sqrt((double)errors->count), LARGEST_MEASURED_NOISE);
    /* A few neighbouring rows err together, so one run says little of their noise. */
    const bool are_few_off = errors->steady_typical <= measured && errors->level.typical > measured;
    errors->floor.typical = fmax(measured, walk->has_seen_near_ties ? fmax(built_in, spread)
                                           : are_few_off            ? built_in
                                                                    : 0);
    errors->floor.worst = fmax(
        fmax(WORST_OVER_MEASURED * noise.level.worst, WORST_OVER_TYPICAL * errors->floor.typical),
        errors->count >= MANY_ROWS ? errors->floor.worst : 0);
    return status;
}

static void raise_level(lc_error_level *level, lc_error_level other) {
    level->typical = fmax(level->typical, other.typical);
    level->worst = fmax(level->worst, other.worst);
}

/* A tower inherits the error of the step before it, which is what it was given. */
static void enter_tower(lc_walk *walk, bool has_own_rows) {
    lc_tower *tower = &walk->tower;
    if (tower->has_own_rows == has_own_rows && walk->measured_steps)
        return;
    if (tower->has_own_rows != has_own_rows) {
        const lc_tower left = *tower;
        *tower = walk->other_tower;
        walk->other_tower = left;
    }
    lc_error_level given = walk->last;
    raise_level(&given, walk->input_noise);
    tower->has_own_rows = has_own_rows;
    tower->entry = fmax(tower->entry, given.typical);
    raise_level(&tower->carried, given);
    raise_level(&tower->noise, given);
}

lc_status lc_measure_step(lc_walk *walk, lc_row_errors *errors, const lc_row_errors *noise,
                          lc_error *error) {
    LC_TRY(lc_measure_row_errors(walk, errors, error));
    enter_tower(walk, errors->has_own_rows);
    set_built_in_floor(walk, errors);
    walk->measured_steps++;
    walk->unmeasured_floors += walk->floor && !noise;
    if (noise)
        LC_TRY(set_measured_floor(walk, *noise, errors, error));
    lc_note_near_ties(walk, errors);
    if (noise && lc_may_be_near_ties(walk, errors))
        errors->floor.worst = errors->level.worst;
    return LC_OK;
}

lc_step lc_step_of(const lc_row_errors *errors) {
    return (lc_step){NULL,
                     errors->precision,
                     errors->level.typical,
                     errors->floor.typical,
                     errors->level.worst,
                     errors->floor.worst};
}

void lc_add_step(lc_walk *walk, const char *name, lc_step step) {
    lc_diagnosis *result = walk->result;
    lc_step *steps = lc_grow(result->steps, result->step_count, sizeof *steps);
    result->steps = steps ? steps : result->steps;
    step.name = steps ? strdup(name) : NULL;
    result->is_out_of_memory |= !step.name;
    if (step.name)
        steps[result->step_count++] = step;
}

void lc_suggest_noise(const lc_walk *walk, const lc_row_errors *errors) {
    static const lc_dtype types[] = {LC_DTYPE_F16, LC_DTYPE_BF16};
    if (lc_may_be_near_ties(walk, errors))
        lc_add_message(&walk->result->candidates,
                       "no fault: a few rows chose other experts at a near tie, which "
                       "--noise-floor allows for");
    if (errors->precision != LC_DTYPE_F32 || lc_stated_precision(walk) || walk->floor)
        return;
    for (size_t i = 0; i < LC_COUNT_OF(types); i++) {
        lc_row_errors coarse = *errors;
        lc_walk before = *walk;
        before.measured_steps--;
        coarse.precision = types[i];
        set_built_in_floor(&before, &coarse);
        if (lc_is_within_floor(&coarse) && errors->level.typical > 0.1 * lc_unit_noise(types[i])) {
            lc_add_message(
                &walk->result->candidates,
                "no fault: the error has the size of %s's noise. If the port computes in that, say "
                "--precision %s",
                types[i] == LC_DTYPE_F16 ? "bfloat16's or float16" : "bfloat16",
                types[i] == LC_DTYPE_F16 ? "bfloat16 or float16" : "bfloat16");
            return;
        }
    }
}

static double leap_of(const lc_walk *walk, const lc_row_errors *errors) {
    return errors->level.typical /
           (walk->tower.carried.typical + fmax(walk->unit, lc_unit_noise(errors->precision)));
}

bool lc_has_leapt(const lc_walk *walk, const lc_row_errors *errors) {
    return !(leap_of(walk, errors) <= LEAST_LEAP);
}

void lc_blame_the_jump(const lc_walk *walk, const lc_row_errors *errors) {
    lc_diagnosis *result = walk->result;
    /* A small leap is blamed only for an error that has crept up since. */
    const bool is_clear = walk->jump.ratio > JUMP || (!lc_has_leapt(walk, errors) &&
                                                      errors->level.worst <= errors->floor.worst);
    if (!walk->jump.name || !is_clear || walk->floor || result->cause_count ||
        !(walk->jump.to > LEAST_SHARE_OF_A_JUMP * errors->level.typical))
        return;
    char *later = result->stage;
    result->stage = NULL;
    lc_blame_stage(
        result, walk->jump.name,
        "the typical row's error jumps here from %.2g to %.2g, and has grown to %.2g at '%s', "
        "which noise does not explain",
        walk->jump.from, walk->jump.to, errors->level.typical, later ? later : "");
    free(later);
}

/* A dump may hold only some steps, so the layer's number counts too where the name has one. */
static double depth_of(const lc_tower *tower, const char *name) {
    const double layer = (double)strtol(name + strcspn(name, "0123456789"), NULL, 10);
    return fmax(tower->step_count, STEPS_IN_A_LAYER * (fmin(layer, MOST_LAYERS) + 1));
}

void lc_carry_error(lc_walk *walk, const lc_row_errors *errors) {
    lc_tower *tower = &walk->tower;
    const char *name = errors->tensors[LC_GOLDEN]->name;
    const double leap = leap_of(walk, errors);
    /* The first steps may lie behind layers that were not dumped. */
    if (walk->measured_steps <= UNSURE_STEPS) {
        tower->entry =
            fmax(tower->entry, fmin(errors->level.typical,
                                    UNSEEN_NOISE_UNITS * lc_unit_noise(errors->precision)));
    } else if (walk->jump.ratio <= JUMP && leap > fmax(walk->jump.ratio, LEAST_LEAP)) {
        walk->jump.name = name;
        walk->jump.from = tower->carried.typical;
        walk->jump.to = errors->level.typical;
        walk->jump.ratio = leap;
    }
    tower->step_count++;
    walk->unit = fmax(walk->unit, lc_unit_noise(errors->precision));
    const double most = hypot(tower->entry, sqrt(depth_of(tower, name)) * walk->unit);
    const double most_worst = most * (tower->has_own_rows ? WORST_PATCH_NOISE : WORST_TOKEN_NOISE);
    walk->last =
        (lc_error_level){fmin(errors->level.typical, most), fmin(errors->level.worst, most_worst)};
    walk->has_passed_experts |= !tower->has_own_rows && lc_may_hold_a_router(name);
    raise_level(&tower->noise, walk->last);
    raise_level(&tower->carried, errors->level);
}
