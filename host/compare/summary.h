/* Statistics over a case's measured rows. NaN in a row shows in every statistic it enters. */
#ifndef LC_HOST_COMPARE_SUMMARY_H
#define LC_HOST_COMPARE_SUMMARY_H

#include "host/compare/result.h"

/* Fills the counts, peaks and means of the case. */
void lc_summarise_case(const lc_gates *gates, lc_case *result);

typedef struct lc_kl_spread {
    int64_t rows; /* the rest is NaN when this is 0 */
    double mean, p50, p90, p99, max;
} lc_kl_spread;

/* Stands for the compared rows where a segment is expected. */
#define LC_COMPARED_ROWS LC_SEGMENT_COUNT

/* Over the measured rows of a segment, masked or not. Percentiles interpolate as NumPy's do. */
lc_status lc_spread_of_kl(const lc_case *result, int segment, lc_kl_spread *spread,
                          lc_error *error);

#define LC_WORST_ROW_COUNT 5
#define LC_WORST_CASE_COUNT 8

/* Lists the compared rows with the largest KL, worst first, and returns how many. */
int lc_find_worst_rows(const lc_case *result, int64_t rows[LC_WORST_ROW_COUNT]);

static inline bool lc_case_has_failed(const lc_case *result) {
    return !result->passed && !result->is_inconclusive;
}

/* A failing case if there is one, and among those the one with the largest KL. */
size_t lc_find_worst_case(const lc_comparison *result);

#endif
