#include "host/case/side.h"

#include "core/dtype.h"
#include "cuda/cuda_backend.h"
#include "golden/cases.h"
#include "golden/names.h"
#include "golden/reader.h"
#include "host/arrays.h"

#include <inttypes.h>
#include <stdlib.h>

static lc_status open_file(lc_context *context, const char *location, lc_side *side,
                           lc_error *error) {
    const lc_read_options options = lc_context_read_options(context);
    side->label = location;
    side->is_file = true;
    LC_TRY(lc_dump_open(location, &options, &side->dump, error));
    for (size_t i = 0; i < side->dump->left_out.count; i++) {
        const char *name = side->dump->left_out.items[i];
        if (lc_name_of(name) == LC_NAME_TOKENS || lc_name_of(name) == LC_NAME_ATTENTION_MASK)
            return lc_fail(error, LC_ERROR_FORMAT, "%s: '%s' must hold whole numbers", location,
                           name);
    }
    return LC_OK;
}

/* As a file with these arrays and metadata would be read, several cases included. */
static lc_status open_arrays(const lc_tensor_set *set, void *stream, lc_side *side,
                             lc_error *error) {
    side->dump = lc_allocate(1, sizeof *side->dump);
    if (!side->dump || !(side->dump->path = strdup(side->label)))
        return lc_out_of_memory(error);
    lc_record *record;
    LC_TRY(lc_dump_add_record(side->dump, &record, error));
    LC_TRY(lc_borrow_arrays(set->arrays, set->array_count, stream, record, &side->gpu, error));
    for (const char *const *pair = set->metadata; pair && pair[0] && pair[1]; pair += 2)
        LC_TRY(lc_record_add_metadata(record, pair[0], pair[1], error));
    return lc_split_cases(side->dump, error);
}

/* It also resolves the strides that were left at 0. */
static lc_status check_array(lc_logits *logits, lc_error *error) {
    if (!lc_dtype_is_valid(logits->dtype) || !lc_dtype_is_float(logits->dtype) ||
        logits->dtype == LC_DTYPE_C64_PARTS)
        return lc_fail(error, LC_ERROR_ARGUMENT, "logits must be of a floating-point type");
    const int64_t element_size = (int64_t)lc_dtype_size(logits->dtype);
    if (!logits->data || (uintptr_t)logits->data % (uintptr_t)element_size)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the data is NULL or not aligned to its elements");
    if ((unsigned)logits->memory > LC_MEMORY_CUDA)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown kind of memory");

    logits->row_stride = logits->row_stride ? logits->row_stride : logits->vocab;
    int64_t span = 0;
    int64_t unused = 0;
    const bool rows_fit = logits->vocab >= 0 && logits->row_stride >= logits->vocab &&
                          lc_checked_multiply(logits->rows, logits->row_stride, &span) &&
                          lc_checked_multiply(span, 2 * element_size, &unused);
    logits->batch_stride = logits->batch_stride ? logits->batch_stride : span;
    if (!rows_fit || !lc_checked_multiply(logits->batch, logits->batch_stride, &span) ||
        !lc_checked_multiply(span, 2 * element_size, &unused))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a size is negative or too large, or row_stride is less than vocab");
    return LC_OK;
}

/* The tokens and the mask that come with a bare array join its record, as a file's would. */
static lc_status add_integers(lc_side *side, lc_name name, const int64_t *values, lc_error *error) {
    lc_record *record = side->dump->records;
    if (!values)
        return LC_OK;
    if (lc_record_named(record, name))
        return lc_fail(error, LC_ERROR_ARGUMENT, "'%s' is given twice", lc_name_text(name));
    const lc_shape shape = {2, {side->array.batch, side->array.rows}};
    const lc_source source = lc_memory_source(values, LC_DTYPE_I64);
    return lc_record_add_tensor(record, lc_name_text(name), &shape, &source, error);
}

static lc_status open_array(const lc_logits *logits, void *stream, lc_side *side, lc_error *error) {
    side->array = *logits;
    LC_TRY(check_array(&side->array, error));
    if (side->dump->record_count > 1)
        return lc_fail(error, LC_ERROR_ARGUMENT, "one array of logits cannot serve several cases");
    side->array_source = lc_memory_source(logits->data, logits->dtype);
    side->gpu = LC_NO_GPU; /* Where its tokens lie does not matter. */
    if (logits->memory == LC_MEMORY_CUDA) {
        LC_TRY(lc_cuda_locate(logits->data, &side->gpu, error));
        LC_TRY(lc_cuda_source(logits->data, logits->dtype, side->gpu, stream, &side->array_source,
                              error));
    }
    LC_TRY(add_integers(side, LC_NAME_TOKENS, logits->tokens, error));
    return add_integers(side, LC_NAME_ATTENTION_MASK, logits->attention_mask, error);
}

lc_status lc_side_open(lc_context *context, const lc_logits *given, const char *label, void *stream,
                       lc_side *side, lc_error *error) {
    lc_logits logits = lc_file_logits(NULL);
    lc_tensor_set set = lc_file_tensors(NULL);
    LC_TRY(lc_adopt_struct(&logits, sizeof logits, given, "lc_logits", error));
    if (logits.dump)
        LC_TRY(lc_adopt_struct(&set, sizeof set, logits.dump, "lc_tensor_set", error));
    side->gpu = LC_NO_GPU;
    side->label = label;
    if (logits.path || set.path)
        return open_file(context, logits.path ? logits.path : set.path, side, error);
    lc_status status = open_arrays(&set, stream, side, error);
    if (status == LC_OK && (logits.data || !logits.dump))
        status = open_array(&logits, stream, side, error);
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
        if (!sequence->tokens && sequence->token_count) {
            sequence->tokens = lc_allocate(sequence->token_count, sizeof *tokens);
            if (!sequence->tokens)
                return lc_out_of_memory(error);
            memcpy(sequence->tokens, tokens, (size_t)sequence->token_count * sizeof *tokens);
        }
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
        free(side->sequences[i].own_rows);
        free(side->sequences[i].tokens);
        free(side->sequences[i].attention_mask);
        free(side->sequences[i].gathered);
    }
    free(side->sequences);
    if (side->array_source.ops && side->array_source.ops->destroy)
        side->array_source.ops->destroy(side->array_source.state);
    lc_dump_close(side->dump);
}

lc_status lc_open_sides(lc_context *context, const lc_logits *golden, const lc_logits *port,
                        const lc_compare_options *options, lc_sides *sides, lc_error *error) {
    void *stream = options->stream;
    LC_TRY(lc_side_open(context, golden, "the golden array", stream, &sides->golden, error));
    LC_TRY(lc_side_open(context, port, "the port array", stream, &sides->port, error));
    lc_logits floor = lc_file_logits(options->noise_floor);
    floor.dump = options->noise_floor_set;
    if (!floor.path && !floor.dump)
        return LC_OK;
    return lc_side_open(context, &floor, "the noise floor", stream, &sides->floor, error);
}

lc_status lc_split_sides(lc_sides *sides, const lc_compare_options *options, lc_wanted_rows wanted,
                         lc_error *error) {
    LC_TRY(lc_split_side(&sides->golden, &sides->port, wanted, error));
    LC_TRY(lc_split_side(&sides->port, &sides->golden, wanted, error));
    if (lc_side_is_open(&sides->floor))
        LC_TRY(lc_split_side(&sides->floor, &sides->golden, wanted, error));
    if (!options->token_count)
        return LC_OK;
    return lc_side_adopt_tokens(&sides->golden, options->tokens, options->token_count, error);
}

lc_status lc_check_sides_unchanged(const lc_sides *sides, lc_error *error) {
    LC_TRY(lc_dump_check_unchanged(sides->golden.dump, error));
    LC_TRY(lc_dump_check_unchanged(sides->port.dump, error));
    return lc_side_is_open(&sides->floor) ? lc_dump_check_unchanged(sides->floor.dump, error)
                                          : LC_OK;
}

void lc_close_sides(lc_sides *sides) {
    lc_side_close(&sides->golden);
    lc_side_close(&sides->port);
    lc_side_close(&sides->floor);
}
