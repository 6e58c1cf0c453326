/* The pixels and grids of one case. */
#ifndef LC_HOST_CASE_MEDIA_H
#define LC_HOST_CASE_MEDIA_H

#include "host/case/dump_pixels.h"
#include "host/case/model_inputs.h"
#include "host/case/side.h"

/* A case's images, or its videos. */
typedef struct lc_page_visuals {
    bool is_video;
    lc_model model;
    lc_dump_pixels sides[LC_ROLE_COUNT]; /* with no visuals where a side has none to read */
    lc_grid *grids;                      /* counted in tokens, not patches */
    size_t grid_count;
    lc_messages notes; /* why pixels that exist are not shown */
} lc_page_visuals;

typedef struct lc_media {
    lc_page_visuals kinds[2]; /* images, then videos */
    lc_alignment alignment;   /* these two hold the pixels' tensors */
    lc_model_inputs inputs;
} lc_media;

/* What cannot be read is left out. `media` must not move, and needs `sides` to stay open. */
void lc_read_media(const lc_sides *sides, size_t index, const lc_compare_options *options,
                   lc_media *media);
void lc_free_media(lc_media *media);

#endif
