/* The pixels and grids of one case. */
#ifndef LC_HOST_CASE_MEDIA_H
#define LC_HOST_CASE_MEDIA_H

#include "host/case/dump_pixels.h"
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

/* Fills `visuals` with that case's images, then its videos. What cannot be read is left out. */
void lc_read_media(const lc_sides *sides, size_t index, const lc_compare_options *options,
                   lc_page_visuals visuals[2]);
void lc_free_page_visuals(lc_page_visuals *visuals);

#endif
