/* Another resize filter keeps each area's mean and changes its detail. A softer or sharper one
 * adds a multiple of the picture's curvature; one that aliases adds errors along its edges. */
#include "host/diagnose/pixels/detectors.h"

#include <math.h>

#define BLOCK 8
#define MAX_COARSE_SHARE 0.1 /* of the squared error, in the means of blocks */
#define MIN_DETAIL_CHANGE 0.02

/* All are correlations. Aliasing also sharpens a little, unlike a shift or added noise. */
#define MIN_CURVATURE_FIT 0.6
#define MIN_EDGE_FIT 0.2
#define MIN_ALIASED_CURVATURE_FIT 0.1

typedef struct moments {
    double count, x, y, xx, xy, yy;
} moments;

static void add_point(moments *sums, double x, double y) {
    *sums = (moments){sums->count + 1,  sums->x + x,      sums->y + y,
                      sums->xx + x * x, sums->xy + x * y, sums->yy + y * y};
}

static double correlation(const moments *sums) {
    const double spread =
        (sums->count * sums->xx - sums->x * sums->x) * (sums->count * sums->yy - sums->y * sums->y);
    return spread > 0 ? (sums->count * sums->xy - sums->x * sums->y) / sqrt(spread) : 0;
}

typedef struct fits {
    moments curvature, edges;
    double coarse; /* the squared error that the means of blocks hold */
} fits;

static void add_block(const lc_pixel_pair *pair, int64_t corner, fits *sums) {
    const int64_t width = pair->golden->layout.width;
    double total = 0;
    for (int64_t i = 0; i < BLOCK * BLOCK; i++) {
        const int64_t at = corner + i / BLOCK * width + i % BLOCK;
        const float *centre = pair->golden->levels + at;
        const float steps[4] = {centre[-1] - *centre, centre[1] - *centre, centre[-width] - *centre,
                                centre[width] - *centre};
        const double error = pair->port->levels[at] - *centre;
        add_point(&sums->curvature, steps[0] + steps[1] + steps[2] + steps[3], error);
        add_point(&sums->edges,
                  fabsf(steps[0]) + fabsf(steps[1]) + fabsf(steps[2]) + fabsf(steps[3]),
                  fabs(error));
        total += error;
    }
    sums->coarse += total * total / (BLOCK * BLOCK);
}

bool lc_detect_sharpness(const lc_pixel_pair *pair) {
    const lc_pixel_layout *size = &pair->golden->layout;
    fits sums = {0};
    for (int64_t plane = 0; plane < 3 * size->frames; plane++)
        for (int64_t y = 1; y + BLOCK < size->height; y += BLOCK)
            for (int64_t x = 1; x + BLOCK < size->width; x += BLOCK)
                add_block(pair, (plane * size->height + y) * size->width + x, &sums);
    if (!(sums.coarse < MAX_COARSE_SHARE * sums.curvature.yy) || !(pair->gap.detail[0] > 0))
        return false;
    const double ratio = sqrt(pair->gap.detail[1] / pair->gap.detail[0]);
    const double curvature = correlation(&sums.curvature), edges = correlation(&sums.edges);
    if (ratio < 1 - MIN_DETAIL_CHANGE && curvature > MIN_CURVATURE_FIT)
        return lc_add_cause(
            pair->result, LC_PROBABLE_CAUSE("bilinear-resize", ratio),
            "the port's picture is softer: its gradients are %.2f times the golden's, and the "
            "error follows the picture's curvature (correlation %.2f)",
            ratio, curvature);
    const bool is_sharper = -curvature > MIN_CURVATURE_FIT;
    const bool is_aliased = edges > MIN_EDGE_FIT && -curvature > MIN_ALIASED_CURVATURE_FIT;
    return ratio > 1 + MIN_DETAIL_CHANGE && (is_sharper || is_aliased) &&
           lc_add_cause(pair->result, LC_PROBABLE_CAUSE("resize-filter", ratio),
                        "the port's picture is sharper or aliased: its gradients are %.2f times "
                        "the golden's, and the error follows the picture's %s (correlation %.2f)",
                        ratio, is_sharper ? "curvature" : "edges", is_sharper ? -curvature : edges);
}
