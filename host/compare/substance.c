#include "host/compare/substance.h"

#include "host/case/suspicions.h"
#include "host/compare/flatness.h"

#include <inttypes.h>

/* The KL goes with the error's square, so this allows errors of almost half the logits' spread. */
#define SHARE_OF_ZEROS_KL 0.2

/* Below this the golden is as flat as rounding can tell. */
#define FLAT_KL 1e-12

#define LEAST_COVERED_MASS 0.01

static double tightest_gate(const lc_gates *gates) {
    return fmin(lc_is_set(gates->max_kl) ? gates->max_kl : INFINITY,
                lc_is_set(gates->max_mean_kl) ? gates->max_mean_kl : INFINITY);
}

/* Neither a pass nor proof of a fault. */
static void leave_open(lc_case *result) {
    result->passed = false;
    result->is_empty = true;
}

/* The means of the port's KL and of that of zeros, over some of the compared rows. Without
 * `golden`, those are the rows that the shards looked at. Both are NaN if there are none. */
static lc_status sample_kl(const lc_rows *golden, const lc_case *result, double *own, double *zeros,
                           lc_error *error) {
    const int64_t step = lc_divide_up(result->compared_rows, LC_FLATNESS_ROWS);
    double count = 0;
    for (int64_t i = 0, seen = 0; i < result->row_count; i++) {
        const lc_row *row = &result->rows[i];
        if (!lc_row_is_compared(row))
            continue;
        lc_flatness flatness =
            row->measure->is_lower_bound ? (lc_flatness){0} : row->measure->flatness;
        if (golden && seen++ % step == 0)
            LC_TRY(lc_read_flatness(golden, i, result->vocab, &flatness, error));
        if (!flatness.allowed)
            continue;
        *own += row->measure->kl;
        *zeros += lc_kl_of_zeros(&flatness);
        count++;
    }
    *own /= count;
    *zeros /= count;
    return LC_OK;
}

/* Flat logits, and probabilities taken for logits, stay under a usual gate whatever the port does.
 * A trained model's top token settles the matter, and then nothing is read again. */
static lc_status judge_against_zeros(const lc_rows *golden, lc_case *result, lc_messages *doubts,
                                     lc_error *error) {
    double least = 0, own = 0, zeros = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        if (!lc_row_is_compared(row))
            continue;
        const lc_flatness top =
            lc_flatness_from_top(&row->measure->sides[LC_GOLDEN], result->vocab);
        least += lc_kl_of_zeros(&top) / (double)result->compared_rows;
    }
    /* Whoever gives a gate above the default one has chosen to allow that much. */
    if (tightest_gate(&result->gates) > LC_DEFAULT_MAX_KL ||
        (least > FLAT_KL && result->mean_kl < SHARE_OF_ZEROS_KL * least))
        return LC_OK;
    LC_TRY(sample_kl(golden, result, &own, &zeros, error));
    if (own > FLAT_KL && own > SHARE_OF_ZEROS_KL * zeros) {
        result->passed = false;
        lc_add_message(
            &result->failures,
            "the port is not much closer to the golden than zeros would be: its mean KL is "
            "%.2g, and theirs %.2g. The golden is too flat for the gate; are these logits?",
            own, fmax(zeros, 0));
    } else if (zeros < FLAT_KL) {
        lc_add_message(doubts,
                       "the golden gives every token the same logit, so the pass shows little");
    } else if (isnan(zeros)) {
        lc_add_message(doubts, "the golden may be too flat for the gate, which the shards could "
                               "not test in any compared row");
    }
    return LC_OK;
}

/* A fault in the picture's rows is caught only by the text that follows and attends to them. */
static void judge_last_masked_rows(lc_case *result) {
    double sum = 0;
    int64_t count = 0;
    for (int64_t i = result->row_count - 1; i >= 0 && !lc_row_is_compared(&result->rows[i]); i--) {
        sum += result->rows[i].measure ? result->rows[i].measure->kl : 0;
        count += result->rows[i].measure != NULL;
    }
    if (!count || sum / (double)count < fmax(tightest_gate(&result->gates), LC_DEFAULT_MAX_KL))
        return;
    lc_add_message(
        &result->failures,
        "the last %" PRId64 " rows are masked and have a mean KL of %.2g, and no gated row "
        "follows that could show them to be harmless; end the prompt with text, or use --no-mask",
        count, sum / (double)count);
    leave_open(result);
}

/* The softmax of a list of each token's log-probability hides any shift, and the unlikely tokens.
 * Its numbers are all negative and, unlike a row of log-probabilities, their powers do not sum
 * to 1. */
static void judge_lone_row(lc_case *result, lc_messages *doubts) {
    const lc_side_measure *sides = result->rows->measure->sides;
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        if (sides[role].top_logit > 0 || fabs(sides[role].log_sum) < 0.01)
            return;
    const bool differs = result->max_abs_diff.value > 1;
    lc_add_message(
        differs ? &result->failures : doubts,
        "the one row is all negative, like a list of each token's log-probability, and differs "
        "by up to %.2g, which a KL may hide. Gate such a list with --atol, or name the row "
        "`logits`",
        result->max_abs_diff.value);
    if (differs)
        leave_open(result);
}

static void doubt_masked_rows(const lc_case *result, lc_messages *doubts) {
    const double gate =
        lc_is_set(result->gates.max_kl) ? result->gates.max_kl : result->gates.max_mean_kl;
    if (result->masked_mean_kl >= gate && !result->gates.follow_noise_floor)
        lc_add_message(
            doubts,
            "the masked rows have a mean KL of %.2g, which is over the gate; --noise-floor would "
            "tell whether that is noise",
            result->masked_mean_kl);
}

/* A port that was saved into a copy of the golden still holds the golden's logits. */
static void doubt_copy(const lc_sequence *port, const lc_case *result, lc_messages *doubts) {
    const lc_record *record = port->record;
    for (size_t i = 0; port->tensor && !port->dump->selected && result->max_abs_diff.value == 0 &&
                       i < record->tensor_count;
         i++) {
        const lc_tensor *other = &record->tensors[i];
        if (other != port->tensor && strcasestr(other->name, port->tensor->name) &&
            lc_shapes_equal(&other->shape, &port->tensor->shape)) {
            lc_add_message(doubts,
                           "the port's '%s' equals the golden's exactly, and it also holds '%s'; "
                           "FILE:NAME picks that",
                           port->tensor->name, other->name);
            return;
        }
    }
}

/* Without tokens nothing says which row of the port a lone golden row stands for. */
static void excuse_misplaced_row(const lc_sequence *golden, const lc_sequence *port,
                                 lc_case *result) {
    if (result->row_count != 1 || golden->tokens || golden->first_row || port->logits.count < 2 ||
        !(result->max_kl.value >= tightest_gate(&result->gates)))
        return;
    lc_messages_free(&result->failures);
    lc_add_message(&result->failures,
                   "its one row differs from the first of the port's %" PRId64
                   "; if it is a prompt's last row, give its --tokens",
                   port->logits.count);
    leave_open(result);
}

lc_status lc_judge_substance(const lc_sequence *golden, const lc_sequence *port, bool can_read,
                             lc_case *result, lc_messages *doubts, lc_error *error) {
    lc_warn_of_layout(golden, port, doubts);
    if (!result->passed) {
        excuse_misplaced_row(golden, port, result);
        return LC_OK;
    }
    doubt_copy(port, result, doubts);
    if (lc_is_set(result->gates.atol)) /* It has judged every number, masked or not. */
        return LC_OK;
    if (result->is_lower_bound && result->mean_covered_mass < LEAST_COVERED_MASS) {
        lc_add_message(
            &result->failures,
            "the port's listed tokens hold only %.2g of the golden's probability, which shows "
            "nothing; ask for more of the likeliest ones",
            result->mean_covered_mass);
        leave_open(result);
    }
    if (result->passed)
        judge_last_masked_rows(result);
    if (result->passed && result->row_count == 1 && golden->tensor &&
        golden->content == LC_UNNAMED_ROWS)
        judge_lone_row(result, doubts);
    if (result->passed)
        doubt_masked_rows(result, doubts);
    return result->passed
               ? judge_against_zeros(can_read ? &golden->logits : NULL, result, doubts, error)
               : LC_OK;
}
