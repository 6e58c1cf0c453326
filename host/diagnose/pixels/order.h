/* Pictures that are right, but not in their places. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_ORDER_H
#define LC_HOST_DIAGNOSE_PIXELS_ORDER_H

#include "host/diagnose/pixels/side.h"
#include "host/diagnose/result.h"

/* For sides with as many visuals, after one has been blamed. If each of the port's is one of the
 * golden's, that cause replaces whatever was made of the one. */
lc_status lc_detect_order(const lc_pixel_side *golden, const lc_pixel_side *port,
                          const lc_pixel_scale *scale, bool may_be_tiles, lc_diagnosis *result,
                          lc_error *error);

#endif
