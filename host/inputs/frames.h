/* Shares the threads out among the pictures of one call. */
#ifndef LC_HOST_INPUTS_FRAMES_H
#define LC_HOST_INPUTS_FRAMES_H

#include "host/inputs/image_input.h"
#include "host/inputs/outputs.h"

/* Fills `values`, and closes each input that is done. The warnings and the error are those that a
 * single thread would give. */
lc_status lc_render_frames(const lc_options *options, const lc_pixel_plan *plan,
                           lc_image_input *inputs, float *values, lc_messages *warnings,
                           lc_error *error);

#endif
