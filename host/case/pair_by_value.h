/* Pairs the activations that no name has paired. */
#ifndef LC_HOST_CASE_PAIR_BY_VALUE_H
#define LC_HOST_CASE_PAIR_BY_VALUE_H

#include "host/case/pairing.h"

/* Relative errors. Rounding stays under the first, and unrelated tensors over the second. */
#define LC_CLOSE_DISTANCE 0.05F
#define LC_RELATED_DISTANCE 0.5F

lc_status lc_pair_by_value(lc_pairing *pairing, lc_error *error);

/* For a pair that has its port and its arrangement. */
lc_status lc_pair_distance(const lc_pair *pair, lc_expected expected, float *distance,
                           lc_error *error);

/* Whether the port's tensor is close to the pair's golden with the residual added in that way. A
 * small branch hardly shows in the stream, so it must be farther from the stream alone. */
lc_status lc_has_residual(const lc_pairing *pairing, const lc_pair *pair, int way, bool *has,
                          lc_error *error);

#endif
