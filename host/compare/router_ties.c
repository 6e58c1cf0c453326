#include "host/compare/router_ties.h"

#include "core/error.h"
#include "core/memory.h"

#include <stdlib.h>

/* Healthy bfloat16 runs of small models reach about a tenth of the rows. */
#define ROWS_FOR_EACH_TIE 8
#define LEAST_ROWS 4

/* Ties are scattered. A longer run of bad rows has a common cause. */
#define LONGEST_RUN 4

static bool has_run_of_bad_rows(const lc_case *result) {
    int64_t run = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        run = lc_row_is_over_gate(&result->gates, row) ? run + 1 : 0;
        if (run > LONGEST_RUN)
            return true;
    }
    return false;
}

lc_status lc_allow_router_ties(lc_case *result, lc_error *error) {
    if (!result->gates.max_tie_kl || result->compared_rows < LEAST_ROWS ||
        has_run_of_bad_rows(result))
        return LC_OK;
    double *sorted = lc_allocate(result->compared_rows, sizeof *sorted);
    if (!sorted)
        return lc_out_of_memory(error);
    int64_t count = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++)
        if (lc_row_is_compared(row))
            sorted[count++] = row->measure->kl;
    lc_sort_doubles(sorted, count);
    const int64_t ties = count / ROWS_FOR_EACH_TIE + 1;
    const double largest_usual = sorted[count - ties - 1];
    free(sorted);
    for (lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        if (!lc_row_is_compared(row) || !(row->measure->kl > largest_usual))
            continue;
        const bool was_over = lc_row_is_over_gate(&result->gates, row);
        row->own_gate = result->gates.max_tie_kl;
        result->tied_rows += was_over && !lc_row_is_over_gate(&result->gates, row);
    }
    return LC_OK;
}
