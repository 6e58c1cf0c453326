/* A caller's image, opened far enough to know its size. */
#ifndef LC_HOST_INPUTS_IMAGE_INPUT_H
#define LC_HOST_INPUTS_IMAGE_INPUT_H

#include "core/text.h"
#include "preprocess/frame.h"

typedef struct lc_image_input {
    lc_image image;
    char number[32];  /* names an image that has no path */
    lc_bytes encoded; /* empty for an RGB buffer */
    uint8_t *file_bytes;
    lc_image_header header;
    int orientation;       /* the one to apply */
    bool has_transparency; /* known once it is rendered */
} lc_image_input;

/* `input` starts zeroed. Close it whatever this returns. Errors name the image. */
lc_status lc_open_image(const lc_image *image, size_t index, bool applies_exif,
                        lc_image_input *input, lc_error *error);
void lc_close_image(lc_image_input *input);

static inline const char *lc_image_name(const lc_image_input *input) {
    return input->image.path ? input->image.path : input->number;
}

lc_size lc_upright_size(const lc_image_input *input);

lc_status lc_render_image(const lc_frame_job *job, lc_image_input *input, lc_error *error);

/* Names what frameworks treat differently in an image that was rendered. */
void lc_warn_of_image(const lc_frame_job *job, const lc_image_input *input, lc_messages *warnings);

/* Whether `path` is a regular file that starts like no picture. */
bool lc_is_other_than_image(const char *path);

#endif
