/* Decides whether one image or video matches, and if not, looks for the cause. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_JUDGE_H
#define LC_HOST_DIAGNOSE_PIXELS_JUDGE_H

#include "host/diagnose/pixels/replay.h"
#include "host/diagnose/result.h"

typedef struct lc_pixel_judge {
    lc_diagnosis *result;
    const lc_replay *replay; /* NULL without an image to replay */
    const char *golden_name; /* "the golden", or what stands in for it */
    char subject[96];        /* such as "image 2 of 3" */
    int64_t first;           /* the frame, or the value, that the planes start with */
    bool lacks_port_recipe;  /* where the replay has one for the golden */

    /* Of the pictures that have matched. */
    double worst, relative;
    bool exceeds_rounding;
    bool knows_backends;
    lc_image_backend backends[2]; /* the golden's and the port's */
} lc_pixel_judge;

/* Blames the stage unless the two match. */
lc_status lc_judge_pixels(lc_pixel_judge *judge, const lc_planes *golden, const lc_planes *port,
                          lc_error *error);

#endif
