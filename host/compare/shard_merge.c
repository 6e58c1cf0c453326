/* Joins the measures of all shards, and judges them as one comparison. */
#include "core/memory.h"
#include "host/compare/compare.h"
#include "host/compare/options.h"
#include "host/compare/parts.h"
#include "host/compare/shard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct merged_rows {
    lc_measurer base;
    lc_logits whole;
    lc_shard_header first;
    lc_row_measure *measures;
    int64_t *covered; /* each row's columns so far */
} merged_rows;

static lc_status look_up(const lc_measurer *measurer, lc_backend *backend,
                         const lc_measure_job *job, lc_row_measure *measures, lc_error *error) {
    (void)backend;
    (void)error;
    const merged_rows *self = (const merged_rows *)measurer;
    for (int64_t i = 0; i < job->rows.pair_count; i++) {
        const lc_row_pair *pair = &job->rows.pairs[i];
        measures[i] =
            self->measures[lc_row_start(&job->rows.golden, pair->golden_row) / self->whole.vocab];
        /* The shards took the next token without looking at the padding. */
        const int64_t next = job->rows.golden.first / self->whole.vocab + pair->golden_row + 1;
        if (pair->next_token < 0 || self->whole.tokens[next] != pair->next_token)
            measures[i].sides[LC_GOLDEN].next_logprob = measures[i].sides[LC_PORT].next_logprob =
                NAN;
    }
    return LC_OK;
}

static lc_status read_header(const merged_rows *self, const lc_shard_states *shard,
                             const lc_gates *gates, lc_shard_header *header, lc_error *error) {
    if (!shard->bytes || shard->size < sizeof *header ||
        (memcmp(shard->bytes, LC_SHARD_SIGNATURE, sizeof header->signature) != 0 &&
         !lc_is_v1_shard(shard->bytes)))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "these are not the states of a shard, or come from a newer release");
    memcpy(header, shard->bytes, sizeof *header);
    const lc_logits *whole = &self->whole;
    if (header->batch != whole->batch || header->first_row < 0 || header->rows < 1 ||
        header->rows > whole->rows - header->first_row || header->columns < 1 ||
        header->columns > whole->vocab || shard->size != lc_shard_size(header))
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "it does not fit the whole");
    if (header->atol != gates->atol || header->rtol != gates->rtol)
        return lc_fail(error, LC_ERROR_ARGUMENT, "it was scanned with other tolerances");
    return LC_OK;
}

static lc_status add_shard(merged_rows *self, const lc_shard_states *shard, const lc_gates *gates,
                           lc_shard_header *header, lc_error *error) {
    LC_TRY(read_header(self, shard, gates, header, error));
    for (int64_t i = 0; i < header->batch * header->rows; i++) {
        const int64_t row =
            i / header->rows * self->whole.rows + header->first_row + i % header->rows;
        if (self->covered[row] != header->first_column)
            return lc_fail(error, LC_ERROR_INCOMPARABLE,
                           "it overlaps an earlier one, or leaves a gap");
        const char *bytes =
            (const char *)shard->bytes + sizeof *header + (size_t)i * lc_measure_size(header);
        lc_row_measure part;
        if (lc_is_v1_shard(header))
            part = lc_read_v1_measure(bytes);
        else
            memcpy(&part, bytes, sizeof part);
        lc_add_row_part(&self->measures[row], &part, header->first_column);
        self->covered[row] += header->columns;
    }
    return LC_OK;
}

static lc_status join_shards(merged_rows *self, const lc_shard_states *shards, size_t count,
                             const lc_gates *gates, lc_error *error) {
    int64_t rows = -1;
    if (!lc_checked_multiply(self->whole.batch, self->whole.rows, &rows))
        return lc_fail(error, LC_ERROR_ARGUMENT, "a size is negative or too large");
    self->measures = lc_allocate(rows, sizeof *self->measures);
    self->covered = lc_allocate(rows, sizeof *self->covered);
    if (!self->measures || !self->covered)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        lc_shard_header header;
        const lc_status status =
            add_shard(self, &shards[i], gates, i ? &header : &self->first, error);
        if (status != LC_OK) {
            lc_prefix_error(error, "shard %zu", i);
            return status;
        }
    }
    for (int64_t row = 0; row < rows; row++) {
        if (self->covered[row] != self->whole.vocab)
            return lc_fail(error, LC_ERROR_INCOMPARABLE,
                           "the shards cover %" PRId64 " of the %" PRId64
                           " columns of row %" PRId64,
                           self->covered[row], self->whole.vocab, row);
        lc_finish_row_parts(&self->measures[row]);
    }
    return LC_OK;
}

static lc_status merge(lc_context *context, merged_rows *self, const lc_shard_states *shards,
                       size_t count, const lc_compare_options *given, lc_comparison **result,
                       lc_error *error) {
    static const double never_read;
    lc_compare_options options;
    lc_gates gates;
    LC_TRY(lc_settle_shard_options(given, &options, &gates, error));
    if (options.token_count)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "shards take their tokens from the logits' description");
    LC_TRY(join_shards(self, shards, count, &gates, error));
    options.top_k = 0;
    lc_logits sides[LC_ROLE_COUNT];
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        sides[role] = lc_array_logits(&never_read, (lc_dtype)self->first.dtypes[role],
                                      self->whole.rows, self->whole.vocab);
        sides[role].batch = self->whole.batch;
        sides[role].tokens = self->whole.tokens;
        sides[role].attention_mask = self->whole.attention_mask;
    }
    lc_sides opened = {0};
    const lc_status status = lc_compare_with(context, &sides[LC_GOLDEN], &sides[LC_PORT], &options,
                                             &self->base, &opened, result, error);
    lc_close_sides(&opened);
    LC_TRY(status);
    snprintf((*result)->device, sizeof(*result)->device, "%.15s", self->first.device);
    snprintf((*result)->device_description, sizeof(*result)->device_description, "%zu shards",
             count);
    return LC_OK;
}

lc_status lc_merge_shards(lc_context *context, const lc_logits *whole,
                          const lc_shard_states *shards, size_t shard_count,
                          const lc_compare_options *options, lc_comparison **result,
                          lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !whole || !shards || !shard_count || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, the whole, shards and a place for the result are needed");
    merged_rows self = {.base = {look_up}, .whole = lc_file_logits(NULL)};
    LC_TRY(lc_adopt_struct(&self.whole, sizeof self.whole, whole, "lc_logits", error));
    const lc_status status = merge(context, &self, shards, shard_count, options, result, error);
    free(self.measures);
    free(self.covered);
    return status;
}
