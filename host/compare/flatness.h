/* How far a row of the golden is from a row of zeros. */
#ifndef LC_HOST_COMPARE_FLATNESS_H
#define LC_HOST_COMPARE_FLATNESS_H

#include "host/compare/measure.h"

/* The most rows of a prompt that are read again for it. */
#define LC_FLATNESS_ROWS 16

/* Reads the first `columns` of the row. */
lc_status lc_read_flatness(const lc_rows *golden, int64_t row, int64_t columns,
                           lc_flatness *flatness, lc_error *error);

/* From the top token alone, which gives a lower bound on lc_kl_of_zeros(). */
lc_flatness lc_flatness_from_top(const lc_side_measure *golden, int64_t columns);

/* Adds another range of the same row's columns. */
void lc_add_flatness(lc_flatness *whole, const lc_flatness *part);

/* The KL that a port of zeros would have, over the tokens that the golden does not suppress. */
static inline double lc_kl_of_zeros(const lc_flatness *flatness) {
    return log(flatness->allowed) - flatness->entropy;
}

#endif
