#include "host/diagnose/pixels/replay.h"

#include "host/inputs/image_input.h"
#include "host/model/model.h"
#include "preprocess/families/family.h"

#include <math.h>
#include <stdlib.h>

static lc_status decode(const lc_image_input *input, lc_replay *replay, lc_error *error) {
    const lc_image_header *header = &input->header;
    replay->orientation = header->orientation;
    replay->is_16_bit_grey = header->is_16_bit_grey;
    LC_TRY(lc_picture_allocate(header->height, header->width, &replay->picture, error));
    replay->alpha = lc_allocate_unfilled(header->height * header->width, 1);
    if (!replay->alpha)
        return lc_out_of_memory(error);
    lc_decoding decoding = {.alpha = replay->alpha};
    const lc_status status = lc_decode_image(input->encoded, &replay->picture, &decoding, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", lc_image_name(input));
    if (!decoding.has_transparency) {
        free(replay->alpha);
        replay->alpha = NULL;
    }
    return status;
}

lc_status lc_open_replay(const lc_context *context, const char *path, const lc_model *model,
                         lc_replay *replay, lc_error *error) {
    *replay = (lc_replay){.context = context, .model = model};
    const lc_image image = lc_file_image(path);
    lc_image_input input = {0};
    lc_status status = lc_open_image(&image, 0, false, &input, error);
    if (status == LC_OK)
        status = decode(&input, replay, error);
    lc_close_image(&input);
    return status;
}

void lc_close_replay(lc_replay *replay) {
    free(replay->picture.rgb);
    free(replay->alpha);
    *replay = (lc_replay){0};
}

static lc_status blend(const lc_replay *replay, int background, lc_picture *blended,
                       lc_error *error) {
    const lc_picture *source = &replay->picture;
    LC_TRY(lc_picture_allocate(source->height, source->width, blended, error));
    for (int64_t y = 0; y < source->height; y++) {
        const uint8_t *from = lc_picture_row(source, y), *alpha = replay->alpha + y * source->width;
        uint8_t *to = lc_picture_row(blended, y);
        for (int64_t i = 0; i < 3 * source->width; i++)
            to[i] =
                (uint8_t)((from[i] * alpha[i / 3] + background * (255 - alpha[i / 3]) + 127) / 255);
    }
    return LC_OK;
}

static bool plan_tiles(const lc_model *model, const lc_picture *picture, lc_tiling *tiling) {
    const lc_family *family = lc_pixel_family(model);
    if (family->plan_tiles)
        *tiling = family->plan_tiles(&model->pixels, (lc_size){picture->height, picture->width});
    return family->plan_tiles != NULL;
}

int64_t lc_count_replayed_tiles(const lc_replay *replay) {
    lc_tiling tiling;
    return plan_tiles(replay->model, &replay->picture, &tiling) ? lc_tile_count(&tiling) : 1;
}

/* `tiling` may be NULL. */
static lc_status resize(const lc_replay *replay, lc_recipe recipe, const lc_picture *source,
                        const lc_tiling *tiling, const lc_planes *planes, lc_error *error) {
    const lc_pixel_rules rules = {.filter = recipe.filter};
    const lc_pixel_layout *size = &planes->layout;
    const lc_pixel_layout layout = {LC_PLANES, 1, 1, 1, size->frames, size->height, size->width};
    const lc_options *options = &replay->context->options;
    const lc_frame_job job = {.rules = &rules,
                              .backend = recipe.backend,
                              .max_isa = options->max_isa,
                              .threads = options->threads,
                              .layout = &layout,
                              .values = planes->levels,
                              .frame_count = layout.frames,
                              .tiling = tiling,
                              .first_tile = tiling ? replay->tile % lc_tile_count(tiling) : 0,
                              .tile_count = 1};
    return lc_render_picture(&job, source, error);
}

/* Servers that were written for Qwen2-VL do this with Pillow, before the processor runs. */
static lc_status resize_as_qwen2(const lc_replay *replay, lc_recipe recipe,
                                 const lc_picture *source, lc_picture *resized, lc_error *error) {
    lc_model model;
    LC_TRY(lc_load_model("qwen2-vl", LC_MODEL_FOR_IMAGES, &model, error));
    lc_size size = {source->height, source->width};
    if (lc_target_size(&model, size, 1, &size, NULL) != LC_OK)
        size = (lc_size){source->height, source->width};
    LC_TRY(lc_picture_allocate(size.height, size.width, resized, error));
    lc_planes planes = {.channels = 3, .layout = {LC_PLANES, 1, 1, 1, 1, size.height, size.width}};
    planes.levels = lc_allocate_unfilled(lc_planes_size(&planes), sizeof *planes.levels);
    if (!planes.levels)
        return lc_out_of_memory(error);
    if (recipe.backend == LC_IMAGE_BACKEND_TORCHVISION)
        recipe.backend = LC_IMAGE_BACKEND_PIL;
    const lc_status status = resize(replay, recipe, source, NULL, &planes, error);
    for (int64_t y = 0; y < size.height && status == LC_OK; y++)
        for (int64_t i = 0; i < 3 * size.width; i++)
            lc_picture_row(resized, y)[i] =
                (uint8_t)planes.levels[lc_planes_index(&planes, (lc_pixel){0, y, i / 3, i % 3})];
    free(planes.levels);
    return status;
}

/* `steps` takes the picture after each step. */
static lc_status follow(const lc_replay *replay, lc_recipe recipe, lc_picture steps[3],
                        const lc_planes *planes, lc_error *error) {
    const lc_picture *picture = &replay->picture;
    if (recipe.alpha != LC_ALPHA_DROPPED) {
        LC_TRY(blend(replay, recipe.alpha == LC_ALPHA_ON_WHITE ? 255 : 0, &steps[0], error));
        picture = &steps[0];
    }
    if (recipe.applies_exif) {
        LC_TRY(lc_orient_picture(picture, replay->orientation, &steps[1], error));
        picture = &steps[1];
    }
    if (recipe.resizes_twice) {
        LC_TRY(resize_as_qwen2(replay, recipe, picture, &steps[2], error));
        picture = &steps[2];
    }
    /* A side of another size than the model's tiles was not cut as the model does it. */
    const lc_pixel_rules *rules = &replay->model->pixels;
    lc_tiling tiling;
    const bool is_tile = plan_tiles(replay->model, picture, &tiling) &&
                         planes->layout.height == rules->height &&
                         planes->layout.width == rules->width;
    return resize(replay, recipe, picture, is_tile ? &tiling : NULL, planes, error);
}

lc_status lc_follow_recipe(const lc_replay *replay, lc_recipe recipe, const lc_planes *planes,
                           lc_error *error) {
    lc_picture steps[3] = {{0}};
    const lc_status status = follow(replay, recipe, steps, planes, error);
    for (int i = 0; i < 3; i++)
        free(steps[i].rgb);
    return status;
}

typedef struct search {
    const lc_replay *replay;
    const lc_planes *side;
    lc_planes ours;
    lc_recipe_fit *best;
} search;

static lc_status try_recipe(const search *self, lc_recipe recipe, lc_error *error) {
    if (lc_is_rounding_only(&self->best->gap))
        return LC_OK;
    LC_TRY(lc_follow_recipe(self->replay, recipe, &self->ours, error));
    const lc_gap gap = lc_measure_gap(&self->ours, self->side->levels, self->side->rounding);
    if (gap.rms < 0.99 * self->best->gap.rms || lc_is_rounding_only(&gap))
        *self->best = (lc_recipe_fit){recipe, gap};
    return LC_OK;
}

static lc_status try_backends(const search *self, lc_recipe recipe, lc_error *error) {
    for (int backend = LC_IMAGE_BACKEND_PIL; backend <= LC_IMAGE_BACKEND_PIL13; backend++) {
        recipe.backend = (lc_image_backend)backend;
        LC_TRY(try_recipe(self, recipe, error));
    }
    return LC_OK;
}

/* What is in the picture matters more than the filter, and that more than the backend, so each
 * is settled in turn. */
static lc_status try_recipes(const search *self, lc_error *error) {
    const lc_replay *replay = self->replay;
    lc_recipe recipe = {.filter = replay->model->pixels.filter};
    for (int exif = 0; exif <= (replay->orientation != 1); exif++) {
        for (int alpha = 0; alpha < (replay->alpha ? LC_ALPHA_RULE_COUNT : 1); alpha++) {
            recipe.applies_exif = exif;
            recipe.alpha = (lc_alpha_rule)alpha;
            LC_TRY(try_recipe(self, recipe, error));
        }
    }
    const lc_recipe usual = self->best->recipe;
    LC_TRY(try_backends(self, usual, error));
    for (int filter = 0; filter < LC_FILTER_COUNT; filter++) {
        recipe = usual;
        recipe.filter = (lc_filter)filter;
        recipe.resizes_twice = recipe.filter == usual.filter;
        LC_TRY(try_recipe(self, recipe, error));
    }
    return try_backends(self, self->best->recipe, error);
}

lc_status lc_find_recipe(const lc_replay *replay, const lc_planes *side, lc_recipe_fit *best,
                         lc_error *error) {
    *best = (lc_recipe_fit){{.filter = replay->model->pixels.filter},
                            {.rms = INFINITY, .worst = INFINITY, .has_outlier = true}};
    search self = {replay, side, *side, best};
    self.ours.rounding = 0;
    self.ours.levels = lc_allocate_unfilled(lc_planes_size(side), sizeof *side->levels);
    const lc_status status = self.ours.levels ? try_recipes(&self, error) : lc_out_of_memory(error);
    free(self.ours.levels);
    return status;
}
