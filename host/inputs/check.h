/* Checks a golden file's inputs against the ones that we make. */
#ifndef LC_HOST_INPUTS_CHECK_H
#define LC_HOST_INPUTS_CHECK_H

#include "host/context.h"
#include "host/inputs/outputs.h"

typedef struct lc_pixel_match {
    int64_t values, differing; /* both 0 unless the shapes agree */
    bool needs_rounding;       /* some values are not equal as float32 */
    double max_levels;
    size_t worst_image;
    lc_pixel worst;
    lc_image_backend backend;
} lc_pixel_match;

static inline bool lc_is_exact(const lc_pixel_match *match) {
    return match->values > 0 && match->differing == 0;
}

/* Start it zeroed, and free it whatever a check returns. */
typedef struct lc_input_check {
    lc_pixel_match pixels;
    lc_messages matches, failures; /* sentences */
    lc_messages untested;          /* names of what the golden lacks */
    lc_messages warnings;
} lc_input_check;

static inline bool lc_input_check_passed(const lc_input_check *check) {
    return check->matches.count && !check->failures.count && !check->failures.failed;
}

void lc_input_check_free(lc_input_check *check);

typedef struct lc_pixel_request {
    lc_context *context;
    const lc_image *images;
    size_t image_count;
    lc_preprocess_options options;
    bool requires_backend; /* else the other backend may match as well */
} lc_pixel_request;

/* `ours` is what the request gives. */
lc_status lc_check_pixels(const lc_pixel_request *request, const lc_arrays *ours,
                          const lc_dump *golden, lc_input_check *check, lc_error *error);

/* `ours` is a result of lc_positions(). */
lc_status lc_check_positions(const lc_arrays *ours, const lc_dump *golden, lc_input_check *check,
                             lc_error *error);

#endif
