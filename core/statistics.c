#include "core/statistics.h"

#include <assert.h>
#include <stdlib.h>

int lc_order_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return lc_is_worse(a, b) - lc_is_worse(b, a);
}

void lc_sort_doubles(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, lc_order_doubles);
}

double lc_percentile(const double *sorted, int64_t count, double share) {
    assert(count >= 1 && share >= 0 && share <= 1);
    const double place = share * (double)(count - 1);
    const double below = sorted[(int64_t)floor(place)];
    const double above = sorted[(int64_t)ceil(place)];
    /* Between two equal infinities, interpolating would give NaN. */
    return below == above ? below : below + (above - below) * (place - floor(place));
}

double lc_upper_median(double *values, int64_t count) {
    lc_sort_doubles(values, count);
    return count ? values[count / 2] : 0;
}
