#include "host/diagnose/pixels/side.h"

#include "core/dtype.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES 4096

const lc_normalisation lc_normalisations[LC_NORMALISATION_COUNT] = {
    {"0.5 and 0.5", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
    {"CLIP's", {0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}},
    {"ImageNet's", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
    {"no normalisation", {0, 0, 0}, {1, 1, 1}}};

/* Half a step of the precision that the values really have, at the brightest level. */
static double find_rounding(const lc_pixel_side *side) {
    lc_dtype dtype = side->tensor->source.dtype;
    if (!lc_dtype_is_float(dtype))
        return LC_FLOAT_ROUNDING;
    if (lc_dtype_size(dtype) > 1 && dtype != LC_DTYPE_BF16)
        dtype = side->survey.precision;
    return LC_FLOAT_ROUNDING + ldexp(280, -lc_dtype_mantissa_bits(dtype) - 2);
}

static lc_pixel sample_pixel(const lc_pixel_layout *layout, int64_t sample) {
    const lc_planes size = {.channels = 3, .layout = *layout};
    return lc_planes_pixel(&size, lc_sample_index(&size, sample));
}

/* How much a clip's values differ from their neighbours in space and time. */
static double roughness(const lc_clip *clip) {
    const lc_pixel_layout *layout = &clip->layout;
    double sum = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const lc_pixel at = sample_pixel(layout, sample);
        lc_pixel neighbours[3] = {at, at, at};
        neighbours[0].x = lc_max(at.x - 1, 0);
        neighbours[1].y = lc_max(at.y - 1, 0);
        neighbours[2].frame = lc_max(at.frame - 1, 0);
        for (int i = 0; i < 3; i++) {
            const float step = lc_clip_value(clip, at) - lc_clip_value(clip, neighbours[i]);
            sum += isfinite(step) ? fabsf(step) : 0;
        }
    }
    return sum;
}

static lc_status read_head(lc_pixel_side *side, lc_error *error) {
    free(side->head.values);
    lc_clip head;
    const lc_status status = lc_read_clip(
        &side->pixels, 0, 0, lc_clip_frames(&side->pixels.visuals->layout), &head, error);
    side->head = head;
    return status;
}

static lc_status arrange(lc_pixel_side *side, lc_arrangement arrangement, lc_error *error) {
    for (size_t i = 0; i < side->pixels.visual_count; i++)
        side->pixels.visuals[i].layout.arrangement = arrangement;
    return read_head(side, error);
}

/* MaxText's reshaped patches and true planes share a shape. Only one reading is a picture. */
static lc_status choose_arrangement(lc_pixel_side *side, lc_error *error) {
    const double as_patches = roughness(&side->head);
    LC_TRY(arrange(side, LC_PLANES, error));
    return roughness(&side->head) < 0.9 * as_patches ? LC_OK
                                                     : arrange(side, LC_MERGED_PATCHES, error);
}

lc_status lc_read_pixel_side(const lc_model *model, const lc_record *record,
                             const lc_tensor *tensor, lc_pixel_side *side, lc_error *error) {
    *side = (lc_pixel_side){.tensor = tensor,
                            .count = lc_shape_count(&tensor->shape),
                            .holds_levels = tensor->source.dtype == LC_DTYPE_U8};
    LC_TRY(lc_survey_pixels(tensor, &side->survey, error));
    side->rounding = find_rounding(side);
    if (lc_find_pixels(model, record, tensor, LC_LAYOUT_MAXTEXT, &side->pixels, NULL) != LC_OK) {
        lc_free_pixels(&side->pixels);
        return LC_OK;
    }
    LC_TRY(read_head(side, error));
    const bool is_ambiguous = side->head.layout.arrangement == LC_MERGED_PATCHES &&
                              lc_has_plane_shape(tensor) && !lc_record_metadata(record, "layout");
    return is_ambiguous ? choose_arrangement(side, error) : LC_OK;
}

void lc_free_pixel_side(lc_pixel_side *side) {
    lc_free_pixels(&side->pixels);
    free(side->head.values);
}

static bool has_channels_last(const lc_shape *shape, const lc_pixel_layout *layout) {
    const int64_t *end = shape->sizes + shape->rank;
    return shape->rank >= 3 && layout->frames == 1 && end[-1] == 3 && end[-2] == layout->width &&
           end[-3] == layout->height;
}

lc_status lc_borrow_visuals(lc_pixel_side *side, const lc_pixel_side *other, lc_error *error) {
    const size_t count = other->pixels.visual_count;
    if (side->pixels.visual_count || !count || side->count != other->count)
        return LC_OK;
    lc_visual *visuals = lc_allocate((int64_t)count, sizeof *visuals);
    if (!visuals)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        visuals[i] = other->pixels.visuals[i];
        lc_pixel_layout *layout = &visuals[i].layout;
        if (has_channels_last(&side->tensor->shape, layout))
            *layout =
                (lc_pixel_layout){LC_RASTER_PATCHES, 1, 1, 1, 1, layout->height, layout->width};
        else if (layout->temporal > 1 && !lc_has_plane_shape(side->tensor))
            layout->arrangement = LC_MERGED_PATCHES;
    }
    side->pixels.visuals = visuals;
    side->pixels.visual_count = count;
    return read_head(side, error);
}

static lc_pixel_scale scale_of(const lc_normalisation *normalisation, double rescale_factor) {
    lc_pixel_scale scale = {0};
    for (int channel = 0; channel < 3; channel++) {
        scale.black[channel] = -normalisation->mean[channel] / normalisation->std[channel];
        scale.step[channel] = rescale_factor / normalisation->std[channel];
    }
    return scale;
}

lc_pixel_scale lc_scale_of_rules(const lc_pixel_rules *rules) {
    lc_normalisation normalisation = lc_normalisations[LC_NORMALISE_NOT];
    for (int channel = 0; channel < 3 && rules->normalises; channel++) {
        normalisation.mean[channel] = rules->mean[channel];
        normalisation.std[channel] = rules->std[channel];
    }
    return scale_of(&normalisation, rules->rescales ? rules->rescale_factor : 1);
}

static bool gives_whole_levels(const lc_pixel_side *side, const lc_pixel_scale *scale) {
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const lc_pixel at = sample_pixel(&side->head.layout, sample);
        const double level = lc_scaled_level(scale, at.channel, lc_clip_value(&side->head, at));
        if (fabs(level - fmin(fmax(round(level), 0), 255)) > side->rounding)
            return false;
    }
    return true;
}

lc_pixel_scale lc_find_scale(const lc_model *model, const lc_pixel_side *side) {
    const lc_pixel_scale own = lc_scale_of_rules(&model->pixels);
    if (!model->lacks_pixel_rules && (side->holds_levels || gives_whole_levels(side, &own)))
        return own;
    for (int i = 0; i <= LC_NORMALISATION_COUNT; i++) {
        const lc_pixel_scale known = i < LC_NORMALISATION_COUNT
                                         ? scale_of(&lc_normalisations[i], 1.0 / 255)
                                         : scale_of(&lc_normalisations[LC_NORMALISE_NOT], 1);
        if (gives_whole_levels(side, &known))
            return known;
    }
    return model->lacks_pixel_rules ? lc_guess_scale(side) : own;
}

lc_pixel_scale lc_guess_scale(const lc_pixel_side *side) {
    lc_pixel_rules rules = {0};
    lc_scale_to_range(&side->survey, &rules);
    lc_pixel_scale scale = lc_scale_of_rules(&rules);
    scale.is_guessed = true;
    return scale;
}

static void turn_into_levels(const lc_pixel_side *side, const lc_planes *planes) {
    const int64_t size = lc_channel_size(planes);
    for (int64_t channel = 0; channel < planes->channels && !side->holds_levels; channel++)
        for (int64_t i = channel * size; i < (channel + 1) * size; i++)
            planes->levels[i] = (float)lc_scaled_level(&planes->scale, channel, planes->levels[i]);
}

static lc_status unpack_clip(const lc_clip *clip, lc_planes *planes, lc_error *error) {
    planes->levels = lc_allocate_unfilled(lc_planes_size(planes), sizeof *planes->levels);
    if (!planes->levels)
        return lc_out_of_memory(error);
    lc_pixel_layout unpacked = planes->layout;
    unpacked.arrangement = LC_PLANES;
    lc_rearrange(&clip->layout, clip->values, &unpacked, planes->levels);
    const size_t bytes = (size_t)(unpacked.height * unpacked.width) * sizeof *planes->levels;
    for (lc_pixel copy = {0}; copy.channel < 3; copy.channel++)
        for (copy.frame = clip->layout.frames; copy.frame < unpacked.frames; copy.frame++)
            memcpy(planes->levels + lc_planes_index(planes, copy),
                   planes->levels + copy.channel * lc_channel_size(planes), bytes);
    return LC_OK;
}

lc_status lc_unpack_frames(const lc_pixel_side *side, lc_frame_span span,
                           const lc_pixel_scale *scale, lc_planes *planes, lc_error *error) {
    lc_clip clip;
    lc_status status =
        lc_read_clip(&side->pixels, span.visual, span.first, span.count, &clip, error);
    *planes = (lc_planes){NULL, 3, clip.layout, *scale, side->rounding};
    if (lc_is_still(&side->pixels, span.visual))
        planes->layout.frames = lc_max(span.count, clip.layout.frames);
    if (status == LC_OK)
        status = unpack_clip(&clip, planes, error);
    if (status == LC_OK)
        turn_into_levels(side, planes);
    free(clip.values);
    return status;
}

lc_status lc_unpack_values(const lc_pixel_side *side, int64_t first, const lc_pixel_scale *scale,
                           lc_planes *planes, lc_error *error) {
    const int64_t count = lc_min(LC_CLIP_VALUES, side->count - first);
    *planes = (lc_planes){NULL, 1, {LC_PLANES, 1, 1, 1, 1, 1, count}, *scale, side->rounding};
    planes->levels = lc_allocate_unfilled(count, sizeof *planes->levels);
    if (!planes->levels)
        return lc_out_of_memory(error);
    LC_TRY(lc_source_read_floats(&side->tensor->source, first, count, planes->levels, error));
    turn_into_levels(side, planes);
    return LC_OK;
}
