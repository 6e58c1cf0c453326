#include "host/case/dump_prompt.h"

#include "core/dtype.h"

#include <inttypes.h>
#include <stdlib.h>

const lc_tensor *lc_record_tokens(const lc_record *record) {
    return lc_record_named(record, LC_NAME_TOKENS);
}

static lc_status refuse_shape(const lc_tensor *tensor, const char *expected, lc_error *error) {
    return lc_fail(error, LC_ERROR_FORMAT, "'%s' is %s, but must be %s", tensor->name,
                   lc_describe_shape(&tensor->shape).text, expected);
}

static lc_status read_integers(const lc_tensor *tensor, const int64_t **values, lc_error *error) {
    int64_t *read;
    const lc_status status = lc_tensor_read_integers(tensor, &read, error);
    *values = read;
    return status;
}

lc_status lc_read_prompt(const lc_record *record, const lc_tensor *tokens, lc_prompt *prompt,
                         lc_error *error) {
    *prompt = lc_text_prompt(NULL, 0);
    const int64_t count = lc_shape_count(&tokens->shape);
    if (tokens->shape.rank < 1 || tokens->shape.rank > 2 || count == 0)
        return refuse_shape(tokens, "[T] or [B, T]", error);
    prompt->length = tokens->shape.sizes[tokens->shape.rank - 1];
    prompt->batch = count / prompt->length;
    LC_TRY(read_integers(tokens, &prompt->tokens, error));
    const lc_tensor *mask = lc_record_named(record, LC_NAME_ATTENTION_MASK);
    if (mask && lc_shape_count(&mask->shape) != count)
        return refuse_shape(mask, "shaped like the tokens", error);
    if (mask)
        LC_TRY(read_integers(mask, &prompt->attention_mask, error));
    LC_TRY(lc_read_grids(record, lc_name_text(LC_NAME_IMAGE_GRIDS), &prompt->image_grids,
                         &prompt->image_count, error));
    LC_TRY(lc_read_grids(record, lc_name_text(LC_NAME_VIDEO_GRIDS), &prompt->video_grids,
                         &prompt->video_count, error));
    const lc_tensor *seconds = lc_record_named(record, LC_NAME_SECONDS_PER_GRID);
    if (!seconds)
        return LC_OK;
    if (lc_shape_count(&seconds->shape) != (int64_t)prompt->video_count)
        return refuse_shape(seconds, "as long as video_grid_thw", error);
    double *values;
    LC_TRY(lc_tensor_read_doubles(seconds, &values, error));
    prompt->seconds_per_grid = values;
    return LC_OK;
}

void lc_free_prompt(lc_prompt *prompt) {
    free((void *)prompt->tokens);
    free((void *)prompt->attention_mask);
    free((void *)prompt->image_grids);
    free((void *)prompt->video_grids);
    free((void *)prompt->seconds_per_grid);
    *prompt = lc_text_prompt(NULL, 0);
}

typedef struct id_order {
    lc_shape shape;
    int64_t first, axis_step, token_step;
} id_order;

static bool find_order(const lc_tensor *tensor, int64_t batch, int64_t length, id_order *found) {
    const int64_t count = batch * length;
    const id_order axes_last = {{3, {batch, length, 3}}, 0, 1, 3};
    const id_order axes_first = {{3, {3, batch, length}}, 0, count, 1};
    /* Only the type tells these two apart at [3, 3, 3]. */
    const bool is_float = lc_dtype_is_float(tensor->source.dtype);
    const id_order orders[] = {
        is_float ? axes_last : axes_first,
        is_float ? axes_first : axes_last,
        {{3, {4, batch, length}}, count, count, 1}, /* the first row counts tokens */
        {{2, {batch, length}}, 0, 0, 1},
        {{1, {count}}, 0, 0, 1},
        {{2, {3, count}}, 0, count, 1},
        {{2, {count, 3}}, 0, 1, 3}};
    for (size_t i = 0; i < LC_COUNT_OF(orders); i++) {
        *found = orders[i];
        if (lc_shapes_equal(&tensor->shape, &found->shape))
            return true;
    }
    return false;
}

lc_status lc_read_position_ids(const lc_tensor *tensor, int64_t batch, int64_t length, double **ids,
                               lc_error *error) {
    id_order order;
    *ids = NULL;
    if (!find_order(tensor, batch, length, &order))
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "'%s' is %s, which does not fit tokens of [%" PRId64 ", %" PRId64 "]",
                       tensor->name, lc_describe_shape(&tensor->shape).text, batch, length);
    double *stored;
    LC_TRY(lc_tensor_read_doubles(tensor, &stored, error));
    const int64_t count = batch * length;
    *ids = lc_allocate(3 * count, sizeof **ids);
    for (int64_t i = 0; *ids && i < 3 * count; i++)
        (*ids)[i] =
            stored[order.first + i / count * order.axis_step + i % count * order.token_step];
    free(stored);
    return *ids ? LC_OK : lc_out_of_memory(error);
}
