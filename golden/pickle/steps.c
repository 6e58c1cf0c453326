/* generate() returns its logits as a tuple with one [B, V] for each step, beside the `sequences` of
 * the prompt and the generated tokens. */
#include "core/dtype.h"
#include "golden/names.h"
#include "golden/pickle/stages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* [B, steps, width], from sources that other tensors of the record own. */
typedef struct joined {
    int64_t count, width;
    lc_source steps[];
} joined;

static lc_status read_joined(const lc_source *source, int64_t first, int64_t count, void *buffer,
                             lc_error *error) {
    const joined *self = source->state;
    for (int64_t at = first, part; at < first + count; at += part) {
        const int64_t row = at / self->width, column = at % self->width;
        part = lc_min(self->width - column, first + count - at);
        LC_TRY(lc_source_read(
            &self->steps[row % self->count], row / self->count * self->width + column, part,
            (char *)buffer + (size_t)(at - first) * lc_dtype_size(source->dtype), error));
    }
    return LC_OK;
}

static lc_status add_joined(lc_record *record, lc_name name, const lc_tensor *steps, int64_t count,
                            int64_t width, lc_shape shape, lc_error *error) {
    static const lc_source_ops ops = {.read = read_joined, .destroy = free};
    joined *self = malloc(sizeof *self + (size_t)count * sizeof *self->steps);
    if (!self)
        return lc_out_of_memory(error);
    *self = (joined){count, width};
    for (int64_t i = 0; i < count; i++)
        self->steps[i] = steps[i].source;
    const lc_source source = {.dtype = steps->source.dtype, .ops = &ops, .state = self};
    return lc_record_add_tensor(record, lc_name_text(name), &shape, &source, error);
}

/* NULL unless all are there, one after another and alike. */
static const lc_tensor *find_steps(const lc_record *record, int64_t count) {
    const lc_tensor *first = lc_record_tensor(record, "logits.0");
    if (!first || count > record->tensors + record->tensor_count - first || !first->shape.rank ||
        !lc_shape_count(&first->shape))
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "logits.%" PRId64, i);
        if (strcmp(first[i].name, name) != 0 || first[i].source.dtype != first->source.dtype ||
            !lc_shapes_equal(&first[i].shape, &first->shape))
            return NULL;
    }
    return first;
}

lc_status lc_join_steps(lc_record *record, int64_t step_count, lc_error *error) {
    const lc_tensor *steps = find_steps(record, step_count),
                    *sequences = lc_record_tensor(record, "sequences");
    if (!steps)
        return LC_OK;
    const int64_t width = steps->shape.sizes[steps->shape.rank - 1],
                  batch = lc_shape_count(&steps->shape) / width;
    const lc_shape shape = {3, {batch, step_count, width}};
    const bool is_generated =
        sequences && sequences->shape.rank == 2 && sequences->shape.sizes[0] == batch &&
        sequences->shape.sizes[1] > step_count && !lc_record_named(record, LC_NAME_TOKENS);
    /* Several rows in each could as well be whole prompts. */
    if ((batch > 1 && !is_generated) || !lc_shape_is_valid(&shape, steps->source.dtype))
        return LC_OK;
    const lc_tensor tokens = is_generated ? *sequences : (lc_tensor){0};
    LC_TRY(add_joined(record, LC_NAME_LOGITS, steps, step_count, width, shape, error));
    if (!is_generated)
        return LC_OK;
    const int64_t length = tokens.shape.sizes[1];
    LC_TRY(add_joined(record, LC_NAME_TOKENS, &tokens, 1, length, tokens.shape, error));
    LC_TRY(lc_record_add_count(record, LC_FIRST_ROW_KEY, length - step_count - 1, error));
    return lc_record_add_count(record, LC_PROMPT_TOKENS_KEY, length - step_count, error);
}
