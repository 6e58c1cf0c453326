/* All that differs between model families. Each has one file here, and a line in table.c. */
#ifndef LC_PREPROCESS_FAMILIES_FAMILY_H
#define LC_PREPROCESS_FAMILIES_FAMILY_H

#include "core/text.h"
#include "preprocess/settings.h"
#include "preprocess/tiling.h"
#include "preprocess/visuals.h"

#define LC_MAX_PATCH_FACTOR 256
#define LC_MAX_SOFT_TOKENS 65536
#define LC_MAX_PIXEL_BOUND ((int64_t)1 << 40)

/* Parts of an lc_pixel_rules. */
#define LC_RESCALED .rescales = true, .rescale_factor = 1.0 / 255
#define LC_HALF_STATISTICS                                                                         \
    LC_RESCALED, .normalises = true, .mean = {0.5, 0.5, 0.5}, .std = {0.5, 0.5, 0.5}
#define LC_CLIP_STATISTICS                                                                         \
    LC_RESCALED, .normalises = true, .mean = {0.48145466, 0.4578275, 0.40821073},                  \
                 .std = {0.26862954, 0.26130258, 0.27577711}
#define LC_TILE_PLANES .patch = 1, .merge = 1, .temporal = 1

/* What one call of `preprocess` makes. */
typedef struct lc_pixel_plan {
    lc_model model;
    lc_preprocess_options options;
    lc_visual *visuals; /* of a tiled image, the first tile */
    lc_tiling *tilings; /* one for each; NULL where the family has no tiles */
    size_t visual_count;
    int64_t *frame_indices; /* of the images that are used */
    int64_t frame_count;
} lc_pixel_plan;

/* Takes a family's arrays. `add` gives, in *data, the elements that are still to be written. */
typedef struct lc_output_sink {
    void *arrays;
    lc_status (*add)(void *arrays, const char *name, lc_dtype dtype, lc_shape shape, void **data,
                     lc_error *error);
} lc_output_sink;

/* What a dump's pixels, and the arrays beside them, say of a preset. */
typedef enum lc_evidence {
    LC_RULED_OUT,
    LC_POSSIBLE, /* other models make such pixels too */
    LC_SHOWN
} lc_evidence;

/* The unknown family has no presets, so nothing is loaded or made for it: of the functions it has
 * only find_visuals. */
struct lc_family {
    const char *name;
    const lc_preset *presets;
    size_t preset_count;

    /* Reading a model folder. */
    const char *processor_class;                                     /* how its name starts */
    const char *other_processor_class;                               /* may be NULL */
    void (*read_config)(lc_settings *config, lc_pixel_rules *rules); /* may be NULL */
    void (*read_processor)(lc_settings *settings, bool is_video, lc_pixel_rules *rules);

    /* Making pixels. */
    lc_arrangement arrangement;
    bool takes_layout_and_bounds; /* --layout, --min-pixels and --max-pixels */
    lc_status (*choose_size)(const lc_pixel_rules *rules, lc_size source, int64_t frames,
                             lc_size *target, lc_error *error);
    lc_tiling (*plan_tiles)(const lc_pixel_rules *rules, lc_size source); /* may be NULL */
    /* Sets the visuals' offsets, and adds the pixels, which it leaves to be filled through
     * *values, and next the array that gives their geometry. */
    lc_status (*add_outputs)(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error);

    /* Reading a dump. */
    lc_evidence (*find_evidence)(const lc_pixel_rules *rules, const lc_record *record,
                                 const lc_tensor *pixels);
    lc_status (*find_visuals)(const lc_pixel_source *source, lc_dump_pixels *pixels,
                              lc_error *error);

    /* The prompt. */
    bool masks_by_tokens;       /* `compare` masks its ids wherever the tokens show them */
    bool has_common_ids;        /* other models use them for text, so they show nothing */
    bool adds_markers;          /* its processor, not its template, puts them around an image */
    bool has_fixed_token_count; /* soft_tokens for each image or tile, whatever its size */
    lc_grid (*token_grid)(const lc_pixel_rules *rules, lc_grid patches); /* NULL: not known */
    /* Where each tile has a placeholder of its own: lists the tokens that stand for an image, as
     * texts, with "" for each placeholder. */
    void (*mark_tiles)(const lc_tiling *tiling, lc_messages *texts);
};

extern const lc_family lc_unknown_family;

/* Parts of a family whose encoder takes colour planes of one size. */
void lc_require_plain_resize(lc_settings *settings);
void lc_read_fixed_size(lc_settings *settings, lc_pixel_rules *rules);
lc_status lc_choose_fixed_size(const lc_pixel_rules *rules, lc_size source, int64_t frames,
                               lc_size *target, lc_error *error);
int64_t lc_place_tiles(lc_pixel_plan *plan); /* sets the offsets, and counts the tiles */
lc_status lc_add_tiles(lc_pixel_plan *plan, lc_output_sink sink, void **values, lc_error *error);
lc_evidence lc_find_planes(const lc_pixel_rules *rules, const lc_record *record,
                           const lc_tensor *pixels);
lc_grid lc_square_grid(const lc_pixel_rules *rules, lc_grid patches);

#define LC_TILED_FAMILY                                                                            \
    .arrangement = LC_PLANES, .choose_size = lc_choose_fixed_size,                                 \
    .find_evidence = lc_find_planes, .find_visuals = lc_find_pictures, .has_common_ids = true,     \
    .has_fixed_token_count = true, .token_grid = lc_square_grid

/* Has no vision ids, no rule for positions and none for pixels. */
lc_model lc_unknown_model(void);

/* The family by which the model's pixels can be read. */
static inline const lc_family *lc_pixel_family(const lc_model *model) {
    return model->lacks_pixel_rules ? &lc_unknown_family : model->preset.family;
}

/* A token_grid: one token for each block of merge x merge patches. */
static inline lc_grid lc_merged_grid(const lc_pixel_rules *rules, lc_grid patches) {
    return (lc_grid){patches.t, patches.h / rules->merge, patches.w / rules->merge};
}

static inline int64_t lc_placeholder_count(const lc_model *model, const lc_visual *visual) {
    const lc_family *family = model->preset.family;
    const lc_grid grid = family->token_grid(&model->pixels, lc_grid_of_layout(&visual->layout));
    return family->has_fixed_token_count ? model->pixels.soft_tokens : grid.t * grid.h * grid.w;
}

#endif
