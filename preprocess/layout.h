/* Where each pixel of one image or video lies in pixel_values, and which value it gets. */
#ifndef LC_PREPROCESS_LAYOUT_H
#define LC_PREPROCESS_LAYOUT_H

#include "preprocess/geometry.h"

#include <logitcheck/preprocess.h>

typedef enum lc_arrangement {
    LC_MERGED_PATCHES, /* [group][block][patch in it][channel][frame][row][column] */
    LC_RASTER_PATCHES, /* [patch][row][column][channel] */
    LC_PLANES          /* [channel][frame][row][column] */
} lc_arrangement;

typedef struct lc_pixel_layout {
    lc_arrangement arrangement;
    int64_t patch, merge, temporal;
    int64_t frames; /* a multiple of `temporal`; a still image is repeated */
    int64_t height, width;
} lc_pixel_layout;

const char *lc_layout_name(lc_layout layout);

lc_pixel_layout lc_make_pixel_layout(const lc_model *model, lc_layout layout, int64_t frames,
                                     lc_size size);

/* Refuses a grid that the model could not have made, or that is too large. */
lc_status lc_check_grid(const lc_model *model, lc_grid grid, lc_error *error);

/* For a checked grid. */
lc_pixel_layout lc_layout_of_grid(const lc_model *model, lc_layout layout, lc_grid grid);

static inline lc_grid lc_grid_of_layout(const lc_pixel_layout *layout) {
    return (lc_grid){layout->frames / layout->temporal, layout->height / layout->patch,
                     layout->width / layout->patch};
}

static inline int64_t lc_layout_values(const lc_pixel_layout *layout) {
    return 3 * layout->frames * layout->height * layout->width;
}

typedef struct lc_pixel {
    int64_t frame, y, x, channel;
} lc_pixel;

int64_t lc_pixel_offset(const lc_pixel_layout *layout, lc_pixel pixel);

/* A rectangle within which offsets are linear: a patch, or a whole plane. */
typedef struct lc_tile_steps {
    int64_t height, width;
    int64_t channel, row, column;
} lc_tile_steps;

lc_tile_steps lc_layout_tile(const lc_pixel_layout *layout);

/* The layouts differ only in their arrangement. */
void lc_rearrange(const lc_pixel_layout *from, const float *values, const lc_pixel_layout *to,
                  float *rearranged);

/* The value of each 8-bit level, by channel. */
typedef struct lc_levels {
    float values[3][256];
    bool is_quotient; /* each is also (level - mean) / std, in float32 */
    float mean[3], std[3];
} lc_levels;

void lc_make_levels(const lc_pixel_rules *rules, lc_image_backend backend, lc_levels *levels);

/* The inverse, not rounded. */
double lc_level_of_value(const lc_pixel_rules *rules, int64_t channel, double value);

#endif
