/* Gemma 4: a budget of tokens, and patches in raster order, padded to that budget. */
#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const lc_family lc_gemma4_family;

static const lc_pixel_rules gemma4 = {LC_RESCALED, .std = {1, 1, 1}, .patch = 16,
                                      .merge = 3,  .temporal = 1,    .soft_tokens = 280};

#define GEMMA4(known_as, type)                                                                     \
    .name = (known_as), .model_type = (type), .vision_ids = {255999, 258882, 258880, 258884},      \
    .family = &lc_gemma4_family, .positions = LC_POSITIONS_PLAIN, .image = &gemma4,                \
    .class_image = &gemma4

static const lc_preset presets[] = {
    {GEMMA4("gemma4", "gemma4")},
    {GEMMA4("diffusion-gemma", "diffusion_gemma"), .is_variant = true}};

static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    lc_require_plain_resize(settings);
    lc_setting_integer(settings, "patch_size", 1, LC_MAX_PATCH_FACTOR, &rules->patch);
    lc_setting_integer(settings, "pooling_kernel_size", 1, LC_MAX_PATCH_FACTOR, &rules->merge);
    lc_setting_integer(settings, "max_soft_tokens", 1, LC_MAX_SOFT_TOKENS, &rules->soft_tokens);
}

/* Keeps Hugging Face's order of operations, because its rounding errors decide sizes. */
static lc_status choose_size(const lc_pixel_rules *rules, lc_size source, int64_t frames,
                             lc_size *target, lc_error *error) {
    (void)frames;
    const int64_t side = rules->patch * rules->merge, budget = rules->soft_tokens * side * side;
    const double scale = sqrt((double)budget / (double)(source.height * source.width));
    int64_t rows = (int64_t)(scale * (double)source.height / (double)side);
    int64_t columns = (int64_t)(scale * (double)source.width / (double)side);
    if (rows == 0) {
        rows = 1;
        columns = lc_min(source.width / source.height, rules->soft_tokens);
    } else if (columns == 0) {
        columns = 1;
        rows = lc_min(source.height / source.width, rules->soft_tokens);
    }
    if (rows * columns > rules->soft_tokens)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "the image does not fit the budget of %" PRId64 " tokens",
                       rules->soft_tokens);
    *target = (lc_size){rows * side, columns * side};
    return LC_OK;
}

static int64_t patch_values(const lc_pixel_rules *rules) {
    return 3 * rules->patch * rules->patch;
}

static lc_status add_outputs(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error) {
    const lc_pixel_rules *rules = &plan->model.pixels;
    const int64_t count = (int64_t)plan->visual_count, width = patch_values(rules);
    const int64_t patches = rules->soft_tokens * rules->merge * rules->merge;
    void *positions, *soft_tokens;
    LC_TRY(sink.add(sink.arrays, lc_name_text(LC_NAME_PIXELS), LC_DTYPE_F32,
                    (lc_shape){3, {count, patches, width}}, values, error));
    LC_TRY(sink.add(sink.arrays, lc_name_text(LC_NAME_IMAGE_POSITION_IDS), LC_DTYPE_I64,
                    (lc_shape){3, {count, patches, 2}}, &positions, error));
    LC_TRY(sink.add(sink.arrays, "num_soft_tokens_per_image", LC_DTYPE_I64, (lc_shape){1, {count}},
                    &soft_tokens, error));
    int64_t *position = positions;
    for (int64_t i = 0; i < count; i++) {
        lc_visual *visual = &plan->visuals[i];
        const lc_grid grid = lc_grid_of_layout(&visual->layout);
        const int64_t used = grid.h * grid.w;
        visual->offset = i * patches * width;
        memset((float *)*values + visual->offset + used * width, 0,
               (size_t)((patches - used) * width) * sizeof(float));
        ((int64_t *)soft_tokens)[i] = lc_placeholder_count(&plan->model, visual);
        for (int64_t patch = 0; patch < patches; patch++) {
            *position++ = patch < used ? patch % grid.w : -1;
            *position++ = patch < used ? patch / grid.w : -1;
        }
    }
    return LC_OK;
}

static lc_evidence find_evidence(const lc_pixel_rules *rules, const lc_record *record,
                                 const lc_tensor *pixels) {
    if (lc_size_from_end(pixels, 0) != patch_values(rules))
        return LC_RULED_OUT;
    return lc_record_named(record, LC_NAME_IMAGE_POSITION_IDS) ? LC_SHOWN : LC_POSSIBLE;
}

/* Each image's grid is given by the largest (x, y) of its patches. */
static lc_status place_padded(const lc_pixel_source *source, const int64_t *positions,
                              lc_dump_pixels *pixels, lc_error *error) {
    const lc_model *model = source->model;
    const lc_tensor *tensor = source->tensor;
    const int64_t patches = lc_size_from_end(tensor, 1),
                  each = patches * lc_size_from_end(tensor, 0);
    for (int64_t offset = 0; offset < lc_shape_count(&tensor->shape); offset += each) {
        lc_grid grid = {1, 0, 0};
        for (int64_t patch = 0; patch < patches; patch++, positions += 2) {
            grid.w = lc_max(grid.w, positions[0] + 1);
            grid.h = lc_max(grid.h, positions[1] + 1);
        }
        LC_TRY(lc_check_grid(model, grid, error));
        if (grid.h * grid.w > patches)
            return lc_refuse_pixel_shape(source, error);
        LC_TRY(lc_add_visual(pixels, lc_layout_of_grid(model, LC_LAYOUT_PATCHES, grid), offset,
                             error));
    }
    return LC_OK;
}

static lc_status find_visuals(const lc_pixel_source *source, lc_dump_pixels *pixels,
                              lc_error *error) {
    const lc_tensor *tensor = source->tensor;
    const lc_tensor *positions = lc_record_named(source->record, LC_NAME_IMAGE_POSITION_IDS);
    const int64_t width = patch_values(&source->model->pixels);
    if (!positions)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' comes without %s", tensor->name,
                       lc_name_text(LC_NAME_IMAGE_POSITION_IDS));
    if (lc_size_from_end(tensor, 0) != width ||
        lc_shape_count(&positions->shape) != 2 * (lc_shape_count(&tensor->shape) / width))
        return lc_refuse_pixel_shape(source, error);
    int64_t *values;
    LC_TRY(lc_tensor_read_integers(positions, &values, error));
    const lc_status status = place_padded(source, values, pixels, error);
    free(values);
    return status;
}

const lc_family lc_gemma4_family = {
    .name = "Gemma 4",
    .presets = presets,
    .preset_count = LC_COUNT_OF(presets),
    .processor_class = "Gemma4Image",
    .read_processor = read_processor,
    .arrangement = LC_RASTER_PATCHES,
    .choose_size = choose_size,
    .add_outputs = add_outputs,
    .find_evidence = find_evidence,
    .find_visuals = find_visuals,
    .adds_markers = true,
    .token_grid = lc_merged_grid,
};
