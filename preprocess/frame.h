/* Turns one picture into its share of pixel_values. Strips of rows are resized, normalised and
 * patched in one go, on other threads while the picture is still being decoded. */
#ifndef LC_PREPROCESS_FRAME_H
#define LC_PREPROCESS_FRAME_H

#include "preprocess/codec/decode.h"
#include "preprocess/layout.h"
#include "preprocess/tiling.h"

typedef struct lc_frame_job {
    const lc_pixel_rules *rules;
    lc_image_backend backend;
    lc_isa max_isa;
    int threads;

    const lc_pixel_layout *layout;
    float *values;
    int64_t first_frame, frame_count; /* the picture fills each of these */
    const lc_tiling *tiling;          /* NULL, or how it fills several layouts, one after another */
    int64_t first_tile, tile_count;   /* those of the tiling that are wanted */
} lc_frame_job;

/* The order of the two passes matters, since the picture between them is rounded to 8 bits. */
bool lc_goes_down_first(lc_image_backend backend, lc_size source, lc_size target);

lc_status lc_render_picture(const lc_frame_job *job, const lc_picture *picture, lc_error *error);

/* `orientation` is applied first. */
lc_status lc_render_file(const lc_frame_job *job, lc_bytes file, const lc_image_header *header,
                         int orientation, bool *has_transparency, lc_error *error);

#endif
