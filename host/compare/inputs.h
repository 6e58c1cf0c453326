/* Makes two sides rows of logits, and chooses the backend for them. */
#ifndef LC_HOST_COMPARE_INPUTS_H
#define LC_HOST_COMPARE_INPUTS_H

#include "host/compare/projected.h"
#include "host/compare/result.h"

typedef struct lc_inputs {
    /* Copies with sequences of their own, since projecting and cutting change those. */
    lc_side sides[LC_ROLE_COUNT];
    lc_messages notes;
    lc_lm_head heads[LC_ROLE_COUNT]; /* the port's is open only when it has its own */
    lc_backend *backend;
    bool is_gpu_optional; /* it was chosen only for speed: all the data is on the host */
    lc_error gpu_failure; /* why that GPU was given up, unless its status is LC_OK */
} lc_inputs;

/* `inputs` starts zeroed and must not move. Close it whatever this returns. */
lc_status lc_open_inputs(lc_context *context, const lc_side *golden, const lc_side *port,
                         const lc_compare_options *options, lc_inputs *inputs, lc_error *error);

/* Moves the inputs to the CPU when `cause` is the failure of an optional GPU. Otherwise it fails
 * with that cause. */
lc_status lc_fall_back_to_cpu(lc_context *context, lc_inputs *inputs, const lc_error *cause,
                              lc_error *error);

/* Fails when a head's file has changed meanwhile. Otherwise it tells the result what was compared.
 */
lc_status lc_describe_inputs(const lc_inputs *inputs, lc_comparison *result, lc_error *error);

void lc_close_inputs(lc_inputs *inputs);

#endif
