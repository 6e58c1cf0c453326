/* Preprocesses the user's image in many ways, to find the one that made a side's pixels. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_REPLAY_H
#define LC_HOST_DIAGNOSE_PIXELS_REPLAY_H

#include "host/context.h"
#include "host/diagnose/pixels/gap.h"
#include "preprocess/codec/picture.h"
#include "preprocess/preset.h"

typedef enum lc_alpha_rule {
    LC_ALPHA_DROPPED,
    LC_ALPHA_ON_WHITE,
    LC_ALPHA_ON_BLACK,
    LC_ALPHA_RULE_COUNT
} lc_alpha_rule;

typedef struct lc_recipe {
    lc_filter filter;
    lc_image_backend backend;
    lc_alpha_rule alpha;
    bool applies_exif;
    bool resizes_twice; /* first as Qwen2-VL does, to multiples of 28 */
} lc_recipe;

typedef struct lc_replay {
    const lc_context *context;
    const lc_model *model;
    int64_t tile; /* which one recipes make, where the model has tiles */
    lc_picture picture;
    uint8_t *alpha; /* NULL for an opaque picture */
    bool is_16_bit_grey;
    int orientation;
} lc_replay;

/* Close `replay` whatever this returns. */
lc_status lc_open_replay(const lc_context *context, const char *path, const lc_model *model,
                         lc_replay *replay, lc_error *error);
void lc_close_replay(lc_replay *replay);

/* 1 for a model without tiles. */
int64_t lc_count_replayed_tiles(const lc_replay *replay);

/* Fills all frames of `planes`, which has its size and memory already. */
lc_status lc_follow_recipe(const lc_replay *replay, lc_recipe recipe, const lc_planes *planes,
                           lc_error *error);

typedef struct lc_recipe_fit {
    lc_recipe recipe;
    lc_gap gap;
} lc_recipe_fit;

/* The closest recipe, which need not be close. Of equal ones, the most usual. */
lc_status lc_find_recipe(const lc_replay *replay, const lc_planes *side, lc_recipe_fit *best,
                         lc_error *error);

#endif
