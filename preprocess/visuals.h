/* Where the pictures lie in an array of pixels, and the parts that families find them with.
 * Messages leave out the path. */
#ifndef LC_PREPROCESS_VISUALS_H
#define LC_PREPROCESS_VISUALS_H

#include "golden/names.h"
#include "preprocess/layout.h"

/* One image, tile or video, and where its values start. */
typedef struct lc_visual {
    lc_pixel_layout layout;
    int64_t offset;
} lc_visual;

typedef struct lc_dump_pixels {
    const lc_tensor *tensor;
    lc_visual *visuals;
    size_t visual_count;
    bool is_video;
} lc_dump_pixels;

typedef struct lc_pixel_source {
    const lc_model *model;
    const lc_record *record;
    const lc_tensor *tensor; /* not empty */
    lc_layout plane_layout;  /* for a plane shape whose layout the record does not name */
} lc_pixel_source;

static inline const char *lc_pixels_name(bool is_video) {
    return lc_name_text(is_video ? LC_NAME_VIDEO_PIXELS : LC_NAME_PIXELS);
}

static inline const char *lc_grids_name(bool is_video) {
    return lc_name_text(is_video ? LC_NAME_VIDEO_GRIDS : LC_NAME_IMAGE_GRIDS);
}

static inline bool lc_is_video(const lc_tensor *pixels) {
    return lc_name_of(pixels->name) == LC_NAME_VIDEO_PIXELS;
}

/* 0 is the last axis. An axis that the tensor lacks has size 1. */
static inline int64_t lc_size_from_end(const lc_tensor *tensor, int axis) {
    return axis < tensor->shape.rank ? tensor->shape.sizes[tensor->shape.rank - 1 - axis] : 1;
}

/* Whether the shape is [3, frames, height, width], with or without a batch. */
bool lc_has_plane_shape(const lc_tensor *tensor);

/* [3] or [N, 3], for free(). A missing tensor gives none. */
lc_status lc_read_grids(const lc_record *record, const char *name, const lc_grid **grids,
                        size_t *count, lc_error *error);

lc_status lc_add_visual(lc_dump_pixels *pixels, lc_pixel_layout layout, int64_t offset,
                        lc_error *error);

/* Cuts the whole tensor into visuals of one layout. */
lc_status lc_add_equal_visuals(const lc_tensor *tensor, lc_pixel_layout each,
                               lc_dump_pixels *pixels, lc_error *error);

/* A find_visuals for [..., 3, height, width], which needs no knowledge of the model. */
lc_status lc_find_pictures(const lc_pixel_source *source, lc_dump_pixels *pixels, lc_error *error);

lc_status lc_refuse_pixel_shape(const lc_pixel_source *source, lc_error *error);

#endif
