#include "host/compare/overall.h"

#include "core/memory.h"
#include "host/compare/summary.h"

#include <stdlib.h>

/* Student's 97.5% quantile. From 4 degrees on, Fisher's series is right to 0.2%. */
static double t_quantile(int64_t degrees) {
    static const double first[] = {12.706, 4.303, 3.182};
    if (degrees <= (int64_t)LC_COUNT_OF(first))
        return first[degrees - 1];
    const double step = 1 / (double)degrees;
    return 1.95996 + step * (2.37227 + step * (2.82250 + step * (2.55585 + step * 1.58953)));
}

/* Hall's (1992) transformation, inverted. A few prompts are far worse than the rest, so a sample
 * that misses them has both a low mean and a narrow spread, and a symmetric interval is too low. */
static double unskewed(double quantile, double skew) {
    const double shifted = quantile - skew / 6;
    return fabs(skew) < 1e-9 ? shifted : 3 * (cbrt(1 + skew * shifted) - 1) / skew;
}

/* The rows of one prompt share their errors, so each prompt gives one deviation from the mean. */
static void find_interval(const lc_comparison *result, lc_overall *all) {
    double squares = 0, cubes = 0;
    for (const lc_case *each = result->cases; each < result->cases + result->case_count; each++) {
        const double deviation =
            each->compared_rows ? (each->mean_kl - all->mean_kl) * (double)each->compared_rows : 0;
        squares += deviation * deviation;
        cubes += deviation * deviation * deviation;
    }
    const double prompts = (double)all->prompts;
    const double standard_error = sqrt(squares * prompts / (prompts - 1)) / (double)all->rows;
    const double skew = squares > 0 ? cubes / pow(squares, 1.5) : 0;
    const double quantile = t_quantile(all->prompts - 1);
    const double low = all->mean_kl - standard_error * unskewed(quantile, skew);
    all->mean_low = low < 0 ? 0 : low;
    all->mean_high = all->mean_kl - standard_error * unskewed(-quantile, skew);
}

static lc_status find_percentiles(const lc_comparison *result, lc_overall *all, lc_error *error) {
    double *values = lc_allocate(all->rows, sizeof *values);
    if (!values)
        return lc_out_of_memory(error);
    int64_t count = 0;
    for (const lc_case *each = result->cases; each < result->cases + result->case_count; each++)
        for (const lc_row *row = each->rows; row < each->rows + each->row_count; row++)
            if (lc_row_is_compared(row))
                values[count++] = row->measure->kl;
    lc_sort_doubles(values, count);
    all->p50 = lc_percentile(values, count, 0.5);
    all->p90 = lc_percentile(values, count, 0.9);
    all->p99 = lc_percentile(values, count, 0.99);
    all->p999 = lc_percentile(values, count, 0.999);
    all->max = values[count - 1];
    free(values);
    return LC_OK;
}

static int order_cases(const void *left, const void *right) {
    const lc_case *a = *(const lc_case *const *)left, *b = *(const lc_case *const *)right;
    const int order = lc_case_has_failed(a) != lc_case_has_failed(b)
                          ? lc_case_has_failed(b) - lc_case_has_failed(a)
                          : lc_order_doubles(&b->mean_kl, &a->mean_kl);
    return order ? order : (a > b) - (a < b);
}

lc_status lc_summarise_overall(lc_comparison *result, lc_error *error) {
    lc_overall *all = &result->overall;
    *all = (lc_overall){0, 0, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NULL};
    if (!(all->worst_first = lc_allocate((int64_t)result->case_count, sizeof(lc_case *))))
        return lc_out_of_memory(error);
    double sum = 0, matches = 0, lost_logprob = 0, predicted_rows = 0;
    for (size_t i = 0; i < result->case_count; i++) {
        const lc_case *each = all->worst_first[i] = &result->cases[i];
        all->prompts += each->compared_rows > 0;
        all->rows += each->compared_rows;
        sum += each->compared_rows ? each->mean_kl * (double)each->compared_rows : 0;
        matches += (double)each->top_1_matches;
        lost_logprob += each->lost_logprob;
        predicted_rows += (double)each->predicted_rows;
    }
    qsort((void *)all->worst_first, result->case_count, sizeof(lc_case *), order_cases);
    if (!all->rows)
        return LC_OK;
    all->mean_kl = sum / (double)all->rows;
    all->top_1_agreement = 100 * matches / (double)all->rows;
    all->perplexity_ratio = predicted_rows ? exp(lost_logprob / predicted_rows) : NAN;
    if (all->prompts > 1)
        find_interval(result, all);
    return find_percentiles(result, all, error);
}
