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

static double tightened(double given, double derived) {
    derived = fmax(derived, LOWEST_GATE);
    return lc_is_set(given) ? fmin(given, derived) : derived;
}

void lc_plan_noise_run(const lc_compare_options *options, lc_compare_options *own,
                       lc_gates *gates) {
    *own = *options;
    own->tokenizer = NULL;
    own->port_lm_head = NULL;
    own->atol = own->rtol = LC_UNSET;
    own->accept_lower_bound = false;
    own->top_k = 0;
    *gates = (lc_gates){MAX_NOISE_IN_A_ROW, MAX_NOISE_MEAN, .atol = LC_UNSET, .rtol = LC_UNSET};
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

lc_status lc_follow_noise(const lc_case *noise, lc_case *result, lc_gates *loosest,
                          lc_error *error) {
    lc_kl_spread spread;
    LC_TRY(lc_spread_of_kl(noise, LC_COMPARED_ROWS, &spread, error));
    lc_gates *gates = &result->gates;
    const double given_max = gates->is_default ? LC_UNSET : gates->max_kl;
    /* A mean that the user gates is over all rows, so then none is set apart. */
    const double odd = lc_is_set(gates->max_mean_kl)
                           ? INFINITY
                           : fmax(ODD_ROW_KL, ODD_ROW_OVER_MEDIAN * spread.p50);
    double max = 0, sum = 0, count = 0;
    for (int64_t i = 0; i < noise->row_count && i < result->row_count; i++) {
        const double kl = lc_row_is_compared(&noise->rows[i]) ? noise->rows[i].measure->kl : NAN;
        if (kl > odd) {
            result->rows[i].own_gate =
                tightened(given_max, fmin(MAX_OVER_NOISE * kl, MAX_NOISE_IN_A_ROW));
        } else if (kl <= odd) {
            max = fmax(max, kl);
            sum += kl;
            count++;
        }
    }
    gates->max_kl = tightened(given_max, MAX_OVER_NOISE * max);
    gates->max_mean_kl = tightened(gates->max_mean_kl, MEAN_OVER_NOISE * sum / fmax(count, 1));
    /* A few rows of a picture carry most of its noise, so its mean varies as a maximum does. */
    gates->max_masked_mean_kl =
        isnan(noise->masked_mean_kl)
            ? INFINITY
            : fmax(MAX_OVER_NOISE * noise->masked_mean_kl, gates->max_mean_kl);
    gates->is_default = false;
    gates->follow_noise_floor = true;
    const lc_gates before = *loosest;
    *loosest = *gates;
    loosest->max_kl = fmax(before.max_kl, gates->max_kl);
    loosest->max_mean_kl = fmax(before.max_mean_kl, gates->max_mean_kl);
    return LC_OK;
}
