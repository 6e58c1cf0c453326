/* Gives preprocessed pixels the arrays, names and shapes of each model's own processor. */
#ifndef LC_HOST_INPUTS_OUTPUTS_H
#define LC_HOST_INPUTS_OUTPUTS_H

#include "host/arrays.h"
#include "preprocess/families/family.h"

const char *lc_image_backend_name(lc_image_backend backend);

/* Adds every array and sets the offsets. Only the pixels, *values, are left to be filled. */
lc_status lc_add_outputs(lc_pixel_plan *plan, lc_arrays *arrays, float **values, lc_error *error);

#endif
