/* Whether two sets of samples differ. */
#ifndef LC_SUITE_STATISTICS_H
#define LC_SUITE_STATISTICS_H

#include <logitcheck/base.h>

typedef struct lc_samples {
    double *values;
    size_t count;
} lc_samples;

/* The one-sided Mann-Whitney test: how likely chance alone makes `high` rank as high as it does
 * among both. Exact, ties included, up to 40 samples in all. */
double lc_mann_whitney(lc_samples high, lc_samples low);

/* The least p that so many samples can give. */
double lc_smallest_p(size_t count, size_t other_count);

#endif
