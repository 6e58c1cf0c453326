/* Measures one block of the logits into a shard's bytes. */
#include "host/case/side.h"
#include "host/compare/flatness.h"
#include "host/compare/options.h"
#include "host/compare/shard.h"

#include <stdlib.h>

/* A row this far from zeros meets the test against them whenever it meets the default gate. */
#define FAR_FROM_ZEROS 0.5

typedef struct shard_scan {
    lc_side sides[LC_ROLE_COUNT];
    lc_row_pair *pairs;
    const int64_t *tokens;
    int64_t whole_rows;
    lc_shard_header header;
} shard_scan;

static lc_status open_side(lc_context *context, const lc_logits *given, int role, void *stream,
                           shard_scan *scan, lc_error *error) {
    lc_logits logits = lc_file_logits(NULL);
    LC_TRY(lc_adopt_struct(&logits, sizeof logits, given, "lc_logits", error));
    if (logits.path || logits.dump)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a shard must be an array");
    lc_shard_header *header = &scan->header;
    if (role == LC_GOLDEN) {
        scan->tokens = logits.tokens;
        header->batch = logits.batch;
        header->rows = logits.rows;
        header->columns = logits.vocab;
    } else if (logits.batch != header->batch || logits.rows != header->rows ||
               logits.vocab != header->columns) {
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the golden's and the port's shard differ in shape");
    }
    header->dtypes[role] = logits.dtype;
    logits.tokens = logits.attention_mask = NULL;
    LC_TRY(lc_side_open(context, &logits, role == LC_GOLDEN ? "the golden shard" : "the port shard",
                        stream, &scan->sides[role], error));
    return lc_split_side(&scan->sides[role], NULL, LC_ANY_ROWS, error);
}

static void list_pairs(const shard_scan *scan, int64_t entry,
                       const int64_t first_rows[LC_ROLE_COUNT]) {
    const lc_shard_header *header = &scan->header;
    for (int64_t row = 0; row < header->rows; row++) {
        const int64_t next = header->first_row + row + 1;
        const int64_t token = scan->tokens && next < scan->whole_rows
                                  ? scan->tokens[entry * scan->whole_rows + next]
                                  : -1;
        const bool is_here =
            token >= header->first_column && token < header->first_column + header->columns;
        scan->pairs[entry * header->rows + row] =
            (lc_row_pair){first_rows[LC_GOLDEN] + row, first_rows[LC_PORT] + row,
                          is_here ? token - header->first_column : -1};
    }
}

/* Only the merge knows which rows are compared, but placeholders and padding repeat their token. */
static bool may_be_compared(const shard_scan *scan, int64_t entry, int64_t row) {
    const int64_t at = entry * scan->whole_rows + row;
    return !scan->tokens || row == 0 || scan->tokens[at] != scan->tokens[at - 1];
}

/* The merge has no logits to read again, so it is given the golden's flatness in rows that all
 * shards choose alike. `measures` are the entry's. */
static lc_status sample_flatness(const shard_scan *scan, int64_t entry, lc_row_measure *measures,
                                 lc_error *error) {
    const lc_shard_header *header = &scan->header;
    int64_t count = 0;
    for (int64_t row = 0; row < scan->whole_rows; row++)
        count += may_be_compared(scan, entry, row);
    const int64_t step = lc_max(lc_divide_up(count, LC_FLATNESS_ROWS), 1);
    for (int64_t row = 0, seen = 0; row < header->first_row + header->rows; row++) {
        if (!may_be_compared(scan, entry, row) || seen++ % step || row < header->first_row)
            continue;
        lc_row_measure *measure = &measures[row - header->first_row];
        measure->flatness = lc_flatness_from_top(&measure->sides[LC_GOLDEN], header->columns);
        if (!(lc_kl_of_zeros(&measure->flatness) > FAR_FROM_ZEROS) ||
            measure->sides[LC_GOLDEN].top_logit <= LC_SUPPRESSED)
            LC_TRY(lc_read_flatness(&scan->sides[LC_GOLDEN].sequences[entry].logits,
                                    row - header->first_row, header->columns, &measure->flatness,
                                    error));
    }
    return LC_OK;
}

static lc_status scan_shard(lc_context *context, const lc_logits *golden, const lc_logits *port,
                            const lc_compare_options *given, shard_scan *scan,
                            lc_shard_states *states, lc_error *error) {
    lc_compare_options options;
    lc_gates gates;
    lc_backend *backend;
    lc_shard_header *header = &scan->header;
    LC_TRY(lc_settle_shard_options(given, &options, &gates, error));
    LC_TRY(open_side(context, golden, LC_GOLDEN, options.stream, scan, error));
    LC_TRY(open_side(context, port, LC_PORT, options.stream, scan, error));
    if (header->first_row < 0 || header->first_row > scan->whole_rows - header->rows ||
        header->first_column < 0 || header->first_column > LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the shard does not lie within the whole");
    LC_TRY(lc_choose_shared_backend(context, scan->sides[LC_GOLDEN].gpu, scan->sides[LC_PORT].gpu,
                                    &backend, error));
    header->atol = gates.atol;
    header->rtol = gates.rtol;
    memcpy(header->device, backend->device, sizeof header->device);

    states->size = lc_shard_size(header);
    states->bytes = lc_allocate(1, states->size);
    scan->pairs = lc_allocate(header->batch * header->rows, sizeof *scan->pairs);
    if (!states->bytes || !scan->pairs)
        return lc_out_of_memory(error);
    memcpy(states->bytes, header, sizeof *header);
    lc_row_measure *measures = (lc_row_measure *)((lc_shard_header *)states->bytes + 1);
    const lc_sequence *goldens = scan->sides[LC_GOLDEN].sequences;
    const lc_sequence *ports = scan->sides[LC_PORT].sequences;
    for (int64_t first = 0, end; first < header->batch; first = end) {
        lc_measure_job job = {.rows = {goldens[first].logits, ports[first].logits,
                                       scan->pairs + first * header->rows, 0, lc_is_set(gates.atol),
                                       gates.atol, gates.rtol, .stream = options.stream},
                              .threads = context->options.threads,
                              .is_part = true};
        int64_t first_rows[LC_ROLE_COUNT] = {0};
        end = first;
        do
            list_pairs(scan, end++, first_rows);
        while (end < header->batch &&
               lc_extend_job(&job.rows, &goldens[end].logits, &ports[end].logits, first_rows));
        job.rows.pair_count = (end - first) * header->rows;
        LC_TRY(lc_measure_rows(backend, &job, measures + first * header->rows, error));
    }
    for (int64_t entry = 0; entry < header->batch && !lc_is_set(gates.atol); entry++)
        LC_TRY(sample_flatness(scan, entry, measures + entry * header->rows, error));
    return LC_OK;
}

lc_status lc_scan_shard(lc_context *context, const lc_logits *golden, const lc_logits *port,
                        int64_t first_row, int64_t first_column, int64_t whole_rows,
                        const lc_compare_options *options, lc_shard_states *states,
                        lc_error *error) {
    if (!context || !golden || !port || !states || whole_rows < 1)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, both sides, rows and a place for the states are needed");
    *states = (lc_shard_states){0};
    shard_scan scan = {.whole_rows = whole_rows,
                       .header = {.first_row = first_row, .first_column = first_column}};
    memcpy(scan.header.signature, LC_SHARD_SIGNATURE, sizeof scan.header.signature);
    const lc_status status = scan_shard(context, golden, port, options, &scan, states, error);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_side_close(&scan.sides[role]);
    free(scan.pairs);
    if (status != LC_OK) {
        free(states->bytes);
        *states = (lc_shard_states){0};
    }
    return status;
}
