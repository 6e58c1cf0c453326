/* Tells whether a port took other frames from a video than the golden did. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_FRAMES_H
#define LC_HOST_DIAGNOSE_PIXELS_FRAMES_H

#include "host/diagnose/pixels/side.h"
#include "host/diagnose/result.h"

/* For a video that has been blamed, and has as many frames on both sides. */
lc_status lc_detect_other_frames(const lc_pixel_side *golden, const lc_pixel_side *port,
                                 size_t visual, const lc_pixel_scale *scale, lc_diagnosis *result,
                                 lc_error *error);

#endif
