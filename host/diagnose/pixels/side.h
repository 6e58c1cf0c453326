/* One dump's pixels: where its pictures lie, and how its values map to levels. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_SIDE_H
#define LC_HOST_DIAGNOSE_PIXELS_SIDE_H

#include "host/case/dump_pixels.h"
#include "host/diagnose/pixels/planes.h"

typedef struct lc_pixel_side {
    const lc_tensor *tensor;
    lc_dump_pixels pixels; /* without visuals where the model does not explain the shape */
    lc_clip head;          /* the first visual's first frames */
    lc_pixel_survey survey;
    int64_t count;
    double rounding;
    bool holds_levels; /* bytes, which the model has yet to normalise */
} lc_pixel_side;

/* Free `side` whatever this returns. */
lc_status lc_read_pixel_side(const lc_model *model, const lc_record *record,
                             const lc_tensor *tensor, lc_pixel_side *side, lc_error *error);
void lc_free_pixel_side(lc_pixel_side *side);

/* Gives a side without visuals those of the other, if it has as many values. */
lc_status lc_borrow_visuals(lc_pixel_side *side, const lc_pixel_side *other, lc_error *error);

lc_pixel_scale lc_scale_of_rules(const lc_pixel_rules *rules);

/* The model's, unless only another known one turns the side's values into whole levels. Where
 * the model has none and no known one fits, a guess. */
lc_pixel_scale lc_find_scale(const lc_model *model, const lc_pixel_side *side);

/* From the range of the side's values. */
lc_pixel_scale lc_guess_scale(const lc_pixel_side *side);

/* Some frames of one visual. */
typedef struct lc_frame_span {
    size_t visual;
    int64_t first, count;
} lc_frame_span;

/* A still picture that has fewer frames than the span is repeated. */
lc_status lc_unpack_frames(const lc_pixel_side *side, lc_frame_span span,
                           const lc_pixel_scale *scale, lc_planes *planes, lc_error *error);

/* The values from `first` on in their stored order, a clip's worth, as one row of one channel. */
lc_status lc_unpack_values(const lc_pixel_side *side, int64_t first, const lc_pixel_scale *scale,
                           lc_planes *planes, lc_error *error);

#endif
