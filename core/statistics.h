/* Order statistics of measured values. NaN lies above every number, so it is never overlooked. */
#ifndef LC_CORE_STATISTICS_H
#define LC_CORE_STATISTICS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool lc_is_worse(double value, double than) {
    return !(value <= than) && !isnan(than);
}

/* For qsort() and bsearch(). */
int lc_order_doubles(const void *left, const void *right);

void lc_sort_doubles(double *values, int64_t count);

/* Interpolates between neighbours, as NumPy does. `share` is from 0 to 1, and `count` at least 1.
 */
double lc_percentile(const double *sorted, int64_t count, double share);

/* Sorts `values`, and gives the upper of two middle ones, so always one that occurs. 0 for none. */
double lc_upper_median(double *values, int64_t count);

#endif
