#include "suite/statistics.h"

#include <math.h>

enum {
    MAX_EXACT = 40,
    MAX_RANK_SUM = MAX_EXACT * (MAX_EXACT + 1)
};

static double value_at(lc_samples a, lc_samples b, size_t index) {
    return index < a.count ? a.values[index] : b.values[index - a.count];
}

/* Twice the rank, so that the mean rank of a tie is whole. */
static size_t doubled_rank(lc_samples a, lc_samples b, double value) {
    size_t rank = 1;
    for (size_t i = 0; i < a.count + b.count; i++)
        rank += 2 * (size_t)(value_at(a, b, i) < value) + (value_at(a, b, i) == value);
    return rank;
}

double lc_smallest_p(size_t count, size_t other_count) {
    double p = 1;
    for (size_t i = 1; i <= count; i++)
        p *= (double)i / (double)(other_count + i);
    return p;
}

/* Under chance, every choice of high.count of the samples is equally likely, so p is the share of
 * choices whose sum of ranks is as high as the observed one. ways[chosen][sum] counts them one
 * sample at a time; `chosen` descends so that no sample is chosen twice. */
static double exact_p(lc_samples high, lc_samples low, size_t observed) {
    double ways[MAX_EXACT + 1][MAX_RANK_SUM + 1] = {{1}};
    for (size_t i = 0; i < high.count + low.count; i++) {
        const size_t rank = doubled_rank(high, low, value_at(high, low, i));
        for (size_t chosen = high.count; chosen > 0; chosen--)
            for (size_t sum = rank; sum <= MAX_RANK_SUM; sum++)
                ways[chosen][sum] += ways[chosen - 1][sum - rank];
    }
    double as_high = 0, all = 0;
    for (size_t sum = 0; sum <= MAX_RANK_SUM; sum++) {
        as_high += sum >= observed ? ways[high.count][sum] : 0;
        all += ways[high.count][sum];
    }
    return as_high / all;
}

double lc_mann_whitney(lc_samples high, lc_samples low) {
    const double n = (double)high.count, m = (double)low.count;
    size_t observed = 0;
    double spread = 0;
    for (size_t i = 0; i < high.count + low.count; i++) {
        const size_t rank = doubled_rank(high, low, value_at(high, low, i));
        observed += i < high.count ? rank : 0;
        spread += pow((double)rank - (n + m + 1), 2);
    }
    if (high.count + low.count <= MAX_EXACT)
        return exact_p(high, low, observed);
    /* The normal approximation. The spread of the actual ranks allows for ties, and the 1 is the
     * continuity correction of half a rank. */
    const double deviation = sqrt(n * m * spread / (n + m) / (n + m - 1));
    return spread > 0 ? erfc(((double)observed - n * (n + m + 1) - 1) / deviation / sqrt(2)) / 2
                      : 1;
}
