/* Plans all sizes from the images' headers, and only then allocates and decodes. */
#include "host/context.h"
#include "host/inputs/frames.h"
#include "host/model/model.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_FPS 24

typedef struct preprocessing {
    lc_context *context;
    lc_pixel_plan plan;
    lc_image_input *inputs;
    size_t input_count;
    lc_arrays *arrays;
} preprocessing;

static const char *find_fault(const lc_preprocess_options *options, const lc_model *model) {
    if ((unsigned)options->backend > LC_IMAGE_BACKEND_PIL13 ||
        (unsigned)options->layout > LC_LAYOUT_CTHW)
        return "unknown backend or layout";
    if (!model->preset.family->takes_layout_and_bounds &&
        (options->layout != LC_LAYOUT_PATCHES || options->min_pixels || options->max_pixels))
        return "--layout, --min-pixels and --max-pixels apply only to Qwen models";
    if (lc_min(options->min_pixels, options->max_pixels) < 0 ||
        lc_max(options->min_pixels, options->max_pixels) > LC_MAX_PIXEL_BOUND)
        return "--min-pixels and --max-pixels must be from 1 to 2^40";
    if (options->max_pixels && options->min_pixels > options->max_pixels)
        return "--min-pixels is above --max-pixels";
    if (options->video && options->backend != LC_IMAGE_BACKEND_TORCHVISION)
        return "Hugging Face has no Pillow backend for video";
    if (!options->video && (options->fps != 0 || options->keep_all_frames))
        return "--fps and --keep-all-frames need --video";
    if (options->fps != 0 && !(options->fps >= 1e-4 && options->fps <= 1e6))
        return "--fps must be from 1e-4 to 1e6";
    return options->token_count && !options->tokens ? "token_count is set, but tokens is not"
                                                    : NULL;
}

static lc_status resolve_options(const lc_preprocess_options *given, lc_pixel_plan *plan,
                                 lc_error *error) {
    lc_preprocess_options *options = &plan->options;
    *options = lc_default_preprocess_options();
    LC_TRY(lc_adopt_struct(options, sizeof *options, given, "lc_preprocess_options", error));
    LC_TRY(lc_load_model(options->model, options->video ? LC_MODEL_FOR_VIDEO : LC_MODEL_FOR_IMAGES,
                         &plan->model, error));
    if (options->backend == LC_IMAGE_BACKEND_USUAL)
        options->backend = plan->model.pixels.filter == LC_FILTER_LANCZOS
                               ? LC_IMAGE_BACKEND_PIL
                               : LC_IMAGE_BACKEND_TORCHVISION;
    const char *fault = find_fault(options, &plan->model);
    if (fault)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s", fault);
    lc_pixel_rules *rules = &plan->model.pixels;
    rules->min_pixels = options->min_pixels ? options->min_pixels : rules->min_pixels;
    rules->max_pixels = options->max_pixels ? options->max_pixels : rules->max_pixels;
    rules->samples_frames &= !options->keep_all_frames;
    options->fps = options->fps != 0 ? options->fps : DEFAULT_FPS;
    return LC_OK;
}

static lc_status check_frame_size(const lc_image_input *first, const lc_image_input *frame,
                                  lc_error *error) {
    const lc_size expected = lc_upright_size(first), size = lc_upright_size(frame);
    if (size.height == expected.height && size.width == expected.width)
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT,
                   "%s: the frame is %d x %d, but the first one is %d x %d", lc_image_name(frame),
                   (int)size.width, (int)size.height, (int)expected.width, (int)expected.height);
}

static lc_status open_inputs(preprocessing *self, const lc_image *images, lc_error *error) {
    lc_pixel_plan *plan = &self->plan;
    plan->frame_count = lc_sample_frames(&plan->model.pixels, (int64_t)self->input_count,
                                         plan->options.fps, plan->frame_indices);
    int64_t next_used = 0;
    for (size_t i = 0; i < self->input_count; i++) {
        /* The caller's lc_image may be shorter than ours. */
        const lc_image *image = (const lc_image *)((const char *)images + i * images->size);
        LC_TRY(lc_open_image(image, i, plan->options.exif, &self->inputs[i], error));
        if (plan->options.video)
            LC_TRY(check_frame_size(self->inputs, &self->inputs[i], error));
        if (next_used < plan->frame_count && plan->frame_indices[next_used] == (int64_t)i)
            next_used++;
        else
            lc_close_image(&self->inputs[i]);
    }
    return LC_OK;
}

static lc_status plan_tiles(const lc_model *model, lc_size source, lc_tiling *tiling,
                            lc_error *error) {
    *tiling = model->preset.family->plan_tiles(&model->pixels, source);
    for (const lc_size *size = tiling->resizes; size < tiling->resizes + tiling->resize_count;
         size++) {
        const lc_status status = lc_check_picture_size(size->height, size->width, error);
        if (status != LC_OK) {
            lc_prefix_error(error, "once resized");
            return status;
        }
    }
    return LC_OK;
}

static lc_status plan_sizes(preprocessing *self, lc_error *error) {
    lc_pixel_plan *plan = &self->plan;
    const int64_t frames = plan->options.video ? plan->frame_count : 1;
    plan->visual_count = plan->options.video ? 1 : self->input_count;
    for (size_t i = 0; i < plan->visual_count; i++) {
        lc_size size;
        const lc_size source = lc_upright_size(&self->inputs[i]);
        lc_status status = lc_target_size(&plan->model, source, frames, &size, error);
        if (status == LC_OK && plan->model.preset.family->plan_tiles)
            status = plan_tiles(&plan->model, source, &plan->tilings[i], error);
        if (status != LC_OK) {
            lc_prefix_error(error, "%s", lc_image_name(&self->inputs[i]));
            return status;
        }
        plan->visuals[i].layout =
            lc_make_pixel_layout(&plan->model, plan->options.layout, frames, size);
    }
    return LC_OK;
}

static lc_status run(preprocessing *self, const lc_image *images,
                     const lc_preprocess_options *options, lc_error *error) {
    lc_pixel_plan *plan = &self->plan;
    LC_TRY(resolve_options(options, plan, error));
    if (plan->model.lacks_processor_config)
        lc_add_message(&self->arrays->warnings,
                       "%s has no preprocessor_config.json, so the %s preset was used",
                       plan->options.model, plan->model.preset.name);
    if (plan->model.pixels.filter == LC_FILTER_LANCZOS &&
        plan->options.backend == LC_IMAGE_BACKEND_TORCHVISION) {
        plan->model.pixels.filter = LC_FILTER_BICUBIC;
        lc_add_message(
            &self->arrays->warnings,
            "%s asks for Lanczos, but this backend resizes with bicubic, as Hugging Face does with "
            "torchvision before 0.27; its default for this model is --backend pil",
            plan->model.preset.name);
    }
    if (plan->model.preset.family->plan_tiles &&
        !(plan->tilings = lc_allocate((int64_t)self->input_count, sizeof *plan->tilings)))
        return lc_out_of_memory(error);
    self->inputs = lc_allocate((int64_t)self->input_count, sizeof *self->inputs);
    plan->visuals = lc_allocate((int64_t)self->input_count, sizeof *plan->visuals);
    plan->frame_indices = lc_allocate((int64_t)self->input_count, sizeof *plan->frame_indices);
    if (!self->inputs || !plan->visuals || !plan->frame_indices)
        return lc_out_of_memory(error);
    LC_TRY(open_inputs(self, images, error));
    LC_TRY(plan_sizes(self, error));
    float *values;
    LC_TRY(lc_add_outputs(plan, self->arrays, &values, error));
    return lc_render_frames(&self->context->options, plan, self->inputs, values,
                            &self->arrays->warnings, error);
}

lc_status lc_preprocess(lc_context *context, const lc_image *images, size_t image_count,
                        const lc_preprocess_options *options, lc_arrays **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !images || !image_count || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, an image and a place for the result are needed");
    LC_TRY(lc_arrays_create(result, error));
    preprocessing self = {.context = context, .input_count = image_count, .arrays = *result};
    const lc_status status = run(&self, images, options, error);
    for (size_t i = 0; self.inputs && i < image_count; i++)
        lc_close_image(&self.inputs[i]);
    free(self.inputs);
    free(self.plan.visuals);
    free(self.plan.tilings);
    free(self.plan.frame_indices);
    return lc_arrays_finish(result, status, error);
}

lc_status lc_convert_layout(const char *model_name, lc_grid grid, lc_layout from,
                            const float *values, size_t count, lc_layout to, float *converted,
                            lc_error *error) {
    lc_model model;
    LC_TRY(lc_load_model(model_name, LC_MODEL_FOR_IMAGES, &model, error));
    if (!values || !converted || (unsigned)from > LC_LAYOUT_CTHW || (unsigned)to > LC_LAYOUT_CTHW ||
        !model.preset.family->takes_layout_and_bounds)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "two buffers, two layouts and a Qwen model are needed");
    LC_TRY(lc_check_grid(&model, grid, error));
    const lc_pixel_layout source = lc_layout_of_grid(&model, from, grid),
                          target = lc_layout_of_grid(&model, to, grid);
    if ((int64_t)count != lc_layout_values(&source))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the grid has %zu values, not %zu",
                       (size_t)lc_layout_values(&source), count);
    lc_rearrange(&source, values, &target, converted);
    return LC_OK;
}
