/* CLIP's way, as in LLaVA 1.5: the shorter side is scaled to one length, and the middle cut out. */
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <string.h>

#define SQUARE(side)                                                                               \
    LC_TILE_PLANES, LC_CLIP_STATISTICS, .height = (side), .width = (side), .edge = (side)

extern const lc_family lc_clip_family;

static const lc_pixel_rules clip_class = {SQUARE(224)};
static const lc_pixel_rules llava = {SQUARE(336), .soft_tokens = 576};

static const lc_preset preset = {.name = "llava-1.5",
                                 .model_type = "llava",
                                 .vision_ids = {LC_NO_TOKEN, LC_NO_TOKEN, 32000, LC_NO_TOKEN},
                                 .family = &lc_clip_family,
                                 .positions = LC_POSITIONS_PLAIN,
                                 .image = &llava,
                                 .class_image = &clip_class};

static void read_config(lc_settings *config, lc_pixel_rules *rules) {
    int64_t size = 336, patch = 14; /* the config class's defaults */
    lc_setting_integer(config, "vision_config.image_size", 1, INT16_MAX, &size);
    lc_setting_integer(config, "vision_config.patch_size", 1, LC_MAX_PATCH_FACTOR, &patch);
    const char *strategy = lc_setting_text(config, "vision_feature_select_strategy");
    const bool keeps_class_token = strategy && strcmp(strategy, "full") == 0;
    rules->soft_tokens =
        lc_min(lc_max((size / patch) * (size / patch) + keeps_class_token, 1), LC_MAX_SOFT_TOKENS);
}

/* Older configs give each size as one number. */
static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    lc_require_switch(settings, "do_pad", false);
    lc_require_switch(settings, "do_center_crop", true);
    const cJSON *size = lc_setting(settings, "size");
    if (cJSON_IsObject(size) &&
        (!lc_setting(settings, "size.shortest_edge") || lc_setting(settings, "size.longest_edge")))
        lc_refuse_setting(settings, "size", "must give shortest_edge alone");
    lc_setting_integer(settings, cJSON_IsObject(size) ? "size.shortest_edge" : "size", 1, INT16_MAX,
                       &rules->edge);
    const bool is_pair = cJSON_IsObject(lc_setting(settings, "crop_size"));
    lc_setting_integer(settings, is_pair ? "crop_size.height" : "crop_size", 1, INT16_MAX,
                       &rules->height);
    lc_setting_integer(settings, is_pair ? "crop_size.width" : "crop_size", 1, INT16_MAX,
                       &rules->width);
    if (lc_max(rules->height, rules->width) > rules->edge)
        lc_refuse_setting(settings, "crop_size", "must not be larger than the shorter side");
}

static lc_tiling plan_tiles(const lc_pixel_rules *rules, lc_size source) {
    const int64_t longer =
        rules->edge * lc_max(source.height, source.width) / lc_min(source.height, source.width);
    const lc_size size = source.width <= source.height ? (lc_size){longer, rules->edge}
                                                       : (lc_size){rules->edge, longer};
    return (lc_tiling){.resizes = {size},
                       .resize_count = 1,
                       .top = (size.height - rules->height) / 2,
                       .left = (size.width - rules->width) / 2,
                       .rows = 1,
                       .columns = 1};
}

const lc_family lc_clip_family = {
    LC_TILED_FAMILY,
    .name = "CLIP",
    .presets = &preset,
    .preset_count = 1,
    .processor_class = "CLIPImage",
    .other_processor_class = "LlavaImage",
    .read_config = read_config,
    .read_processor = read_processor,
    .plan_tiles = plan_tiles,
    .add_outputs = lc_add_tiles,
};
