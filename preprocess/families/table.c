#include "preprocess/preset.h"

#include "core/memory.h"

#include <ctype.h>
#include <string.h>

#define RESCALED .rescales = true, .rescale_factor = 1.0 / 255
#define HALF_STATISTICS                                                                            \
    RESCALED, .normalises = true, .mean = {0.5, 0.5, 0.5}, .std = {0.5, 0.5, 0.5}
#define CLIP_STATISTICS                                                                            \
    RESCALED, .normalises = true, .mean = {0.48145466, 0.4578275, 0.40821073},                     \
              .std = {0.26862954, 0.26130258, 0.27577711}
#define QWEN2_PATCHES .patch = 14, .merge = 2, .temporal = 2, CLIP_STATISTICS
#define QWEN3_PATCHES .patch = 16, .merge = 2, .temporal = 2, HALF_STATISTICS
#define GEMMA3_PLANES                                                                              \
    .filter = LC_FILTER_BILINEAR, .patch = 1, .merge = 1, .temporal = 1, .soft_tokens = 256,       \
    HALF_STATISTICS

static const lc_pixel_rules qwen_class = {QWEN2_PATCHES, .min_pixels = 3136, .max_pixels = 1003520};
static const lc_pixel_rules qwen2 = {QWEN2_PATCHES, .min_pixels = 3136, .max_pixels = 12845056};
static const lc_pixel_rules qwen2_video = {QWEN2_PATCHES, .min_pixels = 100352,
                                           .max_pixels = 602112};
static const lc_pixel_rules qwen3 = {QWEN3_PATCHES, .min_pixels = 65536, .max_pixels = 16777216};
static const lc_pixel_rules qwen3_video = {
    QWEN3_PATCHES,          .min_pixels = 131072, .max_pixels = 786432, .bounds_whole_video = true,
    .samples_frames = true, .sample_fps = 2,      .min_frames = 4,      .max_frames = 768,
    .max_frame_tokens = 768};
static const lc_pixel_rules gemma3_class = {GEMMA3_PLANES, .height = 224, .width = 224};
static const lc_pixel_rules gemma3 = {GEMMA3_PLANES, .height = 896, .width = 896};
static const lc_pixel_rules gemma4 = {RESCALED,   .std = {1, 1, 1}, .patch = 16,
                                      .merge = 3, .temporal = 1,    .soft_tokens = 280};

#define QWEN_IDS                                                                                   \
    { 151652, 151653, 151655, 151656 }
#define QWEN35_IDS                                                                                 \
    { 248053, 248054, 248056, 248057 }
#define QWEN3_RULES LC_FAMILY_QWEN, LC_POSITIONS_TIMESTAMPS, 0, &qwen3, &qwen3_video, &qwen_class

static const lc_preset presets[] = {
    {"qwen3-vl", "qwen3_vl", QWEN_IDS, QWEN3_RULES},
    {"qwen3.5", "qwen3_5", QWEN35_IDS, QWEN3_RULES},
    {"qwen3.6", "qwen3_6", QWEN35_IDS, QWEN3_RULES},
    {"qwen2.5-vl", "qwen2_5_vl", QWEN_IDS, LC_FAMILY_QWEN, LC_POSITIONS_SECONDS, 2, &qwen2,
     &qwen2_video, &qwen_class},
    {"qwen2-vl", "qwen2_vl", QWEN_IDS, LC_FAMILY_QWEN, LC_POSITIONS_FRAMES, 0, &qwen2, &qwen2_video,
     &qwen_class},
    {"gemma3",
     "gemma3",
     {255999, 256000, 262144, LC_NO_TOKEN},
     LC_FAMILY_GEMMA3,
     LC_POSITIONS_PLAIN,
     0,
     &gemma3,
     NULL,
     &gemma3_class},
    {"gemma4",
     "gemma4",
     {255999, 258882, 258880, 258884},
     LC_FAMILY_GEMMA4,
     LC_POSITIONS_PLAIN,
     0,
     &gemma4,
     NULL,
     &gemma4},
};

const lc_preset *lc_preset_at(size_t index) {
    return index < LC_COUNT_OF(presets) ? &presets[index] : NULL;
}

static bool names_match(const char *given, const char *known) {
    for (;; given++, known++) {
        given += strspn(given, "-_.");
        known += strspn(known, "-_.");
        if (tolower((unsigned char)*given) != *known)
            return false;
        if (!*known)
            return true;
    }
}

const lc_preset *lc_find_preset(const char *name) {
    for (size_t i = 0; i < LC_COUNT_OF(presets); i++)
        if (names_match(name, presets[i].name))
            return &presets[i];
    return NULL;
}

/* In another model's vocabulary these ids are words, so one of them alone proves nothing: a
 * start marker must be followed by a placeholder. */
const lc_preset *lc_preset_in_tokens(const int64_t *tokens, int64_t count) {
    const lc_preset *preset;
    for (size_t i = 0; (preset = lc_preset_at(i)); i++) {
        const int64_t *ids = preset->vision_ids;
        for (int64_t at = 1; preset->family == LC_FAMILY_QWEN && at < count; at++)
            if (tokens[at - 1] == ids[LC_VISION_START] &&
                (tokens[at] == ids[LC_VISION_IMAGE] || tokens[at] == ids[LC_VISION_VIDEO]))
                return preset;
    }
    return NULL;
}
