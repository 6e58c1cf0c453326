/* What each supported model family does with images, videos and positions, as data. */
#ifndef LC_PREPROCESS_PRESET_H
#define LC_PREPROCESS_PRESET_H

#include <logitcheck/base.h>

#define LC_NO_TOKEN (-1)
#define LC_DEFAULT_PRESET "qwen3-vl"

/* In the order of a dump's `vision_token_ids`. */
typedef enum lc_vision_token {
    LC_VISION_START,
    LC_VISION_END,
    LC_VISION_IMAGE,
    LC_VISION_VIDEO,
    LC_VISION_TOKEN_COUNT
} lc_vision_token;

typedef struct lc_family lc_family; /* see families/family.h */

/* Models use the first three. The rest are what ports use by mistake. */
typedef enum lc_filter {
    LC_FILTER_BICUBIC,
    LC_FILTER_BILINEAR,
    LC_FILTER_LANCZOS,
    LC_FILTER_NEAREST,        /* Pillow's: the pixel under the output's centre */
    LC_FILTER_OPENCV_NEAREST, /* the pixel under the output's top left corner */
    LC_FILTER_OPENCV_LINEAR,  /* these two do not antialias */
    LC_FILTER_OPENCV_CUBIC,
    LC_FILTER_COUNT
} lc_filter;

/* What the time axis of M-RoPE counts inside a video. */
typedef enum lc_position_rule {
    LC_POSITIONS_UNKNOWN,     /* no position can be built */
    LC_POSITIONS_IMAGES_ONLY, /* M-RoPE, but its rule for video is not known */
    LC_POSITIONS_PLAIN,       /* no M-RoPE: one counter for all tokens */
    LC_POSITIONS_FRAMES,      /* groups of frames */
    LC_POSITIONS_SECONDS,     /* whole seconds, times tokens_per_second */
    LC_POSITIONS_TIMESTAMPS   /* nothing: each group is a block of its own, after a timestamp */
} lc_position_rule;

typedef struct lc_pixel_rules {
    lc_filter filter;
    int64_t patch, merge, temporal;
    int64_t min_pixels, max_pixels; /* Qwen */
    int64_t height, width;          /* Gemma 3's picture, or a tile */
    int64_t edge; /* that Idefics3 scales the longer side to, and CLIP the shorter */
    int64_t min_tiles, max_tiles; /* InternVL */
    bool splits;                  /* Idefics3 */
    int64_t soft_tokens;          /* an image's or a tile's tokens, or their budget */

    bool rescales, normalises;
    double rescale_factor, mean[3], std[3];

    /* Qwen3's video, whose bounds are for all frames together. */
    bool bounds_whole_video, samples_frames, caps_pixels_per_frame;
    double sample_fps;
    int64_t min_frames, max_frames, max_frame_tokens;
} lc_pixel_rules;

typedef struct lc_preset {
    const char *name;
    const char *model_type;                    /* how config.json's value starts */
    int64_t vision_ids[LC_VISION_TOKEN_COUNT]; /* LC_NO_TOKEN for one that the model lacks */
    const lc_family *family;
    double tokens_per_second;
    const lc_pixel_rules *image, *video;    /* `video` is NULL where it is not supported */
    const lc_pixel_rules *class_image;      /* what a processor's config starts from */
    int64_t (*marker_id)(const char *text); /* for mark_tiles without a tokenizer; may be NULL */
    lc_position_rule positions;
    bool is_variant; /* its dumps look like another preset's, so it is never taken from a dump */
} lc_preset;

/* From index 0 until NULL. */
const lc_preset *lc_preset_at(size_t index);

/* Letter case, '-', '_' and '.' do not matter. NULL when there is none. */
const lc_preset *lc_find_preset(const char *name);

/* A preset whose vision ids the tokens show, or NULL. Presets share ids, so nothing but the ids
 * may be taken from it. */
const lc_preset *lc_preset_in_tokens(const int64_t *tokens, int64_t count);

/* In another model's vocabulary a preset's ids are words, so one of them alone proves nothing:
 * this asks for a start marker followed by a placeholder. */
bool lc_tokens_show_preset(const lc_preset *preset, const int64_t *tokens, int64_t count);

/* Whether any preset has this placeholder. */
bool lc_may_be_placeholder(int64_t token);

/* A preset, with a model folder's settings laid over it. */
typedef struct lc_model {
    lc_preset preset;
    lc_pixel_rules pixels; /* for images or for video, whichever was asked for */
    bool lacks_processor_config;
    bool lacks_pixel_rules; /* of `pixels`, only what decides the number of tokens is known */
} lc_model;

#endif
