#include "host/compare/summary.h"

#include "core/memory.h"

#include <stdlib.h>

static void raise_peak(lc_peak *peak, double value, int64_t row, int64_t column) {
    if (peak->row < 0 || lc_is_worse(value, peak->value))
        *peak = (lc_peak){value, row, column};
}

static void add_measured_row(const lc_gates *gates, int64_t index, lc_case *result) {
    const lc_row *row = &result->rows[index];
    const lc_row_measure *measure = row->measure;
    raise_peak(&result->max_abs_diff, measure->abs_diff.value, index, measure->abs_diff.column);
    raise_peak(&result->max_rel_diff, measure->rel_diff.value, index, measure->rel_diff.column);
    result->not_close += measure->not_close;
    result->redone_rows += measure->redone;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        result->sides[role].non_finite += measure->sides[role].non_finite;
        if (!row->masked || lc_is_set(gates->atol))
            raise_peak(&result->sides[role].cut_mass, measure->sides[role].cut_mass, index, -1);
    }
}

static void summarise_covered_mass(lc_case *result) {
    result->min_covered_mass = 1;
    for (const lc_row *row = result->rows;
         result->is_lower_bound && row < result->rows + result->row_count; row++) {
        if (!lc_row_is_compared(row))
            continue;
        result->min_covered_mass = fmin(result->min_covered_mass, row->measure->covered_mass);
        result->mean_covered_mass += row->measure->covered_mass / (double)result->compared_rows;
    }
}

void lc_summarise_case(const lc_gates *gates, lc_case *result) {
    const lc_peak none = {NAN, -1, -1};
    result->max_kl = result->max_abs_diff = result->max_rel_diff = none;
    result->sides[LC_GOLDEN].cut_mass = result->sides[LC_PORT].cut_mass = none;
    double kl_sum = 0, masked_sum = 0, masked_count = 0;
    for (int64_t i = 0; i < result->row_count; i++) {
        const lc_row *row = &result->rows[i];
        result->masked_rows += row->masked && row->port_row >= 0;
        result->unread_rows += !row->measure && row->port_row >= 0;
        if (row->measure)
            add_measured_row(gates, i, result);
        if (row->measure && row->masked) {
            masked_sum += row->measure->kl;
            masked_count++;
        }
        if (!lc_row_is_compared(row))
            continue;
        const lc_side_measure *sides = row->measure->sides;
        result->compared_rows++;
        result->marker_rows += row->is_marker;
        kl_sum += row->measure->kl;
        raise_peak(&result->max_kl, row->measure->kl, i, -1);
        result->top_1_matches +=
            !isnan(row->measure->kl) && sides[LC_GOLDEN].top == sides[LC_PORT].top;
        /* A next token that the golden suppresses says nothing about the port. */
        if (sides[LC_GOLDEN].next_logprob > LC_SUPPRESSED) {
            result->lost_logprob += sides[LC_GOLDEN].next_logprob - sides[LC_PORT].next_logprob;
            result->predicted_rows++;
        }
    }
    summarise_covered_mass(result);
    result->mean_kl = result->compared_rows ? kl_sum / (double)result->compared_rows : NAN;
    result->masked_mean_kl = masked_count ? masked_sum / masked_count : NAN;
    result->perplexity_ratio =
        result->predicted_rows ? exp(result->lost_logprob / (double)result->predicted_rows) : NAN;
}

lc_status lc_spread_of_kl(const lc_case *result, int segment, lc_kl_spread *spread,
                          lc_error *error) {
    *spread = (lc_kl_spread){0, NAN, NAN, NAN, NAN, NAN};
    double *values = lc_allocate(result->row_count, sizeof *values);
    if (!values)
        return lc_out_of_memory(error);
    int64_t count = 0;
    double sum = 0;
    for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        if (row->measure &&
            (segment == LC_COMPARED_ROWS ? !row->masked : (int)row->segment == segment)) {
            values[count++] = row->measure->kl;
            sum += row->measure->kl;
        }
    }
    lc_sort_doubles(values, count);
    if (count)
        *spread = (lc_kl_spread){count,
                                 sum / (double)count,
                                 lc_percentile(values, count, 0.5),
                                 lc_percentile(values, count, 0.9),
                                 lc_percentile(values, count, 0.99),
                                 values[count - 1]};
    free(values);
    return LC_OK;
}

int lc_find_worst_rows(const lc_case *result, int64_t rows[LC_WORST_ROW_COUNT]) {
    int count = 0;
    for (int64_t i = 0; i < result->row_count; i++) {
        if (!lc_row_is_compared(&result->rows[i]))
            continue;
        const double kl = result->rows[i].measure->kl;
        int place = count;
        for (; place > 0 && lc_is_worse(kl, result->rows[rows[place - 1]].measure->kl); place--)
            if (place < LC_WORST_ROW_COUNT)
                rows[place] = rows[place - 1];
        if (place < LC_WORST_ROW_COUNT)
            rows[place] = i;
        count += count < LC_WORST_ROW_COUNT;
    }
    return count;
}

size_t lc_find_worst_case(const lc_comparison *result) {
    size_t worst = 0;
    for (size_t i = 1; i < result->case_count; i++) {
        const lc_case *each = &result->cases[i];
        const lc_case *so_far = &result->cases[worst];
        if (lc_case_has_failed(each) == lc_case_has_failed(so_far)
                ? lc_is_worse(each->max_kl.value, so_far->max_kl.value)
                : lc_case_has_failed(each))
            worst = i;
    }
    return worst;
}
