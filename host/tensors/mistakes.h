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

/* The relative L2 error that a right guess may leave in a quantised port, or else 0. `known` may be
 * NULL. */
double lc_noise_of(lc_tensor_pair pair, const lc_tensor_result *known);

/* Whether a run of values fits a guess: each within rounding, or with noise, all of them together.
 */
typedef struct lc_agreement {
    lc_dtype dtype;
    double noise;
    double errors, squares;
    int count;
} lc_agreement;

/* Adds a value. False once the run cannot agree any more. */
bool lc_may_agree(lc_agreement *all, double expected, double value);

static inline bool lc_agrees(const lc_agreement *all) {
    return all->errors <= all->noise * all->noise * all->squares;
}

/* Always true, so that a test can end in it. */
bool lc_name_mistake(lc_mistake *mistake, const char *id, double value, const char *format, ...)
    LC_PRINTF(4);

/* row_order.c: for tensors of one shape. */
lc_status lc_find_reordered_rows(lc_tensor_pair pair, lc_tensor_result *result, lc_error *error);

/* subtrees.c: the first is for the failing tensors that nothing else explains. */
lc_status lc_find_never_loaded(const lc_keyed_set *port, lc_tensor_comparison *result,
                               lc_error *error);
lc_status lc_find_subtrees(lc_tensor_comparison *result, lc_error *error);

/* Finds port tensors that hold the values of another key of the reference. It looks for each extra
 * key, and each failing tensor that no other mistake explains. */
lc_status lc_find_other_keys(const lc_keyed_set *reference, const lc_keyed_set *port,
                             lc_tensor_comparison *result, lc_error *error);

#endif
