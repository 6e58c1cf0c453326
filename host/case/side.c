#include "host/case/side.h"

#include "core/dtype.h"
#include "cuda/cuda_backend.h"
#include "host/case/dump_prompt.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_real_float(lc_dtype dtype) {
    return lc_dtype_is_float(dtype) && dtype != LC_DTYPE_C64_PARTS;
}

static lc_status copy_integers(const int64_t *values, int64_t count, int64_t **copy,
                               lc_error *error) {
    *copy = lc_allocate(count, sizeof **copy);
    if (!*copy)
        return lc_out_of_memory(error);
    memcpy(*copy, values, (size_t)count * sizeof **copy);
    return LC_OK;
}

/* Integers for a whole batch: `length` of them for each entry. */
typedef struct batch_integers {
    const int64_t *values;
    int64_t length;
} batch_integers;

typedef struct batch {
    lc_rows first_entry;
    int64_t count, stride;
    batch_integers tokens, mask;
    const lc_record *record;
    lc_row_content content;
} batch;

static lc_status add_batch(lc_side *side, const batch *entries, lc_error *error) {
    const lc_rows *rows = &entries->first_entry;
    if (rows->columns > LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "a vocabulary of %" PRId64 " exceeds the vocabulary limit of 2^24",
                       rows->columns);
    if (entries->count == 0 || rows->count == 0 || rows->columns == 0)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "the logits are empty: nothing to compare");
    for (int64_t i = 0; i < entries->count; i++) {
        lc_sequence *grown = lc_grow(side->sequences, side->sequence_count, sizeof *grown);
        if (!grown)
            return lc_out_of_memory(error);
        side->sequences = grown;
        lc_sequence *sequence = &grown[side->sequence_count++];
        sequence->logits = *rows;
        sequence->logits.first += i * entries->stride;
        sequence->record = entries->record;
        sequence->content = entries->content;
        if (entries->tokens.values) {
            sequence->token_count = entries->tokens.length;
            LC_TRY(copy_integers(entries->tokens.values + i * sequence->token_count,
                                 sequence->token_count, &sequence->tokens, error));
        }
        if (entries->mask.values) {
            sequence->mask_count = entries->mask.length;
            LC_TRY(copy_integers(entries->mask.values + i * sequence->mask_count,
                                 sequence->mask_count, &sequence->attention_mask, error));
        }
    }
    return LC_OK;
}

/* Reads [T] or [B, T] into *values, for free(). `tensor` may be NULL. */
static lc_status read_batch_integers(const lc_tensor *tensor, const lc_tensor *logits,
                                     int64_t batch_count, int64_t **values, int64_t *length,
                                     lc_error *error) {
    if (!tensor)
        return LC_OK;
    const lc_shape *shape = &tensor->shape;
    if (shape->rank > 2 || (shape->rank == 2 ? shape->sizes[0] : 1) != batch_count)
        return lc_fail(error, LC_ERROR_FORMAT, "'%s' has shape %s, which does not fit logits of %s",
                       tensor->name, lc_describe_shape(shape).text,
                       lc_describe_shape(&logits->shape).text);
    *length = shape->rank ? shape->sizes[shape->rank - 1] : 1;
    return lc_tensor_read_integers(tensor, values, error);
}

static lc_status check_mask(const batch *entries, lc_error *error) {
    /* An additive mask has 0 for the real tokens, so reading it as ours would drop just those. */
    for (int64_t i = 0; entries->mask.values && i < entries->count * entries->mask.length; i++)
        if (entries->mask.values[i] < 0)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "attention_mask must be 0 for padding and 1 for a token, but entry "
                           "%" PRId64 " is %" PRId64,
                           i, entries->mask.values[i]);
    return LC_OK;
}

/* In the order of lc_row_content, from LC_LOGITS on. */
static const char *const usual_names[] = {"logits", "hidden_states", "top_logprobs", NULL};

static lc_row_content content_of(const lc_tensor *tensor) {
    for (int i = 0; usual_names[i]; i++)
        if (strcmp(tensor->name, usual_names[i]) == 0)
            return (lc_row_content)(LC_LOGITS + i);
    return LC_UNNAMED_ROWS;
}

static lc_status add_record(lc_side *side, const lc_record *record, const lc_tensor *logits,
                            lc_error *error) {
    const int rank = logits->shape.rank;
    const int64_t *sizes = logits->shape.sizes;
    if (!is_real_float(logits->source.dtype) || rank < 1 || rank > 3)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s' is %s %s, but logits are floats of shape [V], [T, V] or [B, T, V]",
                       logits->name, lc_dtype_name(logits->source.dtype),
                       lc_describe_shape(&logits->shape).text);
    const int64_t vocab = sizes[rank - 1];
    const int64_t rows = rank > 1 ? sizes[rank - 2] : 1;
    batch entries = {.first_entry = {&logits->source, 0, vocab, rows, vocab},
                     .count = rank > 2 ? sizes[0] : 1,
                     .stride = rows * vocab,
                     .record = record,
                     .content = content_of(logits)};

    int64_t *tokens = NULL;
    int64_t *mask = NULL;
    lc_status status = read_batch_integers(lc_record_tokens(record), logits, entries.count, &tokens,
                                           &entries.tokens.length, error);
    if (status == LC_OK)
        status = read_batch_integers(lc_record_tensor(record, "attention_mask"), logits,
                                     entries.count, &mask, &entries.mask.length, error);
    entries.tokens.values = tokens;
    entries.mask.values = mask;
    if (status == LC_OK)
        status = check_mask(&entries, error);
    if (status == LC_OK)
        status = add_batch(side, &entries, error);
    free(tokens);
    free(mask);
    return status;
}

static lc_status open_file(lc_context *context, const char *location, lc_side *side,
                           lc_error *error) {
    const lc_read_options options = lc_context_read_options(context);
    LC_TRY(lc_dump_open(location, &options, &side->dump, error));
    for (size_t i = 0; i < side->dump->left_out.count; i++) {
        const char *name = side->dump->left_out.items[i];
        if (!strcmp(name, "tokens") || !strcmp(name, "input_ids") ||
            !strcmp(name, "attention_mask"))
            return lc_fail(error, LC_ERROR_FORMAT, "%s: '%s' must hold whole numbers", location,
                           name);
    }
    for (size_t i = 0; i < side->dump->record_count; i++) {
        const lc_record *record = &side->dump->records[i];
        const lc_tensor *logits = NULL;
        LC_TRY(lc_dump_pick(side->dump, record, usual_names, &logits, error));
        const lc_status status = add_record(side, record, logits, error);
        if (status == LC_OK)
            continue;
        if (error && strncmp(error->message, side->dump->path, strlen(side->dump->path)) == 0)
            return status; /* a failed read has named the place */
        if (side->dump->record_count > 1)
            lc_prefix_error(error, "record %zu", i);
        lc_prefix_error(error, "%s", location);
        return status;
    }
    return LC_OK;
}

static lc_status describe_array(const lc_logits *logits, batch *entries, lc_error *error) {
    if (!lc_dtype_is_valid(logits->dtype) || !is_real_float(logits->dtype))
        return lc_fail(error, LC_ERROR_ARGUMENT, "logits must be of a floating-point type");
    const int64_t element_size = (int64_t)lc_dtype_size(logits->dtype);
    if (!logits->data || (uintptr_t)logits->data % (uintptr_t)element_size)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the data is NULL or not aligned to its elements");
    if ((unsigned)logits->memory > LC_MEMORY_CUDA)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown kind of memory");

    const int64_t row_stride = logits->row_stride ? logits->row_stride : logits->vocab;
    int64_t span = 0;
    int64_t unused = 0;
    const bool rows_fit = logits->vocab >= 0 && row_stride >= logits->vocab &&
                          lc_checked_multiply(logits->rows, row_stride, &span) &&
                          lc_checked_multiply(span, 2 * element_size, &unused);
    entries->stride = logits->batch_stride ? logits->batch_stride : span;
    if (!rows_fit || !lc_checked_multiply(logits->batch, entries->stride, &span) ||
        !lc_checked_multiply(span, 2 * element_size, &unused))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a size is negative or too large, or row_stride is less than vocab");
    entries->first_entry = (lc_rows){NULL, 0, row_stride, logits->rows, logits->vocab};
    entries->count = logits->batch;
    entries->tokens = (batch_integers){logits->tokens, logits->rows};
    entries->mask = (batch_integers){logits->attention_mask, logits->rows};
    return check_mask(entries, error);
}

static lc_status open_array(const lc_logits *logits, void *stream, lc_side *side, lc_error *error) {
    batch entries = {0};
    LC_TRY(describe_array(logits, &entries, error));
    if (logits->memory == LC_MEMORY_CUDA) {
        LC_TRY(lc_cuda_locate(logits->data, &side->gpu, error));
        LC_TRY(lc_cuda_source(logits->data, logits->dtype, side->gpu, stream, &side->array, error));
    } else {
        side->array = lc_memory_source(logits->data, logits->dtype);
    }
    entries.first_entry.source = &side->array;
    return add_batch(side, &entries, error);
}

lc_status lc_side_open(lc_context *context, const lc_logits *logits, const char *label,
                       void *stream, lc_side *side, lc_error *error) {
    lc_logits settled = lc_file_logits(NULL);
    LC_TRY(lc_adopt_struct(&settled, sizeof settled, logits, "lc_logits", error));
    side->gpu = LC_NO_GPU;
    side->label = settled.path ? settled.path : label;
    if (settled.path)
        return open_file(context, settled.path, side, error);
    const lc_status status = open_array(&settled, stream, side, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", label);
    return status;
}

static int64_t expected_token_count(const lc_sequence *sequence) {
    return sequence->tokens ? sequence->token_count : sequence->logits.count;
}

lc_status lc_side_adopt_tokens(lc_side *side, const int64_t *tokens, size_t count,
                               lc_error *error) {
    int64_t expected = 0;
    for (size_t i = 0; i < side->sequence_count; i++)
        expected += expected_token_count(&side->sequences[i]);
    /* A lone sequence may have more tokens than rows; the alignment judges that. */
    const bool takes_all = side->sequence_count == 1 && !side->sequences[0].tokens;
    if (!takes_all && (int64_t)count != expected)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%zu tokens were given, but %s needs %" PRId64,
                       count, side->label, expected);
    for (size_t i = 0; i < side->sequence_count; i++) {
        lc_sequence *sequence = &side->sequences[i];
        sequence->token_count = takes_all ? (int64_t)count : expected_token_count(sequence);
        if (!sequence->tokens)
            LC_TRY(copy_integers(tokens, sequence->token_count, &sequence->tokens, error));
        for (int64_t at = 0; at < sequence->token_count; at++)
            if (tokens[at] != sequence->tokens[at])
                return lc_fail(error, LC_ERROR_ARGUMENT,
                               "the given tokens differ from those in %s at position %" PRId64,
                               side->label, at);
        tokens += sequence->token_count;
    }
    return LC_OK;
}

void lc_side_close(lc_side *side) {
    for (size_t i = 0; i < side->sequence_count; i++) {
        free(side->sequences[i].tokens);
        free(side->sequences[i].attention_mask);
        free(side->sequences[i].derived);
    }
    free(side->sequences);
    if (side->array.ops && side->array.ops->destroy)
        side->array.ops->destroy(side->array.state);
    lc_dump_close(side->dump);
}
