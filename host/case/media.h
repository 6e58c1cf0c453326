/* The pixels and grids of one case, read again from its dumps. */
#ifndef LC_HOST_CASE_MEDIA_H
#define LC_HOST_CASE_MEDIA_H

#include "host/case/dump_pixels.h"
#include "host/report/compare_page.h"

/* A case's images, or its videos. */
typedef struct lc_page_visuals {
    bool is_video;
    lc_model model;
    lc_dump_pixels sides[LC_ROLE_COUNT]; /* with no visuals where a side has none to read */
    lc_grid *grids;                      /* counted in tokens, not patches */
    size_t grid_count;
    lc_messages notes; /* why pixels that exist are not shown */
} lc_page_visuals;

/* Fills `visuals` with the images, then the videos. What cannot be read is left out. */
void lc_read_page_visuals(const lc_context *context, const lc_page_content *content,
                          size_t case_index, size_t case_count, lc_page_visuals visuals[2]);
void lc_free_page_visuals(lc_page_visuals *visuals);

#endif
