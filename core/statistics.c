#include "core/statistics.h"

#include <stdlib.h>

int lc_order_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return lc_is_worse(a, b) - lc_is_worse(b, a);
}

void lc_sort_doubles(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, lc_order_doubles);
}
