/* Finds the backend that reproduces a golden pixel_values, or comes closest. */
#ifndef LC_HOST_INPUTS_CHECK_PIXELS_H
#define LC_HOST_INPUTS_CHECK_PIXELS_H

#include "host/inputs/check.h"

/* Sets check->pixels, and adds a match or a failure. */
lc_status lc_match_pixels(const lc_pixel_request *request, const lc_model *model,
                          const lc_tensor *golden, lc_input_check *check, lc_error *error);

#endif
