#include "host/compare/flatness.h"

#include "core/error.h"
#include "core/memory.h"
#include "core/tensor.h"

#include <stdlib.h>

/* It sums anew, since the scan's float32 sum is too coarse for the tiny KL of a flat row. */
static lc_flatness flatness_of(const float *logits, int64_t columns) {
    double top = -INFINITY, allowed = 0, sum = 0, weighted = 0;
    for (int64_t i = 0; i < columns; i++) /* GCC 12 for ARM crashes on fmax() here. */
        top = logits[i] > top ? logits[i] : top;
    for (int64_t i = 0; i < columns; i++) {
        if (!(logits[i] > LC_SUPPRESSED))
            continue;
        const double weight = exp(logits[i] - top);
        allowed++;
        sum += weight;
        weighted += weight * (logits[i] - top);
    }
    return allowed ? (lc_flatness){allowed, top + log(sum), log(sum) - weighted / sum}
                   : (lc_flatness){0};
}

lc_status lc_read_flatness(const lc_rows *golden, int64_t row, int64_t columns,
                           lc_flatness *flatness, lc_error *error) {
    float *logits = lc_allocate_unfilled(columns, sizeof *logits);
    if (!logits)
        return lc_out_of_memory(error);
    const lc_status status =
        lc_source_read_floats(golden->source, lc_row_start(golden, row), columns, logits, error);
    if (status == LC_OK)
        *flatness = flatness_of(logits, columns);
    free(logits);
    return status;
}

lc_flatness lc_flatness_from_top(const lc_side_measure *golden, int64_t columns) {
    const double log_top = golden->top_logit - golden->log_sum, count = (double)columns;
    const double least = exp(log_top) * (log_top + log(count) - 1) + 1 / count;
    return (lc_flatness){count, golden->log_sum, log(count) - least};
}

/* The entropy of a row is that of its ranges' masses, plus each range's own weighted by its mass.
 */
void lc_add_flatness(lc_flatness *whole, const lc_flatness *part) {
    if (!whole->allowed || !part->allowed) {
        *whole = whole->allowed ? *whole : *part;
        return;
    }
    const double log_sum =
        fmax(whole->log_sum, part->log_sum) + log1p(exp(-fabs(whole->log_sum - part->log_sum)));
    const double own = whole->log_sum - log_sum, other = part->log_sum - log_sum;
    *whole =
        (lc_flatness){whole->allowed + part->allowed, log_sum,
                      exp(own) * (whole->entropy - own) + exp(other) * (part->entropy - other)};
}
