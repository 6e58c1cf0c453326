/* Each detector tests one kind of mistake, and adds its cause if that explains the error. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_DETECTORS_H
#define LC_HOST_DIAGNOSE_PIXELS_DETECTORS_H

#include "host/diagnose/pixels/gap.h"
#include "host/diagnose/result.h"

/* All values are finite. */
typedef struct lc_pixel_pair {
    const lc_planes *golden, *port;
    lc_gap gap;     /* zero where the sizes differ */
    float *scratch; /* of the golden's size */
    lc_diagnosis *result;
} lc_pixel_pair;

/* The only one that takes two sizes. */
bool lc_detect_orientation(const lc_pixel_pair *pair);

bool lc_detect_channel_order(const lc_pixel_pair *pair);
bool lc_detect_patch_order(const lc_pixel_pair *pair);
bool lc_detect_axis_order(const lc_pixel_pair *pair);
bool lc_detect_normalisation(const lc_pixel_pair *pair);
bool lc_detect_tone_curve(const lc_pixel_pair *pair);
bool lc_detect_framing(const lc_pixel_pair *pair);
bool lc_detect_sharpness(const lc_pixel_pair *pair);

#endif
