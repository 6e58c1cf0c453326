#include "preprocess/layout.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <inttypes.h>

/* Far beyond any real grid, and small enough that no product overflows. */
#define MAX_GRID_PATCHES 0x1p32

const char *lc_layout_name(lc_layout layout) {
    return layout == LC_LAYOUT_CTHW ? "cthw" : layout == LC_LAYOUT_MAXTEXT ? "maxtext" : "patches";
}

lc_pixel_layout lc_make_pixel_layout(const lc_model *model, lc_layout layout, int64_t frames,
                                     lc_size size) {
    const lc_pixel_rules *rules = &model->pixels;
    const lc_arrangement arrangement =
        layout == LC_LAYOUT_CTHW ? LC_PLANES : model->preset.family->arrangement;
    return (lc_pixel_layout){arrangement,
                             rules->patch,
                             rules->merge,
                             rules->temporal,
                             lc_divide_up(frames, rules->temporal) * rules->temporal,
                             size.height,
                             size.width};
}

lc_status lc_check_grid(const lc_model *model, lc_grid grid, lc_error *error) {
    const int64_t merge = model->pixels.merge;
    const char *fault = NULL;
    if (grid.t < 1 || grid.h < 1 || grid.w < 1)
        fault = "is empty";
    else if ((double)grid.t * (double)grid.h * (double)grid.w > MAX_GRID_PATCHES)
        fault = "is too large";
    else if (grid.h % merge || grid.w % merge)
        fault = "does not divide into the model's merge blocks";
    if (!fault)
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT, "the grid %" PRId64 ",%" PRId64 ",%" PRId64 " %s",
                   grid.t, grid.h, grid.w, fault);
}

lc_pixel_layout lc_layout_of_grid(const lc_model *model, lc_layout layout, lc_grid grid) {
    const lc_pixel_rules *rules = &model->pixels;
    return lc_make_pixel_layout(model, layout, grid.t * rules->temporal,
                                (lc_size){grid.h * rules->patch, grid.w * rules->patch});
}

int64_t lc_pixel_offset(const lc_pixel_layout *layout, lc_pixel pixel) {
    if (layout->arrangement == LC_PLANES)
        return ((pixel.channel * layout->frames + pixel.frame) * layout->height + pixel.y) *
                   layout->width +
               pixel.x;
    const int64_t side = layout->patch, merge = layout->merge, temporal = layout->temporal;
    const int64_t row = pixel.y / side, column = pixel.x / side;
    const int64_t within = pixel.y % side * side + pixel.x % side;
    const lc_grid grid = lc_grid_of_layout(layout);
    if (layout->arrangement == LC_RASTER_PATCHES)
        return ((row * grid.w + column) * side * side + within) * 3 + pixel.channel;
    const int64_t block = row / merge * (grid.w / merge) + column / merge;
    const int64_t patch = pixel.frame / temporal * grid.h * grid.w +
                          (block * merge + row % merge) * merge + column % merge;
    return ((patch * 3 + pixel.channel) * temporal + pixel.frame % temporal) * side * side + within;
}

lc_tile_steps lc_layout_tile(const lc_pixel_layout *layout) {
    const int64_t side = layout->patch, height = layout->height, width = layout->width;
    if (layout->arrangement == LC_PLANES)
        return (lc_tile_steps){height, width, layout->frames * height * width, width, 1};
    if (layout->arrangement == LC_RASTER_PATCHES)
        return (lc_tile_steps){side, side, 1, 3 * side, 3};
    return (lc_tile_steps){side, side, layout->temporal * side * side, side, 1};
}

void lc_rearrange(const lc_pixel_layout *from, const float *values, const lc_pixel_layout *to,
                  float *rearranged) {
    const lc_tile_steps in = lc_layout_tile(from), out = lc_layout_tile(to);
    const int64_t run = lc_min(in.width, out.width);
    for (int64_t line = 0; line < from->frames * from->height; line++) {
        for (int64_t x = 0; x < from->width; x += run) {
            const lc_pixel first = {line / from->height, line % from->height, x, 0};
            const float *source = values + lc_pixel_offset(from, first);
            float *target = rearranged + lc_pixel_offset(to, first);
            for (int channel = 0; channel < 3; channel++)
                for (int64_t i = 0; i < run; i++)
                    target[channel * out.channel + i * out.column] =
                        source[channel * in.channel + i * in.column];
        }
    }
}

/* torchvision folds the rescaling into mean and std, while Pillow's backend rescales in double. */
void lc_make_levels(const lc_pixel_rules *rules, lc_image_backend backend, lc_levels *levels) {
    const bool is_pil = backend != LC_IMAGE_BACKEND_TORCHVISION;
    const bool folds = rules->rescales && rules->normalises && !is_pil;
    const double factor = rules->rescales && !folds ? rules->rescale_factor : 1;
    const float unfold = folds ? (float)(1 / rules->rescale_factor) : 1;
    levels->is_quotient = factor == 1;
    for (int channel = 0; channel < 3; channel++) {
        const float mean = rules->normalises ? (float)rules->mean[channel] * unfold : 0;
        const float std = rules->normalises ? (float)rules->std[channel] * unfold : 1;
        levels->mean[channel] = mean;
        levels->std[channel] = std;
        for (int level = 0; level < 256; level++) {
            const float rescaled = is_pil ? (float)(level * factor) : (float)level * (float)factor;
            levels->values[channel][level] = (rescaled - mean) / std;
        }
    }
}

double lc_level_of_value(const lc_pixel_rules *rules, int64_t channel, double value) {
    if (rules->normalises)
        value = value * rules->std[channel] + rules->mean[channel];
    return rules->rescales ? value / rules->rescale_factor : value;
}
