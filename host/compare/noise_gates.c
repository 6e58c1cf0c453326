#include "host/compare/noise_gates.h"

#include <float.h>

/* The KL goes with the error's square, so these allow errors of 1.7 and 3.2 times the noise. */
#define MEAN_OVER_NOISE 3
#define MAX_OVER_NOISE 10

/* Two float32 runs may be equal, and a third still differ by this much. */
#define LOWEST_GATE 1e-9

/* Beyond this a run is wrong, not noisy, and its gates would pass anything. */
#define MAX_NOISE_MEAN 0.1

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
    *gates = (lc_gates){FLT_MAX, MAX_NOISE_MEAN, .atol = LC_UNSET, .rtol = LC_UNSET};
}

lc_status lc_follow_noise(const lc_comparison *noise, lc_gates *gates, lc_error *error) {
    double max = 0, mean = 0;
    lc_status status = LC_OK;
    for (const lc_case *each = noise->cases;
         each < noise->cases + noise->case_count && status == LC_OK; each++) {
        max = fmax(max, each->max_kl.value);
        mean = fmax(mean, each->mean_kl);
        if (!each->passed)
            status =
                lc_fail(error, LC_ERROR_INCOMPARABLE, "%s is no noise floor for this golden: %s",
                        noise->labels[LC_PORT],
                        each->failures.count ? each->failures.items[0] : "it lacks whole logits");
    }
    gates->max_kl = tightened(gates->is_default ? LC_UNSET : gates->max_kl, MAX_OVER_NOISE * max);
    gates->max_mean_kl = tightened(gates->max_mean_kl, MEAN_OVER_NOISE * mean);
    gates->is_default = false;
    gates->follow_noise_floor = true;
    return status;
}
