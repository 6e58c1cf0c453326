/* Gemma 3: a fixed size, colour planes, and the same number of tokens for every image. */
#include "core/error.h"
#include "preprocess/families/family.h"

#include <string.h>

#define CROPS "num_crops"
#define PLANES .filter = LC_FILTER_BILINEAR, LC_TILE_PLANES, .soft_tokens = 256, LC_HALF_STATISTICS

extern const lc_family lc_gemma3_family;

static const lc_pixel_rules gemma3_class = {PLANES, .height = 224, .width = 224};
static const lc_pixel_rules gemma3 = {PLANES, .height = 896, .width = 896};

#define GEMMA3(type, image_id)                                                                     \
    .name = (type), .model_type = (type), .vision_ids = {255999, 256000, (image_id), LC_NO_TOKEN}, \
    .family = &lc_gemma3_family, .positions = LC_POSITIONS_PLAIN, .image = &gemma3,                \
    .class_image = &gemma3_class

static const lc_preset presets[] = {{GEMMA3("gemma3", 262144)},
                                    {GEMMA3("shieldgemma2", 262144), .is_variant = true},
                                    {GEMMA3("t5gemma2", 256001), .is_variant = true}};

static void read_config(lc_settings *config, lc_pixel_rules *rules) {
    lc_setting_integer(config, "mm_tokens_per_image", 1, LC_MAX_SOFT_TOKENS, &rules->soft_tokens);
}

static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    lc_require_plain_resize(settings);
    lc_read_fixed_size(settings, rules);
}

static lc_status add_outputs(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error) {
    const int64_t count = (int64_t)plan->visual_count;
    LC_TRY(lc_add_tiles(plan, sink, values, error));
    void *crops;
    LC_TRY(sink.add(sink.arrays, CROPS, LC_DTYPE_I64, (lc_shape){1, {count}}, &crops, error));
    memset(crops, 0, (size_t)count * sizeof(int64_t));
    return LC_OK;
}

static lc_evidence find_evidence(const lc_pixel_rules *rules, const lc_record *record,
                                 const lc_tensor *pixels) {
    const lc_evidence planes = lc_find_planes(rules, record, pixels);
    const bool has_size =
        lc_size_from_end(pixels, 1) == rules->height && lc_size_from_end(pixels, 0) == rules->width;
    return planes == LC_POSSIBLE && has_size && lc_record_tensor(record, CROPS) ? LC_SHOWN : planes;
}

const lc_family lc_gemma3_family = {
    .name = "Gemma 3",
    .presets = presets,
    .preset_count = LC_COUNT_OF(presets),
    .processor_class = "Gemma3Image",
    .read_config = read_config,
    .read_processor = read_processor,
    .arrangement = LC_PLANES,
    .choose_size = lc_choose_fixed_size,
    .add_outputs = add_outputs,
    .find_evidence = find_evidence,
    .find_visuals = lc_find_pictures,
    .has_fixed_token_count = true,
    .token_grid = lc_square_grid,
};
