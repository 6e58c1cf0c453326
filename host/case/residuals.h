/* What a branch's output would be if a port dumped it with the residual already added. */
#ifndef LC_HOST_CASE_RESIDUALS_H
#define LC_HOST_CASE_RESIDUALS_H

#include "host/case/pairing.h"

enum {
    LC_RESIDUAL_WAYS = 12
};

/* Way 0 is the golden's activation at `index` itself. `first` is NULL where the golden lacks the
 * tensors for a way. */
lc_expected lc_with_residual(const lc_activations *golden, int64_t index, int way);

/* For a pair that has its port and its arrangement. */
lc_status lc_pair_distance(const lc_pair *pair, lc_expected expected, float *distance,
                           lc_error *error);

/* Whether the port's tensor is close to the pair's golden with the residual added in that way. A
 * small branch hardly shows in the stream, so it must be farther from the stream alone. */
lc_status lc_has_residual(const lc_pairing *pairing, const lc_pair *pair, int way, bool *has,
                          lc_error *error);

#endif
