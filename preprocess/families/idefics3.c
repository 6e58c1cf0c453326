/* Idefics3 and SmolVLM: square tiles of a picture that is scaled to one length, and a thumbnail. */
#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_SIDE 4096
#define TILES LC_TILE_PLANES, .filter = LC_FILTER_LANCZOS, .splits = true, LC_HALF_STATISTICS

extern const lc_family lc_idefics3_family;

static const lc_pixel_rules idefics3 = {TILES, .height = 364, .width = 364, .edge = 1456,
                                        .soft_tokens = 169};
static const lc_pixel_rules smolvlm = {TILES, .height = 512, .width = 512, .edge = 2048,
                                       .soft_tokens = 64};

#define PRESET(type, id)                                                                           \
    .name = (type), .model_type = (type), .family = &lc_idefics3_family,                           \
    .vision_ids = {LC_NO_TOKEN, LC_NO_TOKEN, id, LC_NO_TOKEN}, .positions = LC_POSITIONS_PLAIN,    \
    .class_image = &idefics3

#define AROUND "<fake_token_around_image>"
#define GLOBAL "<global-img>"
#define TILE "<row_%d_col_%d>"

static int64_t smolvlm_marker_id(const char *text) {
    static const struct {
        const char *text;
        int64_t id;
    } markers[] = {{AROUND, 49189}, {GLOBAL, 49152}, {"\n", 198}, {"\n\n", 1116}};
    for (size_t i = 0; i < LC_COUNT_OF(markers); i++)
        if (strcmp(text, markers[i].text) == 0)
            return markers[i].id;
    for (int i = 0; i < 6 * 6; i++) {
        char tile[32];
        snprintf(tile, sizeof tile, TILE, i / 6 + 1, i % 6 + 1);
        if (strcmp(text, tile) == 0)
            return 49153 + i;
    }
    return LC_NO_TOKEN;
}

static const lc_preset presets[] = {
    {PRESET("smolvlm", 49190), .image = &smolvlm, .marker_id = smolvlm_marker_id},
    {PRESET("idefics3", 128257), .image = &idefics3}};

static void read_config(lc_settings *config, lc_pixel_rules *rules) {
    int64_t size = 224, patch = 32, factor = 2; /* the config class's defaults */
    lc_setting_integer(config, "vision_config.image_size", 1, LONGEST_SIDE, &size);
    lc_setting_integer(config, "vision_config.patch_size", 1, LC_MAX_PATCH_FACTOR, &patch);
    lc_setting_integer(config, "scale_factor", 1, LC_MAX_PATCH_FACTOR, &factor);
    rules->soft_tokens =
        lc_min(lc_max((size / patch) * (size / patch) / (factor * factor), 1), LC_MAX_SOFT_TOKENS);
}

static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    if (lc_setting(settings, "size") && !lc_setting(settings, "size.longest_edge"))
        lc_refuse_setting(settings, "size", "must give longest_edge");
    lc_require_switch(settings, "do_pad", true);
    lc_require_switch(settings, "do_center_crop", false);
    lc_setting_integer(settings, "size.longest_edge", 1, INT32_MAX, &rules->edge);
    lc_setting_integer(settings, "max_image_size.longest_edge", 1, LONGEST_SIDE, &rules->height);
    rules->width = rules->height;
    lc_setting_switch(settings, "do_image_splitting", &rules->splits);
}

/* The other side is truncated. Each operation is Python's, since a rounding can move it by one. */
static lc_size with_longer_side(lc_size size, int64_t length) {
    const double ratio = (double)size.width / (double)size.height;
    return size.width >= size.height ? (lc_size){(int64_t)((double)length / ratio), length}
                                     : (lc_size){length, (int64_t)((double)length * ratio)};
}

static lc_size scale(lc_size source, int64_t edge) {
    lc_size size = with_longer_side(source, edge);
    int64_t *other = source.width >= source.height ? &size.height : &size.width;
    *other = lc_max(*other + *other % 2, 1);
    if (lc_max(size.height, size.width) > LONGEST_SIDE)
        size = with_longer_side(size, LONGEST_SIDE);
    return (lc_size){lc_max(size.height, 1), lc_max(size.width, 1)};
}

static lc_tiling plan_tiles(const lc_pixel_rules *rules, lc_size source) {
    const lc_size scaled = scale(source, rules->edge);
    const int64_t tile = rules->height;
    const lc_size whole =
        with_longer_side(scaled, lc_divide_up(lc_max(scaled.height, scaled.width), tile) * tile);
    const int64_t rows = rules->splits ? lc_divide_up(whole.height, tile) : 1,
                  columns = rules->splits ? lc_divide_up(whole.width, tile) : 1;
    return (lc_tiling){.resizes = {scaled, {rows * tile, columns * tile}},
                       .resize_count = 2,
                       .rows = rows,
                       .columns = columns,
                       .thumbnail = rows * columns > 1 ? LC_THUMBNAIL_OF_CANVAS : LC_NO_THUMBNAIL};
}

/* All images belong to one prompt, so no tile is padding. The backends give the mask two types. */
static lc_status add_outputs(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error) {
    const int64_t count = lc_place_tiles(plan), side = plan->model.pixels.height;
    LC_TRY(sink.add(sink.arrays, lc_name_text(LC_NAME_PIXELS), LC_DTYPE_F32,
                    (lc_shape){5, {1, count, 3, side, side}}, values, error));
    const bool is_float = plan->options.backend == LC_IMAGE_BACKEND_TORCHVISION;
    void *mask;
    LC_TRY(sink.add(sink.arrays, "pixel_attention_mask", is_float ? LC_DTYPE_F32 : LC_DTYPE_I64,
                    (lc_shape){4, {1, count, side, side}}, &mask, error));
    for (int64_t i = 0; i < count * side * side && is_float; i++)
        ((float *)mask)[i] = 1;
    for (int64_t i = 0; i < count * side * side && !is_float; i++)
        ((int64_t *)mask)[i] = 1;
    return LC_OK;
}

/* The last row's newline and the one before the thumbnail make one token. */
static void mark_tiles(const lc_tiling *tiling, lc_messages *texts) {
    for (int row = 1; row <= tiling->rows && tiling->thumbnail != LC_NO_THUMBNAIL; row++) {
        for (int column = 1; column <= tiling->columns; column++) {
            lc_add_message(texts, AROUND);
            lc_add_message(texts, TILE, row, column);
            lc_add_message(texts, "%s", "");
        }
        lc_add_message(texts, row < tiling->rows ? "\n" : "\n\n");
    }
    const char *const whole[] = {AROUND, GLOBAL, "", AROUND};
    for (size_t i = 0; i < LC_COUNT_OF(whole); i++)
        lc_add_message(texts, "%s", whole[i]);
}

const lc_family lc_idefics3_family = {
    LC_TILED_FAMILY,
    .name = "Idefics3",
    .presets = presets,
    .preset_count = LC_COUNT_OF(presets),
    .processor_class = "Idefics3Image",
    .other_processor_class = "SmolVLMImage",
    .read_config = read_config,
    .read_processor = read_processor,
    .plan_tiles = plan_tiles,
    .add_outputs = add_outputs,
    .mark_tiles = mark_tiles,
};
