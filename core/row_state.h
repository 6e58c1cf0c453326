/* What one pass over a golden row `a` and a port row `b` has seen so far. C and CUDA share this
 * header: the same merge joins tiles, warps, blocks and the parts of a split row.
 * docs/internals/numerics.md derives the formulas.
 *
 * With w = exp(a - peak), d = (b - a) - centre and g(x) = exp(x) - 1 - x, the KL follows from
 * the sums of w, w*d and w*g(d). No term is of first order in d, so nothing large cancels.
 *
 * A column that is suppressed on both sides is a *gap*: it counts as -inf where it is one, and
 * touches no other field. */
#ifndef LC_CORE_ROW_STATE_H
#define LC_CORE_ROW_STATE_H

#include "core/element.h"

/* Frameworks suppress a token with -1e4, -65504, -1e9 or -inf, and casts turn one into another. */
#define LC_SUPPRESSED (-9000.0F)

/* Stands in for a golden 0 under a relative difference. */
#define LC_RELATIVE_FLOOR 1e-8F

/* The float32 pass may raise a - peak to this, which keeps w a normal number. */
#define LC_LOWEST_EXPONENT (-87.0F)

/* A row whose d leaves this range is redone in double, so the float32 pass may compute anything
 * for it. Above it, a column whose w was lost could matter; below, exp() could overflow. */
#define LC_HIGHEST_OFFSET 25.0
#define LC_LOWEST_OFFSET (-60.0)

/* The largest value and the first column that has it. */
typedef struct lc_extreme {
    float value;
    int32_t column;
} lc_extreme;

typedef struct lc_row_state {
    double centre; /* a typical b - a: at a column where a is `peak`, or the mean under w */
    double weight; /* sum of w; 0 until a column has been added */
    double drift;  /* sum of w * d */
    double excess; /* sum of w * g(d) */
    /* What `excess` would be if moving the centre had never cancelled anything. Its rounding
     * error is proportional to this. Add to it whatever is added to `excess`. */
    double gross_excess;
    float peak;

    /* Set when the golden alone is suppressed in some column. NaN and infinities need no flag
     * as long as they reach `drift` or the range of b - a. */
    uint32_t irregular;
    float min_delta, max_delta; /* of b - a, rounded to float32 */

    lc_extreme golden_top, port_top;
    lc_extreme abs_diff; /* |b - a| in float32 */
    lc_extreme rel_diff; /* lc_relative_difference() */

    float golden_next, port_next;    /* the logits at the next token; else -inf */
    uint32_t golden_bits, port_bits; /* all float32 patterns or-ed, to reveal a narrower type */
    int32_t golden_minus_inf, port_minus_inf;
    int32_t not_close; /* columns that fail lc_is_close(), when the job asks */
    int32_t unused;    /* in place of padding, so that every byte of a state is written */
} lc_row_state;

LC_SHARED lc_row_state lc_empty_row_state(void) {
    const lc_extreme none = {-INFINITY, INT32_MAX};
    lc_row_state state;
    state.centre = state.weight = state.drift = state.excess = state.gross_excess = 0;
    state.peak = state.max_delta = state.golden_next = state.port_next = -INFINITY;
    state.min_delta = INFINITY;
    state.golden_top = state.port_top = state.abs_diff = state.rel_diff = none;
    state.irregular = state.golden_bits = state.port_bits = 0;
    state.golden_minus_inf = state.port_minus_inf = state.not_close = state.unused = 0;
    return state;
}

LC_SHARED float lc_relative_difference(float abs_diff, float golden) {
    return abs_diff / (golden == 0 ? LC_RELATIVE_FLOOR : fabsf(golden));
}

/* NumPy's allclose on float32: the product is rounded before the sum. */
LC_SHARED bool lc_is_close(float abs_diff, float golden, float atol, float rtol) {
#ifdef __CUDA_ARCH__
    return abs_diff <= __fadd_rn(atol, __fmul_rn(rtol, fabsf(golden)));
#else
    return abs_diff <= atol + rtol * fabsf(golden);
#endif
}

LC_SHARED lc_extreme lc_larger_extreme(lc_extreme a, lc_extreme b) {
    return b.value > a.value || (b.value == a.value && b.column < a.column) ? b : a;
}

/* g(x) = exp(x) - 1 - x, given exp(x) - 1. Near 0 the subtraction would cancel. */
LC_SHARED double lc_exp_excess(double x, double expm1_x) {
    if (fabs(x) < 0x1p-10)
        return x * x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120))));
    return expm1_x - x;
}

/* Restates the sums for a peak that is no lower, and for its centre. */
LC_SHARED void lc_move_row_state(lc_row_state *state, float peak, double centre) {
    if (state->weight != 0 && (peak != state->peak || centre != state->centre)) {
        const double scale = exp((double)state->peak - (double)peak);
        const double shift = state->centre - centre;
        const double growth = exp(shift);
        const double growth_minus_1 = expm1(shift);
        const double shift_excess = lc_exp_excess(shift, growth_minus_1) * state->weight;
        state->excess =
            scale * (growth * state->excess + growth_minus_1 * state->drift + shift_excess);
        state->gross_excess = scale * (growth * state->gross_excess + shift_excess);
        state->drift = scale * (state->drift + shift * state->weight);
        state->weight *= scale;
    }
    state->peak = peak;
    state->centre = centre;
}

/* Associative only up to rounding: callers merge in a fixed order to get the same bits. */
LC_SHARED lc_row_state lc_merge_row_states(lc_row_state a, lc_row_state b) {
    if (b.peak > a.peak)
        lc_move_row_state(&a, b.peak, b.centre);
    else
        lc_move_row_state(&b, a.peak, a.centre);
    a.weight += b.weight;
    a.drift += b.drift;
    a.excess += b.excess;
    a.gross_excess += b.gross_excess;
    a.irregular |= b.irregular;
    a.min_delta = fminf(a.min_delta, b.min_delta);
    a.max_delta = fmaxf(a.max_delta, b.max_delta);
    a.golden_top = lc_larger_extreme(a.golden_top, b.golden_top);
    a.port_top = lc_larger_extreme(a.port_top, b.port_top);
    a.abs_diff = lc_larger_extreme(a.abs_diff, b.abs_diff);
    a.rel_diff = lc_larger_extreme(a.rel_diff, b.rel_diff);
    a.golden_next = fmaxf(a.golden_next, b.golden_next);
    a.port_next = fmaxf(a.port_next, b.port_next);
    a.golden_bits |= b.golden_bits;
    a.port_bits |= b.port_bits;
    a.golden_minus_inf += b.golden_minus_inf;
    a.port_minus_inf += b.port_minus_inf;
    a.not_close += b.not_close;
    return a;
}

/* A pass may add at most this many terms in float32 before it carries the sum into a double. */
#define LC_MAX_FLOAT_TERMS 64

/* Such sums are good to about 2e-6, so this much cancellation stays inside the 1e-4 contract. */
#define LC_MAX_CANCELLATION 16.0

/* Gives the KL of a whole row, or false for a *hard row*: one that the float32 pass cannot vouch
 * for, whose state must be discarded. Every test is written so that NaN fails it. */
LC_SHARED bool lc_row_state_kl(const lc_row_state *state, double *kl) {
    /* The slack covers the rounding of b - a in the recorded range. */
    const double slack = 0x1p-23 * fabs(state->centre);
    const bool is_tame = !state->irregular && state->weight >= 0.5 &&
                         state->port_top.value > LC_SUPPRESSED &&
                         state->max_delta - state->centre + slack <= LC_HIGHEST_OFFSET &&
                         state->min_delta - state->centre - slack >= LC_LOWEST_OFFSET;
    if (!is_tame)
        return false;
    const double mean = state->drift / state->weight;
    const double scale = exp(-mean) / state->weight;
    const double growth_minus_1 = expm1(-mean);
    const double expm1_kl =
        scale * state->excess + mean * growth_minus_1 + lc_exp_excess(-mean, growth_minus_1);
    *kl = log1p(expm1_kl);
    /* An error in the sums reaches the KL divided by exp(KL); an error in the mean, directly. */
    const double cancelled = scale * state->gross_excess / (1 + expm1_kl);
    return *kl >= 0 && *kl < INFINITY && cancelled <= LC_MAX_CANCELLATION * *kl;
}

#endif
