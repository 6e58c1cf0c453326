#include "host/case/dump_pixels.h"

#include "core/dtype.h"
#include "core/error.h"

#include <math.h>
#include <stdlib.h>

/* The span of values under ImageNet's normalisation, the widest of the usual ones. */
#define WIDEST_SPAN (1 / 0.224)
#define SURVEYED_AT_ONCE (1 << 16)

lc_status lc_find_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error) {
    *pixels = (lc_dump_pixels){.tensor = tensor, .is_video = lc_is_video(tensor)};
    const lc_pixel_source source = {model, record, tensor, plane_layout};
    if (lc_shape_count(&tensor->shape) == 0)
        return lc_refuse_pixel_shape(&source, error);
    /* These have as many values as the patches, and would be read as those. */
    if (pixels->is_video && !model->lacks_pixel_rules && tensor->shape.rank > 3 &&
        lc_size_from_end(tensor, 2) == 3)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s' is %s; save a video's frames as [3, frames, height, width]",
                       tensor->name, lc_describe_shape(&tensor->shape).text);
    const lc_status status = lc_pixel_family(model)->find_visuals(&source, pixels, error);
    if (status != LC_ERROR_INCOMPARABLE || pixels->is_video || lc_size_from_end(tensor, 2) != 3)
        return status;
    /* Engines that cut the patches inside the model, as llama.cpp does, dump plain pictures. */
    lc_free_pixels(pixels);
    return lc_find_pictures(&source, pixels, error);
}

int64_t lc_clip_frames(const lc_pixel_layout *layout) {
    const int64_t group = 3 * layout->temporal * layout->height * layout->width;
    return lc_max(LC_CLIP_VALUES / group, 1) * layout->temporal;
}

lc_status lc_read_clip(const lc_dump_pixels *pixels, size_t visual, int64_t first_frame,
                       int64_t frames, lc_clip *clip, lc_error *error) {
    const lc_visual *whole = &pixels->visuals[visual];
    const int64_t group = whole->layout.temporal;
    *clip = (lc_clip){NULL, whole->layout, first_frame / group * group};
    clip->layout.frames =
        lc_min(lc_divide_up(first_frame + frames, group) * group, whole->layout.frames) -
        clip->first_frame;
    clip->values = lc_allocate_unfilled(lc_layout_values(&clip->layout), sizeof *clip->values);
    if (!clip->values)
        return lc_out_of_memory(error);
    /* Planes keep each channel's frames together, and patches each group's channels. */
    const int runs = whole->layout.arrangement == LC_PLANES ? 3 : 1;
    const int64_t length = lc_layout_values(&clip->layout) / runs;
    for (int run = 0; run < runs; run++) {
        const lc_pixel first = {clip->first_frame, 0, 0, run};
        LC_TRY(lc_source_read_floats(&pixels->tensor->source,
                                     whole->offset + lc_pixel_offset(&whole->layout, first), length,
                                     clip->values + run * length, error));
    }
    return LC_OK;
}

lc_status lc_survey_pixels(const lc_tensor *tensor, lc_pixel_survey *survey, lc_error *error) {
    *survey = (lc_pixel_survey){0};
    float *values = lc_allocate_unfilled(SURVEYED_AT_ONCE, sizeof *values);
    lc_status status = values ? LC_OK : lc_out_of_memory(error);
    const int64_t total = lc_shape_count(&tensor->shape);
    bool fits_bf16 = true, fits_f16 = true;
    for (int64_t first = 0; first < total && status == LC_OK; first += SURVEYED_AT_ONCE) {
        const int64_t count = lc_min(SURVEYED_AT_ONCE, total - first);
        status = lc_source_read_floats(&tensor->source, first, count, values, error);
        for (const float *value = values; status == LC_OK && value < values + count; value++) {
            if (!isfinite(*value))
                continue;
            survey->least = *value < survey->least ? *value : survey->least;
            survey->peak = fabsf(*value) > survey->peak ? fabsf(*value) : survey->peak;
            fits_bf16 = fits_bf16 && lc_round_to_dtype(LC_DTYPE_BF16, *value) == *value;
            fits_f16 = fits_f16 && lc_round_to_dtype(LC_DTYPE_F16, *value) == *value;
        }
    }
    survey->precision = fits_bf16 ? LC_DTYPE_BF16 : fits_f16 ? LC_DTYPE_F16 : LC_DTYPE_F32;
    free(values);
    return status;
}

void lc_scale_to_range(const lc_pixel_survey *survey, lc_pixel_rules *rules) {
    const double least = survey->least, peak = survey->peak;
    const double span = peak <= 1.001         ? (least < 0 ? 2 : 1)
                        : peak <= WIDEST_SPAN ? WIDEST_SPAN
                        : least < 0           ? 2 * peak
                                              : fmax(peak, 255);
    rules->rescales = rules->normalises = true;
    rules->rescale_factor = 1.0 / 255;
    for (int channel = 0; channel < 3; channel++) {
        rules->mean[channel] = least < 0 ? 0.5 : 0;
        rules->std[channel] = 1 / span;
    }
}

void lc_free_pixels(lc_dump_pixels *pixels) {
    free(pixels->visuals);
    pixels->visuals = NULL;
    pixels->visual_count = 0;
}
