/* Compares one pair of tensors under one rule. */
#ifndef LC_HOST_TENSORS_JUDGE_H
#define LC_HOST_TENSORS_JUDGE_H

#include "core/backend.h"
#include "host/tensors/result.h"

typedef struct lc_tensor_pair {
    const lc_tensor *reference, *port;
} lc_tensor_pair;

/* Fills in the defaults that follow from the dtypes. A rule that is not `is_specific` to the
 * tensor gives integers no relative tolerance and no outliers, and floats no integer's step. */
lc_tensor_rule lc_rule_with_defaults(lc_tensor_rule rule, bool is_specific, lc_tensor_pair pair);

/* The float type with fewer mantissa bits; float64 when neither side is a float. */
lc_dtype lc_coarser_dtype(lc_tensor_pair pair);

lc_status lc_read_element(const lc_tensor *tensor, int64_t index, lc_element *element,
                          lc_error *error);

/* `result` has its rule. `job` gives the stream and the progress callback. */
lc_status lc_judge_tensor(lc_backend *backend, lc_diff_job job, lc_tensor_pair pair,
                          lc_tensor_result *result, lc_error *error);

/* Sets the relative L2 and the cosine from the state. */
void lc_summarise_norms(lc_tensor_result *result);

/* The first reason stays. */
void lc_fail_tensor(lc_tensor_result *result, const char *format, ...) LC_PRINTF(2);

/* Judges the indices that `result` found to differ. Both pairs have one shape. */
lc_status lc_judge_top_k(lc_tensor_pair indices, lc_tensor_pair scores, lc_tensor_result *result,
                         lc_messages *warnings, lc_error *error);

#endif
