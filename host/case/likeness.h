/* How alike two tensors are, judged by a few short runs of their values. That is coarse, but it
 * lets each of thousands of tensors be held against each other one. */
#ifndef LC_HOST_CASE_LIKENESS_H
#define LC_HOST_CASE_LIKENESS_H

#include "host/case/rows.h"

enum {
    LC_SAMPLED_RUNS = 8,
    LC_RUN_LENGTH = 16
};

/* Relative errors. Rounding stays under the first, and unrelated tensors over the second. */
#define LC_CLOSE_DISTANCE 0.05F
#define LC_RELATED_DISTANCE 0.5F

typedef struct lc_sample {
    float values[LC_SAMPLED_RUNS][LC_RUN_LENGTH]; /* 0 in place of what is not finite */
    float inverse_squares[LC_SAMPLED_RUNS];
    float directions[LC_SAMPLED_RUNS * LC_RUN_LENGTH]; /* each run at a length of 1 */
} lc_sample;

/* `view` has the plan's rows. Two views under one plan are sampled at the same places. */
lc_status lc_take_sample(const lc_view *view, const lc_row_plan *plan, lc_sample *sample,
                         lc_error *error);

/* The relative error, from 0.01 up to 2. It is a geometric mean, so a tensor whose fault spares
 * some rows is still nearer to its own golden than to any other. A strict one is INFINITY as soon
 * as one run is far off.
 */
float lc_sample_distance(const lc_sample *golden, const lc_sample *port, bool is_strict);

/* One minus the size of the mean cosine, which a wrong scale or sign does not change. */
float lc_sample_angle(const lc_sample *golden, const lc_sample *port);

#endif
