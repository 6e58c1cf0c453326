#include "host/inputs/positions.h"

#include "golden/names.h"
#include "golden/reader.h"
#include "host/case/suspicions.h"
#include "host/model/model.h"

#include <stdio.h>

lc_status lc_add_positions(const lc_model *model, const lc_prompt *prompt, lc_arrays *arrays,
                           lc_error *error) {
    const int64_t batch = prompt->batch, length = prompt->length;
    const lc_shape tokens = batch == 1 ? (lc_shape){1, {length}} : (lc_shape){2, {batch, length}};
    const lc_shape axes =
        batch == 1 ? (lc_shape){2, {3, length}} : (lc_shape){3, {3, batch, length}};
    void *ids, *deltas;
    LC_TRY(lc_arrays_add_unfilled(arrays, lc_name_text(LC_NAME_POSITION_IDS), LC_DTYPE_I64, axes,
                                  &ids, error));
    LC_TRY(lc_arrays_add_unfilled(arrays, lc_name_text(LC_NAME_ROPE_DELTA), LC_DTYPE_I64,
                                  (lc_shape){1, {batch}}, &deltas, error));
    LC_TRY(lc_build_positions(model, prompt, ids, deltas, error));
    LC_TRY(lc_arrays_add_copy(arrays, lc_name_text(LC_NAME_TOKENS), LC_DTYPE_I64, tokens,
                              prompt->tokens, error));
    if (!prompt->attention_mask)
        return LC_OK;
    lc_warn_of_prompt(prompt, &arrays->warnings);
    return lc_arrays_add_copy(arrays, lc_name_text(LC_NAME_ATTENTION_MASK), LC_DTYPE_I64, tokens,
                              prompt->attention_mask, error);
}

lc_status lc_add_model_metadata(const lc_model *model, lc_arrays *arrays, lc_error *error) {
    const int64_t *ids = model->preset.vision_ids;
    char text[64];
    snprintf(text, sizeof text, "%d,%d,%d,%d", (int)ids[0], (int)ids[1], (int)ids[2], (int)ids[3]);
    LC_TRY(lc_record_add_metadata(&arrays->record, "preset", model->preset.name, error));
    return lc_record_add_metadata(&arrays->record, lc_name_text(LC_NAME_VISION_TOKEN_IDS), text,
                                  error);
}

static lc_status add_grids(lc_arrays *arrays, const char *name, const lc_grid *grids, size_t count,
                           lc_error *error) {
    return count ? lc_arrays_add_copy(arrays, name, LC_DTYPE_I64,
                                      (lc_shape){2, {(int64_t)count, 3}}, grids, error)
                 : LC_OK;
}

static lc_status fill(const char *model_name, const lc_prompt *given, lc_arrays *arrays,
                      lc_error *error) {
    lc_prompt prompt = lc_text_prompt(NULL, 0);
    LC_TRY(lc_adopt_struct(&prompt, sizeof prompt, given, "lc_prompt", error));
    if (!prompt.tokens || prompt.batch < 1 || prompt.length < 1)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the prompt has no tokens");
    if ((prompt.image_count && !prompt.image_grids) || (prompt.video_count && !prompt.video_grids))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the prompt counts grids that it does not give");
    lc_model model;
    LC_TRY(lc_load_model(model_name, LC_MODEL_FOR_POSITIONS, &model, error));
    LC_TRY(lc_add_positions(&model, &prompt, arrays, error));
    LC_TRY(add_grids(arrays, lc_name_text(LC_NAME_IMAGE_GRIDS), prompt.image_grids,
                     prompt.image_count, error));
    LC_TRY(add_grids(arrays, lc_name_text(LC_NAME_VIDEO_GRIDS), prompt.video_grids,
                     prompt.video_count, error));
    return lc_add_model_metadata(&model, arrays, error);
}

lc_status lc_positions(const char *model, const lc_prompt *prompt, lc_arrays **result,
                       lc_error *error) {
    if (!result)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a place for the result is needed");
    LC_TRY(lc_arrays_create(result, error));
    return lc_arrays_finish(result, fill(model, prompt, *result, error), error);
}
