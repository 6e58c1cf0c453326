#include "host/inputs/outputs.h"

#include "golden/reader.h"
#include "host/inputs/positions.h"
#include "host/inputs/tile_markers.h"
#include "preprocess/placeholders.h"

#include <stdlib.h>

const char *lc_image_backend_name(lc_image_backend backend) {
    static const char *const names[] = {"torchvision", "pil", "pil13"};
    return names[backend];
}

static lc_status add_array(void *arrays, const char *name, lc_dtype dtype, lc_shape shape,
                           void **data, lc_error *error) {
    return lc_arrays_add_unfilled(arrays, name, dtype, shape, data, error);
}

static float seconds_per_grid(const lc_pixel_plan *plan) {
    return (float)((double)plan->model.pixels.temporal / plan->options.fps);
}

static lc_status add_times(const lc_pixel_plan *plan, lc_arrays *arrays, lc_error *error) {
    const int64_t frames = plan->visuals[0].layout.frames, temporal = plan->model.pixels.temporal;
    void *data;
    LC_TRY(lc_arrays_add_unfilled(arrays, "frame_indices", LC_DTYPE_I64, (lc_shape){1, {frames}},
                                  &data, error));
    int64_t *indices = data;
    for (int64_t i = 0; i < frames; i++)
        indices[i] = plan->frame_indices[lc_min(i, plan->frame_count - 1)];
    const float seconds = seconds_per_grid(plan);
    if (plan->model.preset.positions == LC_POSITIONS_SECONDS)
        return lc_arrays_add_copy(arrays, lc_name_text(LC_NAME_SECONDS_PER_GRID), LC_DTYPE_F32,
                                  (lc_shape){1, {1}}, &seconds, error);
    if (plan->model.preset.positions != LC_POSITIONS_TIMESTAMPS)
        return LC_OK;
    void *timestamps;
    LC_TRY(lc_arrays_add_unfilled(arrays, "timestamps", LC_DTYPE_F64,
                                  (lc_shape){1, {frames / temporal}}, &timestamps, error));
    for (int64_t i = 0; i < frames; i += temporal)
        ((double *)timestamps)[i / temporal] =
            ((double)indices[i] / plan->options.fps +
             (double)indices[i + temporal - 1] / plan->options.fps) /
            2;
    return LC_OK;
}

/* *expanded is for free(), whatever this returns. */
static lc_status expand_prompt(const lc_pixel_plan *plan, int64_t **expanded, lc_prompt *prompt,
                               lc_error *error) {
    const lc_preprocess_options *options = &plan->options;
    const lc_preset *preset = &plan->model.preset;
    if (options->video && preset->positions == LC_POSITIONS_TIMESTAMPS) {
        int64_t found = 0;
        for (size_t i = 0; i < options->token_count; i++)
            found += options->tokens[i] == preset->vision_ids[LC_VISION_VIDEO];
        if (found == 1 && lc_placeholder_count(&plan->model, plan->visuals) > 1)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "%s writes timestamps as text, so a video's placeholder cannot be "
                           "expanded without its tokenizer: give the expanded tokens",
                           preset->name);
        return LC_OK;
    }
    /* One run of placeholders for each image, or for each of its tiles. */
    const bool is_by_tile = preset->family->mark_tiles != NULL;
    size_t count = 0;
    for (size_t i = 0; i < plan->visual_count; i++)
        count += is_by_tile ? (size_t)lc_tile_count(&plan->tilings[i]) : 1;
    int64_t *needed = lc_allocate((int64_t)count, sizeof *needed);
    if (!needed)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        needed[i] = lc_placeholder_count(&plan->model, &plan->visuals[is_by_tile ? 0 : i]) *
                    (plan->tilings && !is_by_tile ? lc_tile_count(&plan->tilings[i]) : 1);
    const lc_expansion expansion = {options->video ? LC_VISION_VIDEO : LC_VISION_IMAGE, needed,
                                    count};
    int64_t *marked = NULL;
    size_t marked_count = 0;
    lc_status status = is_by_tile ? lc_mark_tiles(plan, &marked, &marked_count, error) : LC_OK;
    if (status == LC_OK)
        status = lc_expand_placeholders(preset, &expansion, marked ? marked : options->tokens,
                                        marked ? marked_count : options->token_count, expanded,
                                        &prompt->length, error);
    prompt->tokens = *expanded;
    free(marked);
    free(needed);
    return status;
}

static lc_status add_prompt(const lc_pixel_plan *plan, lc_arrays *arrays, lc_error *error) {
    lc_prompt prompt = lc_text_prompt(plan->options.tokens, (int64_t)plan->options.token_count);
    const double seconds = seconds_per_grid(plan);
    const lc_tensor *grids = lc_record_tensor(&arrays->record, lc_grids_name(plan->options.video));
    prompt.image_grids = prompt.video_grids = grids ? grids->source.data : NULL;
    prompt.seconds_per_grid = &seconds;
    *(plan->options.video ? &prompt.video_count : &prompt.image_count) =
        grids ? plan->visual_count : 0;
    int64_t *expanded = NULL;
    lc_status status = expand_prompt(plan, &expanded, &prompt, error);
    if (status == LC_OK)
        status = lc_add_positions(&plan->model, &prompt, arrays, error);
    free(expanded);
    return status;
}

lc_status lc_add_outputs(lc_pixel_plan *plan, lc_arrays *arrays, float **values, lc_error *error) {
    void *pixels;
    LC_TRY(plan->model.preset.family->add_outputs(plan, (lc_output_sink){arrays, add_array},
                                                  &pixels, error));
    *values = pixels;
    if (plan->options.video)
        LC_TRY(add_times(plan, arrays, error));
    if (plan->options.token_count)
        LC_TRY(add_prompt(plan, arrays, error));
    LC_TRY(lc_add_model_metadata(&plan->model, arrays, error));
    LC_TRY(lc_record_add_metadata(&arrays->record, "image_backend",
                                  lc_image_backend_name(plan->options.backend), error));
    return lc_record_add_metadata(&arrays->record, "layout", lc_layout_name(plan->options.layout),
                                  error);
}
