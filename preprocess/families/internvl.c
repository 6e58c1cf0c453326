/* InternVL: the grid of tiles whose shape is nearest to the picture's, and a thumbnail. */
#include "core/error.h"
#include "preprocess/families/family.h"

#include <math.h>

#define TILES LC_TILE_PLANES, .min_tiles = 1, .max_tiles = 12, .soft_tokens = 256

extern const lc_family lc_internvl_family;

static const lc_pixel_rules internvl_class = {TILES, LC_CLIP_STATISTICS, .height = 384,
                                              .width = 384};
static const lc_pixel_rules internvl = {TILES,
                                        LC_RESCALED,
                                        .normalises = true,
                                        .mean = {0.485, 0.456, 0.406},
                                        .std = {0.229, 0.224, 0.225},
                                        .height = 448,
                                        .width = 448};

static const lc_preset preset = {.name = "internvl3",
                                 .model_type = "internvl",
                                 .vision_ids = {151665, 151666, 151667, LC_NO_TOKEN},
                                 .family = &lc_internvl_family,
                                 .positions = LC_POSITIONS_PLAIN,
                                 .image = &internvl,
                                 .class_image = &internvl_class};

static void read_config(lc_settings *config, lc_pixel_rules *rules) {
    lc_setting_integer(config, "image_seq_length", 1, LC_MAX_SOFT_TOKENS, &rules->soft_tokens);
}

/* InternVL's processor asks for tiles whatever `crop_to_patches` says. */
static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    (void)is_video;
    lc_require_plain_resize(settings);
    lc_read_fixed_size(settings, rules);
    lc_setting_integer(settings, "min_patches", 1, LC_MAX_TILES, &rules->min_tiles);
    lc_setting_integer(settings, "max_patches", 1, LC_MAX_TILES, &rules->max_tiles);
}

/* Of two grids that are as near, the larger wins if the picture would fill half of it. */
static lc_tiling plan_tiles(const lc_pixel_rules *rules, lc_size source) {
    const double ratio = (double)source.width / (double)source.height;
    const double tiles_filled =
        (double)(source.height * source.width) / ((double)rules->height * (double)rules->width);
    lc_tiling best = {.resize_count = 1, .rows = 1, .columns = 1};
    double least = INFINITY;
    for (int64_t count = rules->min_tiles; count <= rules->max_tiles; count++) {
        for (int64_t columns = 1; columns <= count; columns++) {
            const int64_t rows = count / columns;
            const double gap = fabs(ratio - (double)columns / (double)rows);
            if (count % columns || gap > least ||
                (gap == least && 2 * tiles_filled <= (double)count))
                continue;
            least = gap;
            best.rows = rows;
            best.columns = columns;
        }
    }
    best.resizes[0] = (lc_size){best.rows * rules->height, best.columns * rules->width};
    best.thumbnail = best.rows * best.columns > 1 ? LC_THUMBNAIL_OF_SOURCE : LC_NO_THUMBNAIL;
    return best;
}

static lc_status add_outputs(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error) {
    LC_TRY(lc_add_tiles(plan, sink, values, error));
    void *counts;
    LC_TRY(sink.add(sink.arrays, "num_patches", LC_DTYPE_I64,
                    (lc_shape){1, {(int64_t)plan->visual_count}}, &counts, error));
    for (size_t i = 0; i < plan->visual_count; i++)
        ((int64_t *)counts)[i] = lc_tile_count(&plan->tilings[i]);
    return LC_OK;
}

const lc_family lc_internvl_family = {
    LC_TILED_FAMILY,
    .name = "InternVL",
    .presets = &preset,
    .preset_count = 1,
    .processor_class = "GotOcr2Image",
    .read_config = read_config,
    .read_processor = read_processor,
    .plan_tiles = plan_tiles,
    .add_outputs = add_outputs,
    .adds_markers = true,
};
