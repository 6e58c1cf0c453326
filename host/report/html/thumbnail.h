/* Small pictures of one frame of pixels, and heat maps. What is not finite is magenta. */
#ifndef LC_HOST_REPORT_HTML_THUMBNAIL_H
#define LC_HOST_REPORT_HTML_THUMBNAIL_H

#include "host/case/media.h"

typedef struct lc_frame_place {
    size_t visual;
    int64_t frame;
} lc_frame_place;

/* Each of its pixels is the mean of those that it stands for. */
void lc_html_thumbnail(lc_text *out, const lc_page_visuals *visuals, int role, lc_frame_place place,
                       const char *class_name);

/* For a frame of one size on both sides: the largest difference, in 8-bit levels, or NaN. */
double lc_largest_difference(const lc_page_visuals *visuals, lc_frame_place place);

/* Each of its pixels is the largest difference of those that it stands for, out of `full`. */
void lc_html_difference(lc_text *out, const lc_page_visuals *visuals, lc_frame_place place,
                        double full);

/* `heat` runs from 0 to 1; a negative one stands for no value, and is grey. */
void lc_html_heat_map(lc_text *out, const double *heat, int64_t height, int64_t width,
                      const char *description);

/* The heat map's colours in order, for a legend. */
void lc_html_heat_ramp(lc_text *out);

#endif
