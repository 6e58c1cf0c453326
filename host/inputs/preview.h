/* Draws pixel_values back as a picture. */
#ifndef LC_HOST_INPUTS_PREVIEW_H
#define LC_HOST_INPUTS_PREVIEW_H

#include "host/case/dump_pixels.h"
#include "preprocess/codec/picture.h"

/* Images and frames are stacked from the top down. Values that are not finite are magenta. */
lc_status lc_draw_pixels(const lc_pixel_rules *rules, const lc_dump_pixels *pixels,
                         lc_picture *picture, lc_error *error);

/* `model` may be NULL for the preset that the record names, else the default one. */
lc_status lc_write_preview(const char *model, const lc_record *record, const lc_tensor *tensor,
                           lc_layout plane_layout, const char *path, lc_error *error);

#endif
