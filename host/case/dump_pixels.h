/* A dump's pixel_values, as the pictures that they hold. Messages leave out the path. */
#ifndef LC_HOST_CASE_DUMP_PIXELS_H
#define LC_HOST_CASE_DUMP_PIXELS_H

#include "host/inputs/outputs.h"

typedef struct lc_dump_pixels {
    float *values;
    lc_visual *visuals;
    size_t visual_count;
    bool is_video;
} lc_dump_pixels;

/* Whether a Qwen tensor has the shape [3, frames, height, width], with or without a batch. */
bool lc_has_plane_shape(const lc_tensor *tensor);

/* `tensor` is the record's. Such a shape is read in the layout that the record's metadata names,
 * else in `plane_layout`. Free `pixels` whatever this returns. */
lc_status lc_read_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error);
void lc_free_pixels(lc_dump_pixels *pixels);

static inline float lc_pixel_value(const lc_dump_pixels *pixels, size_t visual, lc_pixel pixel) {
    const lc_visual *place = &pixels->visuals[visual];
    return pixels->values[place->offset + lc_pixel_offset(&place->layout, pixel)];
}

#endif
