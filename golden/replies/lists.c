#include "golden/replies/lists.h"

#include "golden/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PENDING_TOKENS (1 << 14)
#define READ_TOKENS 4096

/* All rows are padded to the longest, which would let a small file take any time to read. */
#define MAX_PADDING 64

static lc_status flush(lc_list_store *store, lc_error *error) {
    if (!store->written.file)
        LC_TRY(lc_start_scratch_range(&store->loader, &store->written, error));
    LC_TRY(lc_extend_scratch_range(&store->written, store->pending,
                                   (size_t)store->pending_count * sizeof *store->pending, error));
    store->pending_count = 0;
    return LC_OK;
}

lc_status lc_start_listed_row(const lc_list_store *store, lc_listed_rows *rows, lc_listed_row **row,
                              lc_error *error) {
    if (rows->count == LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT, "a reply exceeds the limit of 2^24 rows");
    lc_listed_row *items = lc_grow(rows->items, rows->count, sizeof *items);
    if (!items)
        return lc_out_of_memory(error);
    rows->items = items;
    *row = &items[rows->count++];
    **row = (lc_listed_row){.first = store->count, .own.id = -1};
    return LC_OK;
}

lc_status lc_list_token(lc_list_store *store, lc_listed_row *row, lc_listed_token token,
                        lc_error *error) {
    if (row->count == LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT, "a row exceeds the vocabulary limit of 2^24");
    if (!store->pending && !(store->pending = lc_allocate(PENDING_TOKENS, sizeof token)))
        return lc_out_of_memory(error);
    if (store->pending_count == PENDING_TOKENS)
        LC_TRY(flush(store, error));
    store->pending[store->pending_count++] = token;
    store->count++;
    row->count++;
    return LC_OK;
}

static lc_status read_tokens(const lc_file *file, int64_t first, int64_t count,
                             lc_listed_token *tokens, lc_error *error) {
    return lc_file_read(file, first * (int64_t)sizeof *tokens, (size_t)count * sizeof *tokens,
                        tokens, error);
}

static int compare_ids(const void *left, const void *right) {
    const lc_listed_token *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* `tokens` has room for both rows and one more. */
static lc_status rewrite_row(lc_list_store *store, lc_listed_row *row, const lc_listed_row *more,
                             lc_listed_token *tokens, lc_error *error) {
    const int64_t known = row->count;
    LC_TRY(flush(store, error));
    LC_TRY(read_tokens(store->written.file, row->first, known, tokens, error));
    LC_TRY(read_tokens(store->written.file, more->first, more->count, tokens + known, error));
    int64_t count = known + more->count;
    bool lists_own = false;
    for (int64_t i = 0; i < count; i++)
        lists_own |= tokens[i].id == row->own.id;
    if (!more->count && (lists_own || !row->has_own))
        return LC_OK;
    if (row->has_own)
        tokens[count++] = row->own;
    qsort(tokens, (size_t)count, sizeof *tokens, compare_ids);
    row->first = store->count;
    row->count = 0;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || tokens[i].id != tokens[i - 1].id)
            LC_TRY(lc_list_token(store, row, tokens[i], error));
    return LC_OK;
}

lc_status lc_complete_listed_row(lc_list_store *store, lc_listed_row *row,
                                 const lc_listed_row *more, lc_error *error) {
    const lc_listed_row none = {0};
    more = more ? more : &none;
    lc_listed_token *tokens = lc_allocate(row->count + more->count + 1, sizeof *tokens);
    const lc_status status =
        tokens ? rewrite_row(store, row, more, tokens, error) : lc_out_of_memory(error);
    free(tokens);
    return status;
}

typedef struct padded {
    const lc_file *file;
    int64_t width;
    lc_listed_row rows[];
} padded;

static lc_status read_padded(const lc_source *source, int64_t first, int64_t count, void *buffer,
                             lc_error *error) {
    const padded *self = source->state;
    const lc_listed_token none = {-1, -INFINITY};
    lc_listed_token tokens[READ_TOKENS];
    char *out = buffer;
    for (int64_t at = first, part; at < first + count; at += part) {
        const lc_listed_row *row = &self->rows[at / self->width];
        const int64_t column = at % self->width;
        part = lc_min(lc_min(self->width - column, first + count - at), READ_TOKENS);
        const int64_t listed = lc_max(lc_min(part, row->count - column), 0);
        LC_TRY(read_tokens(self->file, row->first + lc_min(column, row->count), listed, tokens,
                           error));
        for (int64_t i = 0; i < part; i++, out += sizeof(double)) {
            const lc_listed_token *token = i < listed ? &tokens[i] : &none;
            memcpy(out, source->dtype == LC_DTYPE_I64 ? (const void *)&token->id : &token->logprob,
                   sizeof(double));
        }
    }
    return LC_OK;
}

static lc_status add_padded(const lc_list_store *store, const lc_listed_rows *rows, int64_t width,
                            lc_name name, lc_record *record, lc_error *error) {
    static const lc_source_ops ops = {.read = read_padded, .destroy = free};
    padded *self = malloc(sizeof *self + rows->count * sizeof *rows->items);
    if (!self)
        return lc_out_of_memory(error);
    *self = (padded){store->written.file, width};
    memcpy(self->rows, rows->items, rows->count * sizeof *rows->items);
    const lc_source source = {
        .dtype = name == LC_NAME_TOP_IDS ? LC_DTYPE_I64 : LC_DTYPE_F64, .ops = &ops, .state = self};
    return lc_record_add_tensor(record, lc_name_text(name),
                                &(lc_shape){2, {(int64_t)rows->count, width}}, &source, error);
}

lc_status lc_add_listed_tensors(lc_list_store *store, const lc_listed_rows *rows, lc_record *record,
                                lc_error *error) {
    int64_t width = 1, listed = 0;
    for (size_t i = 0; i < rows->count; i++) {
        width = lc_max(width, rows->items[i].count);
        listed += lc_max(1, rows->items[i].count);
    }
    if ((int64_t)rows->count * width > MAX_PADDING * listed)
        return lc_fail(
            error, LC_ERROR_LIMIT,
            "a list of log-probabilities exceeds the limit of %d times their mean length",
            MAX_PADDING);
    LC_TRY(flush(store, error));
    LC_TRY(add_padded(store, rows, width, LC_NAME_TOP_IDS, record, error));
    return add_padded(store, rows, width, LC_NAME_TOP_LOGPROBS, record, error);
}
