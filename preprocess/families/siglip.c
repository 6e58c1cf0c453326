/* SigLIP's way, as in PaliGemma and Gemma 3n: every picture is stretched to one size. */
#include "preprocess/families/family.h"

#define SQUARE(side) LC_TILE_PLANES, .height = (side), .width = (side), .soft_tokens = 256

extern const lc_family lc_siglip_family;

static const lc_pixel_rules siglip = {SQUARE(224), LC_HALF_STATISTICS};
static const lc_pixel_rules gemma3n = {SQUARE(768), LC_RESCALED, .std = {1, 1, 1},
                                       .filter = LC_FILTER_BILINEAR};

#define PRESET(type)                                                                               \
    .name = (type), .model_type = (type), .family = &lc_siglip_family, .class_image = &siglip,     \
    .is_variant = true

/* PaliGemma counts its positions from 1, which no rule of ours does. */
static const lc_preset presets[] = {
    {PRESET("paligemma"), .vision_ids = {LC_NO_TOKEN, LC_NO_TOKEN, 257152, LC_NO_TOKEN},
     .image = &siglip, .positions = LC_POSITIONS_UNKNOWN},
    {PRESET("gemma3n"), .vision_ids = {255999, 262144, 262145, LC_NO_TOKEN}, .image = &gemma3n,
     .positions = LC_POSITIONS_PLAIN}};

static void read_config(lc_settings *config, lc_pixel_rules *rules) {
    int64_t size = 224, patch = 14; /* the config class's defaults */
    lc_setting_integer(config, "vision_config.image_size", 1, INT16_MAX, &size);
    lc_setting_integer(config, "vision_config.patch_size", 1, LC_MAX_PATCH_FACTOR, &patch);
    rules->soft_tokens = lc_min(lc_max((size / patch) * (size / patch), 1), LC_MAX_SOFT_TOKENS);
    lc_setting_integer(config, "vision_soft_tokens_per_image", 1, LC_MAX_SOFT_TOKENS,
                       &rules->soft_tokens);
}

static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    lc_require_plain_resize(settings);
    lc_read_fixed_size(settings, rules);
}

const lc_family lc_siglip_family = {
    LC_TILED_FAMILY,
    .name = "SigLIP",
    .presets = presets,
    .preset_count = LC_COUNT_OF(presets),
    .processor_class = "SiglipImage",
    .read_config = read_config,
    .read_processor = read_processor,
    .add_outputs = lc_add_tiles,
};
