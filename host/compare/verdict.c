#include "host/compare/verdict.h"

#include <inttypes.h>
#include <stdio.h>

static void judge_faults(lc_case *result, int role) {
    const lc_side_measure *first = NULL;
    int64_t first_row = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < result->row_count; i++) {
        const lc_row_measure *measure = result->rows[i].measure;
        if (measure && measure->sides[role].fault != LC_FAULT_NONE && count++ == 0) {
            first = &measure->sides[role];
            first_row = i;
        }
    }
    if (!first)
        return;
    const char *plural = count == 1 ? "" : "s";
    if (first->fault == LC_FAULT_ALL_SUPPRESSED)
        lc_add_message(&result->failures,
                       "the %s suppresses every token in row %" PRId64 " (%" PRId64 " bad row%s)",
                       lc_role_name(role), first_row, count, plural);
    else
        lc_add_message(&result->failures,
                       "the %s has %s at row %" PRId64 ", column %d (%" PRId64 " bad row%s)",
                       lc_role_name(role), first->fault == LC_FAULT_NAN ? "NaN" : "+inf", first_row,
                       first->fault_column, count, plural);
}

static void judge_lost_columns(lc_case *result, lc_messages *warnings) {
    bool has_warned = false;
    for (int64_t i = 0; i < result->row_count; i++) {
        const lc_row *row = &result->rows[i];
        if (!row->measure || row->measure->lost_column < 0 || isnan(row->measure->kl))
            continue;
        /* Masking and clipping are the user's ways to excuse it. */
        const bool fails = !row->masked && isinf(row->measure->kl);
        if (fails || !has_warned)
            lc_add_message(fails ? &result->failures : warnings,
                           "the port has -inf at row %" PRId64
                           ", column %d, where the golden allows the token",
                           i, row->measure->lost_column);
        if (fails)
            return;
        has_warned = true;
    }
}

/* Rows with a gate of their own are left out, so that they neither fail the mean nor hide in it. */
static double mean_of_usual_rows(const lc_case *result) {
    double sum = 0, count = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        if (lc_row_is_compared(row) && !row->own_gate) {
            sum += row->measure->kl;
            count++;
        }
    }
    return sum / fmax(count, 1);
}

/* A picture's rows are as quiet as text in a healthy port. Where they are not known to be, a marker
 * that is off is more likely the trace of a fault than noise. */
static void widen_default_gate(lc_case *result) {
    if (!result->gates.is_default || !(result->masked_mean_kl < result->gates.max_kl))
        return;
    for (lc_row *row = result->rows; row < result->rows + result->row_count; row++)
        if (row->is_marker)
            row->own_gate = result->gates.max_marker_kl = LC_DEFAULT_MAX_MARKER_KL;
}

static void judge_rows(const lc_gates *gates, lc_case *result) {
    const lc_row *worst = NULL;
    int64_t over = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        if (!lc_row_is_over_gate(gates, row))
            continue;
        over++;
        worst = !worst || lc_is_worse(row->measure->kl, worst->measure->kl) ? row : worst;
    }
    if (!worst)
        return;
    char own[64] = "";
    if (worst->own_gate > gates->max_kl)
        snprintf(own, sizeof own, ", %swhose own gate is %.3g",
                 worst->is_marker ? "an image's marker, " : "", worst->own_gate);
    lc_add_message(&result->failures,
                   "%s is not below %g in %" PRId64 " of %" PRId64
                   " rows; the largest is %.3g at row %td%s",
                   result->is_lower_bound ? "the lower bound on the KL" : "KL", gates->max_kl, over,
                   result->compared_rows, worst->measure->kl, worst - result->rows, own);
}

static bool judge_mean(double mean, double gate, lc_case *result) {
    const bool fails = lc_is_set(gate) && result->compared_rows && !(mean < gate);
    if (fails)
        lc_add_message(&result->failures, "the mean %s %.3g is not below %g",
                       result->is_lower_bound ? "lower bound on the KL" : "KL", mean, gate);
    return !fails;
}

static void judge_kl(const lc_gates *gates, lc_case *result) {
    judge_rows(gates, result);
    if (judge_mean(mean_of_usual_rows(result), gates->max_mean_kl, result) && gates->given_mean_kl)
        judge_mean(result->mean_kl, gates->given_mean_kl, result);
    if (gates->follow_noise_floor && result->masked_mean_kl >= gates->max_masked_mean_kl)
        lc_add_message(&result->failures, "the masked rows' mean KL %.3g is not below %g",
                       result->masked_mean_kl, gates->max_masked_mean_kl);
}

static void judge_closeness(const lc_gates *gates, lc_case *result) {
    if (result->not_close == 0)
        return;
    const lc_row *first = result->rows;
    while (!first->measure || first->measure->not_close == 0)
        first++;
    lc_add_message(&result->failures,
                   "%" PRId64 " logits differ by more than atol %g + rtol %g, first in row %td",
                   result->not_close, gates->atol, gates->rtol, first - result->rows);
}

static void judge_cut(lc_case *result, int role, lc_messages *warnings) {
    const lc_peak *cut = &result->sides[role].cut_mass;
    if (result->sides[role].vocab == result->vocab || cut->row < 0)
        return;
    lc_add_message(
        warnings,
        "the %s's vocabulary was cut from %" PRId64 " to %" PRId64
        ", which drops up to %.3g of its probability mass in a gated row (%" PRId64 ")%s",
        lc_role_name(role), result->sides[role].vocab, result->vocab, cut->value, cut->row,
        role == LC_PORT && cut->value > 0.01
            ? "; the port will sample those ids unless it cuts them too"
            : "");
    if (role == LC_GOLDEN && !(cut->value <= LC_MAX_CUT_MASS))
        lc_add_message(&result->failures,
                       "the port's vocabulary lacks %.3g of the golden's probability mass in row "
                       "%" PRId64 "; the limit is %g",
                       cut->value, cut->row, LC_MAX_CUT_MASS);
    if (role == LC_PORT && !(cut->value <= LC_MAX_PADDING_MASS))
        lc_add_message(
            &result->failures,
            "the port's %" PRId64 " extra columns hold %.3g of its probability mass in row %" PRId64
            "; the limit is %g",
            result->sides[role].vocab - result->vocab, cut->value, cut->row, LC_MAX_PADDING_MASS);
}

static void judge_coverage(const lc_gates *gates, lc_case *result) {
    const bool gates_kl = lc_is_set(gates->max_kl) || lc_is_set(gates->max_mean_kl);
    if (gates_kl ? result->compared_rows == 0 : result->max_abs_diff.row < 0)
        lc_add_message(&result->failures,
                       "nothing to compare: of %" PRId64 " rows, %" PRId64 " are masked, %" PRId64
                       " are padding and the rest are skipped",
                       result->row_count, result->masked_rows, result->padding_rows);
    else if (result->vocab == 1 && !lc_is_set(gates->atol))
        lc_add_message(&result->failures,
                       "nothing to compare: the KL over a vocabulary of 1 is always 0");
    result->is_empty = result->failures.count > 0;
}

void lc_judge_case(const lc_gates *gates, lc_case *result, lc_messages *warnings) {
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        judge_faults(result, role);
    judge_lost_columns(result, warnings);
    widen_default_gate(result);
    judge_kl(gates, result);
    judge_closeness(gates, result);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        judge_cut(result, role, warnings);
    if (result->failures.count == 0)
        judge_coverage(gates, result);
    result->passed = result->failures.count == 0 && !result->failures.failed;
}
