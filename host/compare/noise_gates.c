#include "host/compare/noise_gates.h"

#include "host/compare/summary.h"

/* The KL goes with the error's square, so these allow errors of 1.7 and 3.2 times the noise. */
#define MEAN_OVER_NOISE 3
#define MAX_OVER_NOISE 10

/* Two float32 runs may be equal, and a third still differ by this much. */
#define LOWEST_GATE 1e-9

/* Beyond this a run is wrong, not noisy, and its gates would pass anything. */
#define MAX_NOISE_MEAN 0.1

/* The same for one row. A healthy 16-bit run can reach a quarter of it at an image's markers. */
#define MAX_NOISE_IN_A_ROW 1.0

/* A row is set apart when it is over both of these: a KL, and a multiple of the median row's. */
#define ODD_ROW_KL 0.01
#define ODD_ROW_OVER_MEDIAN 100

/* With experts the worst rows are left out on both sides, but later rows attend to them, so what
 * is left varies more from run to run. */
#define WIDER_WITH_EXPERTS 1.7

/* Other experts make a row another plausible one, not nonsense. */
#define MAX_TIE_KL 10.0

/* A floor below this is a float32 run, which hardly ever meets a tie. */
#define LEAST_KL_FOR_TIES 1e-8

static double tightened(double given, double derived) {
    derived = fmax(derived, LOWEST_GATE);
    return lc_is_set(given) ? fmin(given, derived) : derived;
}

void lc_plan_noise_run(const lc_compare_options *options, lc_compare_options *own,
                       lc_gates *gates) {
    *own = *options;
    own->port_lm_head = NULL;
    own->atol = own->rtol = LC_UNSET;
    own->accept_lower_bound = false;
    own->top_k = 0;
    *gates = (lc_gates){MAX_NOISE_IN_A_ROW, MAX_NOISE_MEAN, .atol = LC_UNSET, .rtol = LC_UNSET};
}

void lc_plan_noise_case(bool has_experts, lc_case *noise) {
    noise->gates.max_tie_kl = has_experts ? MAX_TIE_KL : 0;
}

lc_status lc_check_noise(const lc_comparison *noise, lc_error *error) {
    for (const lc_case *each = noise->cases; each < noise->cases + noise->case_count; each++)
        if (!each->passed)
            return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s is no noise floor for this golden: %s",
                           noise->labels[LC_PORT],
                           each->failures.count ? each->failures.items[0]
                                                : "it lacks whole logits");
    return LC_OK;
}

/* Which marker is the noisy one changes from run to run, and a prompt has few of them. The
 * picture's own rows are more samples of the same noise. */
static void widen_markers(const lc_case *noise, double given_max, lc_case *result) {
    double max = 0;
    for (const lc_row *row = noise->rows; row < noise->rows + noise->row_count; row++)
        if (row->measure && (row->is_marker || row->masked))
            max = fmax(max, row->measure->kl);
    const double gate = fmax(tightened(given_max, fmin(MAX_OVER_NOISE * max, MAX_NOISE_IN_A_ROW)),
                             result->gates.max_kl);
    for (lc_row *row = result->rows; row < result->rows + result->row_count; row++)
        if (row->is_marker)
            row->own_gate = result->gates.max_marker_kl = gate;
}

lc_status lc_follow_noise(const lc_case *noise, lc_case *result, lc_error *error) {
    lc_kl_spread spread;
    LC_TRY(lc_spread_of_kl(noise, LC_COMPARED_ROWS, &spread, error));
    lc_gates *gates = &result->gates;
    const double given_max = gates->is_default ? LC_UNSET : gates->max_kl;
    const bool has_ties = noise->gates.max_tie_kl && spread.p50 > LEAST_KL_FOR_TIES;
    const double odd = fmax(ODD_ROW_KL, ODD_ROW_OVER_MEDIAN * spread.p50);
    double max = 0, sum = 0, count = 0;
    for (int64_t i = 0; i < noise->row_count && i < result->row_count; i++) {
        const lc_row *row = &noise->rows[i];
        if (!lc_row_is_compared(row) || (has_ties && row->own_gate))
            continue;
        const double kl = row->measure->kl;
        if (kl > odd) {
            result->rows[i].own_gate =
                tightened(given_max, fmin(MAX_OVER_NOISE * kl, MAX_NOISE_IN_A_ROW));
        } else {
            max = fmax(max, kl);
            sum += kl;
            count++;
        }
    }
    const double wider = has_ties ? WIDER_WITH_EXPERTS : 1;
    gates->given_mean_kl = fmax(gates->max_mean_kl, 0);
    gates->max_kl = tightened(given_max, wider * MAX_OVER_NOISE * max);
    gates->max_mean_kl =
        tightened(gates->max_mean_kl, wider * MEAN_OVER_NOISE * sum / fmax(count, 1));
    gates->max_tie_kl = has_ties ? tightened(given_max, MAX_TIE_KL) : 0;
    /* A few rows of a picture carry most of its noise, so its mean varies as a maximum does. */
    gates->max_masked_mean_kl =
        isnan(noise->masked_mean_kl)
            ? INFINITY
            : fmax(MAX_OVER_NOISE * noise->masked_mean_kl, gates->max_mean_kl);
    widen_markers(noise, given_max, result);
    gates->is_default = false;
    gates->follow_noise_floor = true;
    return LC_OK;
}
