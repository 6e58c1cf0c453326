/* The file of llama.cpp's --kl-divergence-base: a header, all tokens, and for the second half of
 * each chunk rows of log-probabilities in 16 bits. */
#include "golden/io/binary_source.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "_logits_"

/* A row's scale covers at most 16 nats. One that covers less has cut nothing off, and its q = 0
 * is the smallest value. The margin is for the rounding of large logits. */
#define MIN_CLIPPED_RANGE 15.99

typedef struct file_header {
    char magic[sizeof MAGIC - 1];
    int32_t context, vocab, chunks;
} file_header;

typedef struct row_header {
    float scale, min_log_prob;
} row_header;

typedef struct chunk {
    const lc_file *file;
    int64_t offset, vocab;
} chunk;

static bool recognises(const lc_file_head *head) {
    return memcmp(head->bytes, MAGIC, sizeof MAGIC - 1) == 0;
}

static int64_t row_bytes(int64_t vocab) {
    return (int64_t)sizeof(row_header) + (vocab + vocab % 2) * (int64_t)sizeof(uint16_t);
}

static lc_status decode_row(const chunk *self, int64_t row, int64_t column, int64_t count,
                            char *values, lc_error *error) {
    int64_t offset = self->offset + row * row_bytes(self->vocab);
    row_header header;
    LC_TRY(lc_file_read(self->file, offset, sizeof header, &header, error));
    if (!(header.scale >= 0) || !isfinite(header.scale) || !isfinite(header.min_log_prob))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the row at byte %" PRId64 " has a scale of %g and a minimum of %g", offset,
                       (double)header.scale, (double)header.min_log_prob);
    /* Taking the floor for a value would invent up to vocab * e^-16 of probability. */
    const float at_zero =
        (double)header.scale * UINT16_MAX < MIN_CLIPPED_RANGE ? header.min_log_prob : -INFINITY;
    uint16_t steps[1 << 14];
    offset += (int64_t)sizeof header + column * (int64_t)sizeof *steps;
    for (int64_t done = 0; done < count; done += LC_COUNT_OF(steps)) {
        const size_t length = (size_t)lc_min(count - done, LC_COUNT_OF(steps));
        LC_TRY(lc_file_read(self->file, offset + done * (int64_t)sizeof *steps,
                            length * sizeof *steps, steps, error));
        for (size_t i = 0; i < length; i++, values += sizeof(float)) {
            const float value =
                steps[i] ? header.scale * (float)steps[i] + header.min_log_prob : at_zero;
            memcpy(values, &value, sizeof value);
        }
    }
    return LC_OK;
}

static lc_status read_elements(const lc_source *source, int64_t first, int64_t count, void *buffer,
                               lc_error *error) {
    const chunk *self = source->state;
    for (int64_t done = 0; done < count;) {
        const int64_t column = (first + done) % self->vocab;
        const int64_t length = lc_min(count - done, self->vocab - column);
        const lc_status status = decode_row(self, (first + done) / self->vocab, column, length,
                                            (char *)buffer + done * (int64_t)sizeof(float), error);
        if (status != LC_OK) {
            lc_prefix_error(error, "%s", self->file->path);
            return status;
        }
        done += length;
    }
    return LC_OK;
}

static int64_t stored_rows(const file_header *header) {
    return header->context - 1 - header->context / 2;
}

static lc_status add_chunk(lc_dump *dump, lc_file *file, const file_header *header, int64_t index,
                           lc_error *error) {
    static const lc_source_ops ops = {read_elements, NULL, NULL, free};
    const int64_t token_bytes = header->context * (int64_t)sizeof(int32_t);
    const lc_binary_layout tokens = {file, (int64_t)sizeof *header + index * token_bytes,
                                     LC_DTYPE_I32, false};
    lc_record *record;
    lc_source source;
    LC_TRY(lc_dump_add_record(dump, &record, error));
    LC_TRY(lc_record_add_count(record, LC_FIRST_ROW_KEY, header->context / 2, error));
    LC_TRY(lc_record_add_metadata(record, LC_LOGPROB_RANGE_KEY, "16", error));
    LC_TRY(lc_open_binary_source(&tokens, false, &source, error));
    LC_TRY(lc_record_add_tensor(record, lc_name_text(LC_NAME_TOKENS),
                                &(lc_shape){1, {header->context}}, &source, error));

    chunk *state = malloc(sizeof *state);
    if (!state)
        return lc_out_of_memory(error);
    const int64_t rows_start = (int64_t)sizeof *header + header->chunks * token_bytes;
    *state = (chunk){file, rows_start + index * stored_rows(header) * row_bytes(header->vocab),
                     header->vocab};
    source = (lc_source){LC_DTYPE_F32, NULL, LC_MEMORY_HOST, &ops, state};
    const lc_shape shape = {2, {stored_rows(header), header->vocab}};
    return lc_record_add_tensor(record, lc_name_text(LC_NAME_LOGITS), &shape, &source, error);
}

static lc_status read_header(const lc_file *file, file_header *header, lc_error *error) {
    if (file->size < (int64_t)sizeof *header)
        return lc_fail(error, LC_ERROR_FORMAT, "truncated in the llama.cpp header");
    LC_TRY(lc_file_read(file, 0, sizeof *header, header, error));
    if (header->context < 3 || header->vocab < 1 || header->vocab > LC_MAX_VOCAB ||
        header->chunks < 1)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "bad llama.cpp header: n_ctx %d, n_vocab %d, n_chunk %d", header->context,
                       header->vocab, header->chunks);
    const int64_t chunk_bytes =
        header->context * (int64_t)sizeof(int32_t) + stored_rows(header) * row_bytes(header->vocab);
    const int64_t present = file->size - (int64_t)sizeof *header;
    if (present / chunk_bytes != header->chunks || present % chunk_bytes != 0)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s: %d chunks need %" PRId64 " bytes each, but %" PRId64
                       " follow the header",
                       present / chunk_bytes < header->chunks ? "truncated" : "extra bytes",
                       header->chunks, chunk_bytes, present);
    return LC_OK;
}

static lc_status read_base(lc_dump *dump, lc_file *file, const lc_read_options *options,
                           lc_error *error) {
    (void)options;
    file_header header;
    LC_TRY(read_header(file, &header, error));
    for (int64_t i = 0; i < header.chunks; i++)
        LC_TRY(add_chunk(dump, file, &header, i, error));
    lc_add_message(&dump->notes,
                   "%s: llama.cpp stored log-probabilities, not logits, and row 0 is position %d",
                   dump->path, header.context / 2);
    return LC_OK;
}

const lc_reader lc_llama_base_reader = {recognises, read_base};
