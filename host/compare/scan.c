#include "host/compare/scan.h"

#include "core/memory.h"
#include "host/compare/top_k.h"

#include <stdlib.h>

static void add_tail(lc_side_measure *side, const lc_side_measure *tail, int64_t first_column) {
    side->non_finite += tail->non_finite;
    if (tail->fault == LC_FAULT_NONE) {
        side->cut_mass = 1 / (1 + exp(side->log_sum - tail->log_sum));
    } else if (tail->fault != LC_FAULT_ALL_SUPPRESSED && side->fault == LC_FAULT_NONE) {
        side->fault = tail->fault;
        side->fault_column = (int32_t)(first_column + tail->fault_column);
    }
}

/* Comparing the wider side's extra columns with themselves yields their sum and their faults.
 * It overwrites `pairs`. */
static lc_status scan_tail(lc_backend *backend, const lc_measure_job *whole, lc_row_pair *pairs,
                           int64_t pair_count, const lc_case *result, lc_error *error) {
    const lc_role wider = whole->rows.golden.columns > result->vocab ? LC_GOLDEN : LC_PORT;
    lc_rows tail = wider == LC_GOLDEN ? whole->rows.golden : whole->rows.port;
    tail.first += result->vocab;
    tail.columns -= result->vocab;
    if (tail.columns == 0)
        return LC_OK;
    for (int64_t i = 0; i < pair_count; i++) {
        const int64_t row = wider == LC_GOLDEN ? pairs[i].golden_row : pairs[i].port_row;
        pairs[i] = (lc_row_pair){row, row, -1};
    }
    const lc_measure_job job = {
        .rows = {tail, tail, pairs, pair_count, .stream = whole->rows.stream},
        .threads = whole->threads,
        .measurer = whole->measurer,
    };
    lc_row_measure *tails = lc_allocate(pair_count, sizeof *tails);
    if (!tails)
        return lc_out_of_memory(error);
    const lc_status status = lc_measure_rows(backend, &job, tails, error);
    for (int64_t i = 0; i < pair_count && status == LC_OK; i++)
        add_tail(&result->measures[i].sides[wider], &tails[i].sides[wider], result->vocab);
    free(tails);
    return status;
}

typedef struct batch_scan {
    lc_row_pair *pairs;
    int64_t pair_count;
    int64_t *ranked_pairs; /* of the cases that have a row to rank, in their order */
    lc_rank_request ranks;
} batch_scan;

static void list_pairs(const lc_batch *batch, size_t index, batch_scan *scan) {
    lc_case *result = &batch->cases[index];
    const int64_t *first_rows = result->first_rows_in_batch;
    result->top_k.row = -1;
    for (int64_t i = 0; i < result->row_count; i++) {
        lc_row *row = &result->rows[i];
        if (row->port_row < 0 || (row->masked && batch->skip_masked))
            continue;
        const bool has_column = row->next_token >= 0 && row->next_token < result->vocab;
        row->measure = &batch->cases->measures[scan->pair_count];
        if (lc_row_is_compared(row)) {
            result->top_k.row = i;
            scan->ranked_pairs[scan->ranks.count] = scan->pair_count;
        }
        scan->pairs[scan->pair_count++] =
            (lc_row_pair){first_rows[LC_GOLDEN] + i, first_rows[LC_PORT] + row->port_row,
                          has_column ? row->next_token : -1};
    }
    scan->ranks.count += result->top_k.row >= 0 && scan->ranks.size > 0;
}

static lc_status scan_and_rank(lc_backend *backend, const lc_batch *batch, batch_scan *scan,
                               lc_error *error) {
    for (size_t i = 0; i < batch->case_count; i++)
        list_pairs(batch, i, scan);
    const int64_t table_pair = LC_ROLE_COUNT * (int64_t)scan->ranks.size;
    for (int64_t i = 0; i < scan->ranks.count; i++)
        scan->ranks.tables[i * table_pair].column = -1;

    lc_measure_job job = batch->job;
    job.rows.golden.columns = job.rows.port.columns = batch->cases->vocab;
    job.rows.pairs = scan->pairs;
    job.rows.pair_count = scan->pair_count;
    job.rows.ranks = scan->ranks;
    LC_TRY(lc_measure_rows(backend, &job, batch->cases->measures, error));
    LC_TRY(scan_tail(backend, &batch->job, scan->pairs, scan->pair_count, batch->cases, error));

    const lc_extreme *tables = scan->ranks.tables;
    for (size_t i = 0; i < batch->case_count && scan->ranks.size > 0; i++) {
        if (batch->cases[i].top_k.row < 0)
            continue;
        LC_TRY(lc_rank_last_row(&job.rows, tables->column >= 0 ? tables : NULL, &batch->cases[i],
                                error));
        tables += table_pair;
    }
    return LC_OK;
}

lc_status lc_scan_batch(lc_backend *backend, const lc_batch *batch, lc_error *error) {
    int64_t rows = 0;
    for (size_t i = 0; i < batch->case_count; i++)
        rows += batch->cases[i].row_count;
    const int64_t cases = (int64_t)batch->case_count;
    const int size = (int)lc_min(batch->top_k, batch->cases->vocab);
    batch->cases->measures = lc_allocate(rows, sizeof(lc_row_measure));
    batch_scan scan = {.pairs = lc_allocate(rows, sizeof *scan.pairs),
                       .ranked_pairs = lc_allocate(cases, sizeof *scan.ranked_pairs)};
    scan.ranks = (lc_rank_request){scan.ranked_pairs, 0, size,
                                   lc_allocate(cases * LC_ROLE_COUNT * size, sizeof(lc_extreme))};
    const lc_status status =
        batch->cases->measures && scan.pairs && scan.ranked_pairs && scan.ranks.tables
            ? scan_and_rank(backend, batch, &scan, error)
            : lc_out_of_memory(error);
    free(scan.pairs);
    free(scan.ranked_pairs);
    free(scan.ranks.tables);
    return status;
}
