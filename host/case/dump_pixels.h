/* A dump's pixel_values, as the pictures that they hold. Messages leave out the path. */
#ifndef LC_HOST_CASE_DUMP_PIXELS_H
#define LC_HOST_CASE_DUMP_PIXELS_H

#include "preprocess/families/family.h"

/* `tensor` is the record's. A plane shape is read in the layout that the record's metadata names,
 * else in `plane_layout`. Free `pixels` whatever this returns. */
lc_status lc_read_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error);
void lc_free_pixels(lc_dump_pixels *pixels);

/* For a model without rules: one scale for all channels, the narrowest usual one that holds the
 * values. It serves to draw and to measure them, and says nothing of the model. */
void lc_scale_to_range(const float *values, int64_t count, lc_pixel_rules *rules);

static inline float lc_pixel_value(const lc_dump_pixels *pixels, size_t visual, lc_pixel pixel) {
    const lc_visual *place = &pixels->visuals[visual];
    return pixels->values[place->offset + lc_pixel_offset(&place->layout, pixel)];
}

#endif
