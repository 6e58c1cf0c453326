#include "host/diagnose/pixels/side.h"

#include "core/dtype.h"

#include <math.h>
#include <stdlib.h>

#define SAMPLES 4096

const lc_normalisation lc_normalisations[LC_NORMALISATION_COUNT] = {
    {"0.5 and 0.5", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
    {"CLIP's", {0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}},
    {"ImageNet's", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
    {"no normalisation", {0, 0, 0}, {1, 1, 1}}};

static bool all_fit(const lc_pixel_side *side, lc_dtype dtype) {
    for (int64_t i = 0; i < side->count; i++) {
        const float value = side->pixels.values[i];
        if (isfinite(value) && lc_round_to_dtype(dtype, value) != value)
            return false;
    }
    return true;
}

/* Half a step of the precision that the values really have, at the brightest level. */
static double find_rounding(const lc_pixel_side *side) {
    lc_dtype dtype = side->tensor->source.dtype;
    if (!lc_dtype_is_float(dtype))
        return LC_FLOAT_ROUNDING;
    if (lc_dtype_size(dtype) > 1 && dtype != LC_DTYPE_BF16)
        dtype = all_fit(side, LC_DTYPE_BF16)  ? LC_DTYPE_BF16
                : all_fit(side, LC_DTYPE_F16) ? LC_DTYPE_F16
                                              : LC_DTYPE_F32;
    return LC_FLOAT_ROUNDING + ldexp(280, -lc_dtype_mantissa_bits(dtype) - 2);
}

static lc_pixel sample_pixel(const lc_pixel_layout *layout, int64_t sample) {
    const lc_planes size = {.channels = 3, .layout = *layout};
    return lc_planes_pixel(&size, lc_sample_index(&size, sample));
}

/* How much the first visual's values differ from their neighbours in space and time. */
static double roughness(const lc_dump_pixels *pixels) {
    const lc_pixel_layout *layout = &pixels->visuals[0].layout;
    double sum = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const lc_pixel at = sample_pixel(layout, sample);
        lc_pixel neighbours[3] = {at, at, at};
        neighbours[0].x = lc_max(at.x - 1, 0);
        neighbours[1].y = lc_max(at.y - 1, 0);
        neighbours[2].frame = lc_max(at.frame - 1, 0);
        for (int i = 0; i < 3; i++) {
            const float step =
                lc_pixel_value(pixels, 0, at) - lc_pixel_value(pixels, 0, neighbours[i]);
            sum += isfinite(step) ? fabsf(step) : 0;
        }
    }
    return sum;
}

static void arrange(lc_dump_pixels *pixels, lc_arrangement arrangement) {
    for (size_t i = 0; i < pixels->visual_count; i++)
        pixels->visuals[i].layout.arrangement = arrangement;
}

/* MaxText's reshaped patches and true planes share a shape. Only one reading is a picture. */
static void choose_arrangement(lc_dump_pixels *pixels) {
    const double as_patches = roughness(pixels);
    arrange(pixels, LC_PLANES);
    if (!(roughness(pixels) < 0.9 * as_patches))
        arrange(pixels, LC_MERGED_PATCHES);
}

lc_status lc_read_pixel_side(const lc_model *model, const lc_record *record,
                             const lc_tensor *tensor, lc_pixel_side *side, lc_error *error) {
    *side = (lc_pixel_side){.tensor = tensor,
                            .count = lc_shape_count(&tensor->shape),
                            .holds_levels = tensor->source.dtype == LC_DTYPE_U8};
    lc_dump_pixels *pixels = &side->pixels;
    if (lc_read_pixels(model, record, tensor, LC_LAYOUT_MAXTEXT, pixels, NULL) != LC_OK) {
        /* A failure that is not about the shape comes back here. */
        lc_free_pixels(pixels);
        LC_TRY(lc_tensor_read_floats(tensor, &pixels->values, error));
    } else if (lc_pixel_family(model)->takes_layout_and_bounds && lc_has_plane_shape(tensor) &&
               !lc_record_metadata(record, "layout")) {
        choose_arrangement(pixels);
    }
    side->rounding = find_rounding(side);
    return LC_OK;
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
    return LC_OK;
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
        const lc_pixel at = sample_pixel(&side->pixels.visuals[0].layout, sample);
        const double level =
            lc_scaled_level(scale, at.channel, lc_pixel_value(&side->pixels, 0, at));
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
    lc_scale_to_range(side->pixels.values, side->count, &rules);
    lc_pixel_scale scale = lc_scale_of_rules(&rules);
    scale.is_guessed = true;
    return scale;
}

static void turn_into_levels(const lc_pixel_side *side, const float *values, lc_planes *planes) {
    const int64_t size = lc_channel_size(planes);
    for (int64_t channel = 0; channel < planes->channels; channel++)
        for (int64_t i = channel * size; i < (channel + 1) * size; i++)
            planes->levels[i] = side->holds_levels
                                    ? values[i]
                                    : (float)lc_scaled_level(&planes->scale, channel, values[i]);
}

lc_status lc_unpack_visual(const lc_pixel_side *side, size_t visual, const lc_pixel_scale *scale,
                           lc_planes *planes, lc_error *error) {
    const lc_visual *place = &side->pixels.visuals[visual];
    *planes = (lc_planes){NULL, 3, place->layout, *scale, side->rounding};
    planes->levels = lc_allocate_unfilled(lc_planes_size(planes), sizeof *planes->levels);
    if (!planes->levels)
        return lc_out_of_memory(error);
    lc_pixel_layout unpacked = place->layout;
    unpacked.arrangement = LC_PLANES;
    lc_rearrange(&place->layout, side->pixels.values + place->offset, &unpacked, planes->levels);
    turn_into_levels(side, planes->levels, planes);
    return LC_OK;
}

lc_status lc_unpack_values(const lc_pixel_side *side, const lc_pixel_scale *scale,
                           lc_planes *planes, lc_error *error) {
    *planes = (lc_planes){NULL, 1, {LC_PLANES, 1, 1, 1, 1, 1, side->count}, *scale, side->rounding};
    planes->levels = lc_allocate_unfilled(side->count, sizeof *planes->levels);
    if (!planes->levels)
        return lc_out_of_memory(error);
    turn_into_levels(side, side->pixels.values, planes);
    return LC_OK;
}
