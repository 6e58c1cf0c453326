#include "host/inputs/outputs.h"

#include "golden/reader.h"
#include "host/inputs/positions.h"
#include "preprocess/placeholders.h"

#include <stdlib.h>
#include <string.h>

const char *lc_image_backend_name(lc_image_backend backend) {
    static const char *const names[] = {"torchvision", "pil", "pil13"};
    return names[backend];
}

const char *lc_layout_name(lc_layout layout) {
    return layout == LC_LAYOUT_CTHW ? "cthw" : layout == LC_LAYOUT_MAXTEXT ? "maxtext" : "patches";
}

/* Gemma 4 pads every image to this many. */
static int64_t padded_patches(const lc_pixel_rules *rules) {
    return rules->soft_tokens * rules->merge * rules->merge;
}

static int64_t placeholder_count(const lc_model *model, const lc_visual *visual) {
    if (model->preset.family == LC_FAMILY_GEMMA3)
        return model->pixels.soft_tokens;
    const lc_grid grid = lc_grid_of_layout(&visual->layout);
    return grid.t * grid.h * grid.w / (model->pixels.merge * model->pixels.merge);
}

static lc_status shape_of_planes(const lc_pixel_plan *plan, lc_shape *shape, lc_error *error) {
    const lc_pixel_layout *first = &plan->visuals[0].layout;
    for (size_t i = 1; i < plan->visual_count; i++)
        if (plan->visuals[i].layout.height != first->height ||
            plan->visuals[i].layout.width != first->width)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "the %s layout needs images of one grid, but image %zu has another",
                           lc_layout_name(plan->options.layout), i + 1);
    if (plan->visual_count == 1)
        *shape = (lc_shape){4, {3, first->frames, first->height, first->width}};
    else
        *shape = (lc_shape){
            5, {(int64_t)plan->visual_count, 3, first->frames, first->height, first->width}};
    return LC_OK;
}

static lc_status add_pixels(lc_pixel_plan *plan, lc_arrays *arrays, float **values,
                            lc_error *error) {
    const lc_pixel_rules *rules = &plan->model.pixels;
    const lc_family family = plan->model.preset.family;
    const int64_t count = (int64_t)plan->visual_count,
                  patch_values = 3 * rules->temporal * rules->patch * rules->patch;
    const int64_t padded = family == LC_FAMILY_GEMMA4 ? padded_patches(rules) * patch_values : 0;
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        plan->visuals[i].offset = total;
        total += lc_max(padded, lc_layout_values(&plan->visuals[i].layout));
    }
    lc_shape shape = {2, {total / patch_values, patch_values}};
    if (family == LC_FAMILY_GEMMA3)
        shape = (lc_shape){4, {count, 3, rules->height, rules->width}};
    else if (family == LC_FAMILY_GEMMA4)
        shape = (lc_shape){3, {count, padded_patches(rules), patch_values}};
    else if (plan->options.layout != LC_LAYOUT_PATCHES)
        LC_TRY(shape_of_planes(plan, &shape, error));
    void *data;
    LC_TRY(lc_arrays_add_unfilled(arrays, lc_pixels_name(plan->options.video), LC_DTYPE_F32, shape,
                                  &data, error));
    *values = data;
    for (int64_t i = 0; i < count && padded; i++) {
        const int64_t used = lc_layout_values(&plan->visuals[i].layout);
        memset(*values + plan->visuals[i].offset + used, 0,
               (size_t)(padded - used) * sizeof **values);
    }
    return LC_OK;
}

static lc_status add_integers(lc_arrays *arrays, const char *name, lc_shape shape, int64_t **values,
                              lc_error *error) {
    void *data = NULL;
    const lc_status status =
        lc_arrays_add_unfilled(arrays, name, LC_DTYPE_I64, shape, &data, error);
    *values = data;
    return status;
}

static lc_status add_gemma4_geometry(const lc_pixel_plan *plan, lc_arrays *arrays,
                                     lc_error *error) {
    const int64_t count = (int64_t)plan->visual_count,
                  patches = padded_patches(&plan->model.pixels);
    int64_t *positions, *soft_tokens;
    LC_TRY(add_integers(arrays, "image_position_ids", (lc_shape){3, {count, patches, 2}},
                        &positions, error));
    LC_TRY(add_integers(arrays, "num_soft_tokens_per_image", (lc_shape){1, {count}}, &soft_tokens,
                        error));
    for (int64_t i = 0; i < count; i++) {
        const lc_grid grid = lc_grid_of_layout(&plan->visuals[i].layout);
        soft_tokens[i] = placeholder_count(&plan->model, &plan->visuals[i]);
        for (int64_t patch = 0; patch < patches; patch++) {
            *positions++ = patch < grid.h * grid.w ? patch % grid.w : -1;
            *positions++ = patch < grid.h * grid.w ? patch / grid.w : -1;
        }
    }
    return LC_OK;
}

/* *grids stays NULL for a model that has none. */
static lc_status add_geometry(const lc_pixel_plan *plan, lc_arrays *arrays, lc_grid **grids,
                              lc_error *error) {
    const int64_t count = (int64_t)plan->visual_count;
    int64_t *values;
    if (plan->model.preset.family == LC_FAMILY_GEMMA4)
        return add_gemma4_geometry(plan, arrays, error);
    if (plan->model.preset.family == LC_FAMILY_GEMMA3) {
        LC_TRY(add_integers(arrays, "num_crops", (lc_shape){1, {count}}, &values, error));
        memset(values, 0, (size_t)count * sizeof *values);
        return LC_OK;
    }
    LC_TRY(add_integers(arrays, lc_grids_name(plan->options.video), (lc_shape){2, {count, 3}},
                        &values, error));
    *grids = (lc_grid *)values;
    for (int64_t i = 0; i < count; i++)
        (*grids)[i] = lc_grid_of_layout(&plan->visuals[i].layout);
    return LC_OK;
}

static float seconds_per_grid(const lc_pixel_plan *plan) {
    return (float)((double)plan->model.pixels.temporal / plan->options.fps);
}

static lc_status add_times(const lc_pixel_plan *plan, lc_arrays *arrays, lc_error *error) {
    const int64_t frames = plan->visuals[0].layout.frames, temporal = plan->model.pixels.temporal;
    int64_t *indices;
    LC_TRY(add_integers(arrays, "frame_indices", (lc_shape){1, {frames}}, &indices, error));
    for (int64_t i = 0; i < frames; i++)
        indices[i] = plan->frame_indices[lc_min(i, plan->frame_count - 1)];
    const float seconds = seconds_per_grid(plan);
    if (plan->model.preset.positions == LC_POSITIONS_SECONDS)
        return lc_arrays_add_copy(arrays, "second_per_grid_ts", LC_DTYPE_F32, (lc_shape){1, {1}},
                                  &seconds, error);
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
        if (found == 1 && placeholder_count(&plan->model, plan->visuals) > 1)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "%s writes timestamps as text, so a video's placeholder cannot be "
                           "expanded without its tokenizer: give the expanded tokens",
                           preset->name);
        return LC_OK;
    }
    int64_t *needed = lc_allocate((int64_t)plan->visual_count, sizeof *needed);
    if (!needed)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < plan->visual_count; i++)
        needed[i] = placeholder_count(&plan->model, &plan->visuals[i]);
    const lc_expansion expansion = {options->video ? LC_VISION_VIDEO : LC_VISION_IMAGE, needed,
                                    plan->visual_count};
    const lc_status status =
        lc_expand_placeholders(preset, &expansion, options->tokens, options->token_count, expanded,
                               &prompt->length, error);
    prompt->tokens = *expanded;
    free(needed);
    return status;
}

static lc_status add_prompt(const lc_pixel_plan *plan, const lc_grid *grids, lc_arrays *arrays,
                            lc_error *error) {
    lc_prompt prompt = lc_text_prompt(plan->options.tokens, (int64_t)plan->options.token_count);
    const double seconds = seconds_per_grid(plan);
    prompt.image_grids = prompt.video_grids = grids;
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
    lc_grid *grids = NULL;
    LC_TRY(add_pixels(plan, arrays, values, error));
    LC_TRY(add_geometry(plan, arrays, &grids, error));
    if (plan->options.video)
        LC_TRY(add_times(plan, arrays, error));
    if (plan->options.token_count)
        LC_TRY(add_prompt(plan, grids, arrays, error));
    LC_TRY(lc_add_model_metadata(&plan->model, arrays, error));
    LC_TRY(lc_record_add_metadata(&arrays->record, "image_backend",
                                  lc_image_backend_name(plan->options.backend), error));
    return lc_record_add_metadata(&arrays->record, "layout", lc_layout_name(plan->options.layout),
                                  error);
}
