/* Reproduces a model's pixel_values and position ids, bit for bit as Hugging Face makes them. */
#ifndef LOGITCHECK_PREPROCESS_H
#define LOGITCHECK_PREPROCESS_H

#include "arrays.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A picture. Set one of `path`, `encoded` and `rgb`. */
typedef struct lc_image {
    size_t size;
    const char *path;    /* a PNG, JPEG or WebP file */
    const void *encoded; /* the bytes of one */
    size_t encoded_size;
    const uint8_t *rgb; /* [height, width, 3] */
    int64_t height, width;
    int64_t row_stride; /* in bytes; 0 means 3 * width */
} lc_image;

static inline lc_image lc_file_image(const char *path) {
    lc_image image = {sizeof(lc_image), path, NULL, 0, NULL, 0, 0, 0};
    return image;
}

static inline lc_image lc_encoded_image(const void *bytes, size_t size) {
    lc_image image = {sizeof(lc_image), NULL, bytes, size, NULL, 0, 0, 0};
    return image;
}

static inline lc_image lc_rgb_image(const uint8_t *rgb, int64_t height, int64_t width) {
    lc_image image = {sizeof(lc_image), NULL, NULL, 0, rgb, height, width, 0};
    return image;
}

/* Which of Hugging Face's two image processors to match. */
typedef enum lc_image_backend {
    LC_IMAGE_BACKEND_TORCHVISION = 0,
    LC_IMAGE_BACKEND_PIL = 1,   /* with Pillow up to 12 */
    LC_IMAGE_BACKEND_PIL13 = 2, /* with Pillow 13, which resizes some pictures in another order */
    LC_IMAGE_BACKEND_USUAL = -1 /* the one that it picks for the model: Pillow's for Lanczos */
} lc_image_backend;

typedef enum lc_layout {
    LC_LAYOUT_PATCHES = 0, /* as the model's processor returns it */
    LC_LAYOUT_MAXTEXT = 1, /* the same bytes, reshaped to [3, frames, height, width] */
    LC_LAYOUT_CTHW = 2     /* the true picture of that shape */
} lc_layout;

/* Counted in patches, as in image_grid_thw. */
typedef struct lc_grid {
    int64_t t, h, w;
} lc_grid;

typedef struct lc_preprocess_options {
    size_t size;
    const char *model; /* a preset's name or a model folder; NULL means qwen3-vl */
    lc_image_backend backend;
    lc_layout layout;
    int64_t min_pixels, max_pixels; /* bounds on the resized area; 0 keeps the model's */
    bool exif;                      /* apply each image's orientation */

    bool video;           /* the images are the frames of one video */
    bool keep_all_frames; /* even where the model would sample them */
    double fps;           /* the rate of the given frames; 0 means 24 */

    /* A prompt. Each single placeholder is expanded, and the result gains `tokens`,
     * `position_ids` and `rope_delta`. */
    const int64_t *tokens;
    size_t token_count;
} lc_preprocess_options;

static inline lc_preprocess_options lc_default_preprocess_options(void) {
    lc_preprocess_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/* The result's first array is float32 `pixel_values`, or `pixel_values_videos`. The others have
 * the names that the model's processor gives them. `options` may be NULL for the defaults. */
LC_API lc_status lc_preprocess(lc_context *context, const lc_image *images, size_t image_count,
                               const lc_preprocess_options *options, lc_arrays **result,
                               lc_error *error);

/* Rearranges the `count` values of one image or video. The buffers must not overlap. */
LC_API lc_status lc_convert_layout(const char *model, lc_grid grid, lc_layout from,
                                   const float *values, size_t count, lc_layout to,
                                   float *converted, lc_error *error);

/* One or more prompts of equal, padded length, with their placeholders expanded. */
typedef struct lc_prompt {
    size_t size;
    const int64_t *tokens;         /* [batch, length] */
    const int64_t *attention_mask; /* the same shape; 0 marks padding; may be NULL */
    int64_t batch, length;
    /* In order of appearance, over the whole batch. */
    const lc_grid *image_grids;
    size_t image_count;
    const lc_grid *video_grids;
    size_t video_count;
    const double *seconds_per_grid; /* one for each video, for Qwen2.5-VL; NULL means 1 */
} lc_prompt;

static inline lc_prompt lc_text_prompt(const int64_t *tokens, int64_t length) {
    lc_prompt prompt = {sizeof(lc_prompt), tokens, NULL, 1, length, NULL, 0, NULL, 0, NULL};
    return prompt;
}

/* The result holds int64 `position_ids`, [3, length] or for a batch [3, batch, length], then
 * `rope_delta`, [batch], and the prompt's own arrays. */
LC_API lc_status lc_positions(const char *model, const lc_prompt *prompt, lc_arrays **result,
                              lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
