/* A dump's pixel_values, as the pictures that they hold. Values are read a clip at a time, so that
 * memory does not grow with a video's length. Messages leave out the path. */
#ifndef LC_HOST_CASE_DUMP_PIXELS_H
#define LC_HOST_CASE_DUMP_PIXELS_H

#include "preprocess/families/family.h"

/* How many values a clip should have at most, where its frames are small enough. */
#define LC_CLIP_VALUES (1 << 22)

/* `tensor` is the record's, and must outlive `pixels`. A plane shape is read in the layout that the
 * record's metadata names, else in `plane_layout`. Free `pixels` whatever this returns. */
lc_status lc_find_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error);
void lc_free_pixels(lc_dump_pixels *pixels);

/* A picture whose copies fill one group of frames. */
static inline bool lc_is_still(const lc_dump_pixels *pixels, size_t visual) {
    const lc_pixel_layout *layout = &pixels->visuals[visual].layout;
    return !pixels->is_video && layout->frames == layout->temporal;
}

/* Whole groups of frames of one visual, arranged as the dump has them. */
typedef struct lc_clip {
    float *values; /* for free() */
    lc_pixel_layout layout;
    int64_t first_frame;
} lc_clip;

/* The whole groups of frames that LC_CLIP_VALUES has room for, and at least one group. */
int64_t lc_clip_frames(const lc_pixel_layout *layout);

/* Reads the groups that hold these frames, as far as the visual goes. */
lc_status lc_read_clip(const lc_dump_pixels *pixels, size_t visual, int64_t first_frame,
                       int64_t frames, lc_clip *clip, lc_error *error);

static inline float lc_clip_value(const lc_clip *clip, lc_pixel pixel) {
    pixel.frame -= clip->first_frame;
    return clip->values[lc_pixel_offset(&clip->layout, pixel)];
}

/* Of a tensor's finite values. */
typedef struct lc_pixel_survey {
    double least, peak; /* the least is 0 or below; the peak is the largest magnitude */
    lc_dtype precision; /* F32, or the 16-bit type that holds them all */
} lc_pixel_survey;

lc_status lc_survey_pixels(const lc_tensor *tensor, lc_pixel_survey *survey, lc_error *error);

/* For a model without rules: one scale for all channels, the narrowest usual one that holds the
 * values. It serves to draw and to measure them, and says nothing of the model. */
void lc_scale_to_range(const lc_pixel_survey *survey, lc_pixel_rules *rules);

#endif
