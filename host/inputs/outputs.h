/* Gives preprocessed pixels the arrays, names and shapes of each model's own processor. */
#ifndef LC_HOST_INPUTS_OUTPUTS_H
#define LC_HOST_INPUTS_OUTPUTS_H

#include "host/arrays.h"
#include "preprocess/layout.h"

/* One image, or the video, and where its values start. */
typedef struct lc_visual {
    lc_pixel_layout layout;
    int64_t offset;
} lc_visual;

typedef struct lc_pixel_plan {
    lc_model model;
    lc_preprocess_options options;
    lc_visual *visuals;
    size_t visual_count;
    int64_t *frame_indices; /* of the images that are used */
    int64_t frame_count;
} lc_pixel_plan;

static inline const char *lc_pixels_name(bool is_video) {
    return is_video ? "pixel_values_videos" : "pixel_values";
}

static inline const char *lc_grids_name(bool is_video) {
    return is_video ? "video_grid_thw" : "image_grid_thw";
}

const char *lc_image_backend_name(lc_image_backend backend);
const char *lc_layout_name(lc_layout layout);

/* Adds every array and sets the offsets. Only the pixels, *values, are left to be filled. */
lc_status lc_add_outputs(lc_pixel_plan *plan, lc_arrays *arrays, float **values, lc_error *error);

#endif
