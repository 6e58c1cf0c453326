#include "host/compare/parts.h"

#include "host/compare/flatness.h"

/* log(exp(a) + exp(b)) */
static double log_add(double a, double b) {
    if (a == -INFINITY || b == -INFINITY)
        return a == -INFINITY ? b : a;
    return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

double lc_mass_divergence(double log_p, double log_q) {
    const double p = exp(log_p), ratio = log_q - log_p;
    if (p == 0 || ratio > 1)
        return exp(log_q) - (p == 0 ? 0 : p * (1 + ratio));
    return p * lc_exp_excess(ratio, expm1(ratio));
}

static double share_of_kl(const lc_row_measure *part, const double log_sums[LC_ROLE_COUNT]) {
    const double log_p = part->sides[LC_GOLDEN].log_sum - log_sums[LC_GOLDEN];
    const double log_q = part->sides[LC_PORT].log_sum - log_sums[LC_PORT];
    return exp(log_p) * part->kl + lc_mass_divergence(log_p, log_q);
}

static void add_side(lc_side_measure *whole, const lc_side_measure *part, double log_sum,
                     int32_t first_column) {
    const lc_side_measure *holder = isnan(part->next_logprob) ? whole : part;
    if (holder->log_sum != -INFINITY)
        whole->next_logprob = holder->next_logprob + (holder->log_sum - log_sum);
    else
        whole->next_logprob = holder->next_logprob;
    whole->log_sum = log_sum;
    if (part->top_logit > whole->top_logit) {
        whole->top_logit = part->top_logit;
        whole->top = first_column + part->top;
    }
    if (whole->fault == LC_FAULT_NONE) {
        whole->fault = part->fault;
        whole->fault_column = first_column + part->fault_column;
    }
    whole->non_finite += part->non_finite;
    whole->bits |= part->bits;
}

void lc_add_row_part(lc_row_measure *whole, const lc_row_measure *part, int64_t first_column) {
    if (first_column == 0) {
        *whole = *part;
        return;
    }
    double log_sums[LC_ROLE_COUNT];
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        log_sums[role] = log_add(whole->sides[role].log_sum, part->sides[role].log_sum);
    whole->kl = log_sums[LC_GOLDEN] == -INFINITY
                    ? 0
                    : share_of_kl(whole, log_sums) + share_of_kl(part, log_sums);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        add_side(&whole->sides[role], &part->sides[role], log_sums[role], (int32_t)first_column);
    lc_keep_larger(&whole->abs_diff, part->abs_diff.value, first_column + part->abs_diff.column);
    lc_keep_larger(&whole->rel_diff, part->rel_diff.value, first_column + part->rel_diff.column);
    if (whole->lost_column < 0 && part->lost_column >= 0)
        whole->lost_column = (int32_t)first_column + part->lost_column;
    lc_add_flatness(&whole->flatness, &part->flatness);
    whole->not_close += part->not_close;
    whole->redone |= part->redone;
}

void lc_finish_row_parts(lc_row_measure *whole) {
    if (whole->lost_column >= 0)
        whole->kl = INFINITY;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_side_measure *side = &whole->sides[role];
        if (side->fault == LC_FAULT_NONE && !(side->top_logit > LC_SUPPRESSED))
            side->fault = LC_FAULT_ALL_SUPPRESSED;
        if (side->fault != LC_FAULT_NONE)
            whole->kl = side->log_sum = side->next_logprob = NAN;
    }
}
