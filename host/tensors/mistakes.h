/* Names the conversion mistake behind a failing tensor. Each guess must fit every value of a
 * sample that includes the known mismatches, so none needs the whole tensor in memory. */
#ifndef LC_HOST_TENSORS_MISTAKES_H
#define LC_HOST_TENSORS_MISTAKES_H

#include "host/tensors/judge.h"
#include "host/tensors/keyed.h"

/* Sets result->mistake when one fits. */
lc_status lc_find_mistake(lc_tensor_pair pair, lc_tensor_result *result, lc_error *error);

/* Whether tensors of one shape agree on a sample, but for the rounding of their types. */
lc_status lc_have_same_values(lc_tensor_pair pair, bool *are_same, lc_error *error);

/* Whether two values agree but for the rounding of `dtype`. */
bool lc_agree_when_rounded(lc_dtype dtype, double expected, double value);

/* Finds port tensors that hold the values of another key of the reference. It looks for each extra
 * key, and each failing tensor that no other mistake explains. */
lc_status lc_find_other_keys(const lc_keyed_set *reference, const lc_keyed_set *port,
                             lc_tensor_comparison *result, lc_error *error);

#endif
