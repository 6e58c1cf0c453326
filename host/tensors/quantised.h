/* Judges a quantised tensor by what its format explains. docs/reference/quantisation.md has the
 * rules. */
#ifndef LC_HOST_TENSORS_QUANTISED_H
#define LC_HOST_TENSORS_QUANTISED_H

#include "golden/quant/encoding.h"
#include "host/tensors/judge.h"

/* Quantisers often compute in bfloat16, which costs a value up to two roundings. */
#define LC_ARITHMETIC_SLACK 0x1p-7F

/* For one value, without the part that depends on the span. */
static inline float lc_error_bound(const lc_error_limit *limit, float magnitude, float group_top) {
    const float step = limit->of_group * group_top, share = limit->of_value * magnitude;
    const float clipped = magnitude - limit->reach * group_top,
                rounded = step > share ? step : share;
    return (rounded > clipped ? rounded : clipped) + LC_ARITHMETIC_SLACK * magnitude + limit->floor;
}

/* Holds each value of the port to its bound. The shapes are equal. It leaves `was_compared` unset
 * when a value is not finite, which the usual comparison reports better. */
lc_status lc_judge_rounding(lc_tensor_pair pair, int threads, lc_tensor_result *result,
                            lc_error *error);

#endif
