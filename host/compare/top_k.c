#include "host/compare/top_k.h"

#include "core/dtype.h"
#include "core/memory.h"

#define READ_COLUMNS (1 << 19)
#define WIDEN_COLUMNS 1024

typedef struct ranking {
    lc_ranked_token *table;
    int size, filled;
} ranking;

/* Equal logits keep the lower id first, and NaN ranks last. */
static void offer(ranking *top, int64_t id, double logit) {
    int place = top->filled < top->size ? top->filled++ : top->size - 1;
    for (; place > 0 && !isnan(logit) && !(top->table[place - 1].logit >= logit); place--)
        top->table[place] = top->table[place - 1];
    top->table[place] = (lc_ranked_token){id, logit, 0};
}

static void offer_all(ranking *top, lc_dtype dtype, const char *stored, int64_t first_id,
                      int64_t count) {
    for (int64_t done = 0; done < count; done += WIDEN_COLUMNS) {
        double logits[WIDEN_COLUMNS];
        const int64_t part = lc_min(WIDEN_COLUMNS, count - done);
        lc_widen_to_double(dtype, stored + (size_t)done * lc_dtype_size(dtype), part, logits);
        for (int64_t i = 0; i < part; i++)
            if (top->filled < top->size ||
                (!(logits[i] <= top->table[top->size - 1].logit) && !isnan(logits[i])))
                offer(top, first_id + done + i, logits[i]);
    }
}

static lc_status rank_row(const lc_rows *rows, int64_t row, int64_t vocab, ranking *top,
                          lc_error *error) {
    lc_window window = lc_open_window(rows->source);
    lc_status status = LC_OK;
    for (int64_t first = 0; first < vocab && status == LC_OK; first += READ_COLUMNS) {
        const int64_t count = lc_min(READ_COLUMNS, vocab - first);
        const void *stored = NULL;
        status = lc_move_window(&window, lc_row_start(rows, row) + first, count, &stored, error);
        if (status == LC_OK)
            offer_all(top, rows->source->dtype, stored, first, count);
    }
    lc_close_window(&window);
    return status;
}

static void compare_tables(lc_top_k *top) {
    int equal_ranks = 0;
    for (int i = 0; i < top->count; i++) {
        const int64_t id = top->tables[LC_GOLDEN][i].id;
        equal_ranks += id == top->tables[LC_PORT][i].id;
        for (int j = 0; j < top->count; j++)
            top->overlap += id == top->tables[LC_PORT][j].id;
    }
    top->jaccard = (double)top->overlap / (2 * top->count - top->overlap);
    top->rank_agreement = 100.0 * equal_ranks / top->count;
}

lc_status lc_rank_last_row(const lc_row_job *job, const lc_extreme *ranked, lc_case *result,
                           lc_error *error) {
    lc_top_k *top = &result->top_k;
    const lc_row *row = &result->rows[top->row];
    top->count = job->ranks.size;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        ranking found = {lc_allocate(top->count, sizeof *found.table), top->count, 0};
        top->tables[role] = found.table;
        if (!found.table)
            return lc_out_of_memory(error);
        const int64_t in_case = role == LC_GOLDEN ? top->row : row->port_row;
        if (ranked)
            for (int i = 0; i < top->count; i++, ranked++)
                found.table[i] = (lc_ranked_token){ranked->column, ranked->value, 0};
        else
            LC_TRY(rank_row(role == LC_GOLDEN ? &job->golden : &job->port,
                            result->first_rows_in_batch[role] + in_case, result->vocab, &found,
                            error));
        for (int i = 0; i < top->count; i++)
            found.table[i].probability =
                exp(found.table[i].logit - row->measure->sides[role].log_sum);
    }
    compare_tables(top);
    return LC_OK;
}
