/* Qwen-VL: an area between two bounds, and patches in merge blocks.
 *
 * The sizes keep Hugging Face's order of operations, because its rounding errors decide them:
 * 239 x 239 becomes 288 x 288, where exact arithmetic gives 256 x 256. */
#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define QWEN2_PATCHES .patch = 14, .merge = 2, .temporal = 2, LC_CLIP_STATISTICS
#define QWEN3_PATCHES .patch = 16, .merge = 2, .temporal = 2, LC_HALF_STATISTICS

extern const lc_family lc_qwen_family;

static const lc_pixel_rules qwen_class = {QWEN2_PATCHES, .min_pixels = 3136, .max_pixels = 1003520};
static const lc_pixel_rules qwen2 = {QWEN2_PATCHES, .min_pixels = 3136, .max_pixels = 12845056};
static const lc_pixel_rules qwen2_video = {QWEN2_PATCHES, .min_pixels = 100352,
                                           .max_pixels = 602112};
static const lc_pixel_rules qwen3 = {QWEN3_PATCHES, .min_pixels = 65536, .max_pixels = 16777216};
static const lc_pixel_rules qwen3_video = {
    QWEN3_PATCHES,          .min_pixels = 131072, .max_pixels = 786432, .bounds_whole_video = true,
    .samples_frames = true, .sample_fps = 2,      .min_frames = 4,      .max_frames = 768,
    .max_frame_tokens = 768};

#define QWEN_IDS                                                                                   \
    { 151652, 151653, 151655, 151656 }
#define QWEN35_IDS                                                                                 \
    { 248053, 248054, 248056, 248057 }
#define QWEN(known_as, type)                                                                       \
    .name = (known_as), .model_type = (type), .family = &lc_qwen_family, .class_image = &qwen_class
#define QWEN2_RULES .vision_ids = QWEN_IDS, .image = &qwen2, .video = &qwen2_video
#define QWEN3_RULES .positions = LC_POSITIONS_TIMESTAMPS, .image = &qwen3, .video = &qwen3_video
/* Their videos are interleaved with sound. */
#define OMNI .vision_ids = QWEN_IDS, .positions = LC_POSITIONS_IMAGES_ONLY, .is_variant = true

static const lc_preset presets[] = {
    {QWEN("qwen3-vl", "qwen3_vl"), .vision_ids = QWEN_IDS, QWEN3_RULES},
    {QWEN("qwen3.5", "qwen3_5"), .vision_ids = QWEN35_IDS, QWEN3_RULES},
    {QWEN("qwen3.6", "qwen3_6"), .vision_ids = QWEN35_IDS, QWEN3_RULES},
    {QWEN("qwen2.5-vl", "qwen2_5_vl"), QWEN2_RULES, .positions = LC_POSITIONS_SECONDS,
     .tokens_per_second = 2},
    {QWEN("qwen2-vl", "qwen2_vl"), QWEN2_RULES, .positions = LC_POSITIONS_FRAMES},
    {QWEN("qwen3-omni", "qwen3_omni"), OMNI, .image = &qwen3},
    {QWEN("qwen2.5-omni", "qwen2_5_omni"), OMNI, .image = &qwen2},
    {QWEN("qwen4-exp", "qwen4_exp"), .vision_ids = QWEN35_IDS, QWEN3_RULES, .is_variant = true},
    {QWEN("cosmos3-omni", "cosmos3_omni"), .vision_ids = QWEN_IDS, QWEN3_RULES, .is_variant = true},
};

static void read_video_sampling(lc_settings *settings, lc_pixel_rules *rules) {
    if (!rules->bounds_whole_video) {
        lc_require_switch(settings, "do_sample_frames", false);
        lc_require_switch(settings, "cap_pixels_per_frame", false);
        return;
    }
    if (lc_setting(settings, "num_frames"))
        lc_refuse_setting(settings, "num_frames", "is not supported");
    lc_setting_switch(settings, "do_sample_frames", &rules->samples_frames);
    lc_setting_switch(settings, "cap_pixels_per_frame", &rules->caps_pixels_per_frame);
    lc_setting_number(settings, "fps", 1e-6, 1e6, &rules->sample_fps);
    lc_setting_integer(settings, "min_frames", 1, INT32_MAX, &rules->min_frames);
    lc_setting_integer(settings, "max_frames", 1, INT32_MAX, &rules->max_frames);
    lc_setting_integer(settings, "max_video_tokens", 1, 1 << 24, &rules->max_frame_tokens);
}

static void read_processor(lc_settings *settings, bool is_video, lc_pixel_rules *rules) {
    lc_require_plain_resize(settings);
    /* A later spelling outranks an earlier one. Qwen3's video processor knows only `size`. */
    static const char *const bounds[][2] = {{"size.min_pixels", "size.max_pixels"},
                                            {"size.shortest_edge", "size.longest_edge"},
                                            {"min_pixels", "max_pixels"}};
    const size_t spellings = rules->bounds_whole_video ? 2 : LC_COUNT_OF(bounds);
    for (size_t i = 0; i < spellings; i++) {
        lc_setting_integer(settings, bounds[i][0], 1, LC_MAX_PIXEL_BOUND, &rules->min_pixels);
        lc_setting_integer(settings, bounds[i][1], 1, LC_MAX_PIXEL_BOUND, &rules->max_pixels);
    }
    const cJSON *size = lc_setting(settings, "size");
    if (size && (!cJSON_IsObject(size) || lc_setting(settings, "size.height")))
        lc_refuse_setting(settings, "size", "must give shortest_edge and longest_edge");
    lc_setting_integer(settings, "patch_size", 1, LC_MAX_PATCH_FACTOR, &rules->patch);
    lc_setting_integer(settings, "merge_size", 1, LC_MAX_PATCH_FACTOR, &rules->merge);
    lc_setting_integer(settings, "temporal_patch_size", 1, LC_MAX_PATCH_FACTOR, &rules->temporal);
    if (is_video)
        read_video_sampling(settings, rules);
}

#define MAX_ASPECT_RATIO 200

static double nearest_multiple(double value, double factor) {
    return nearbyint(value / factor) * factor;
}

/* `frames` and `rounded_frames` are 1 where the bounds are for a single picture. */
static lc_status fit_area(const lc_pixel_rules *rules, lc_size source, double frames,
                          double rounded_frames, lc_size *target, lc_error *error) {
    const double factor = (double)(rules->patch * rules->merge);
    const double h = (double)source.height, w = (double)source.width;
    if (fmax(h, w) / fmin(h, w) > MAX_ASPECT_RATIO)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "the aspect ratio of %" PRId64 " x %" PRId64
                       " is over the model's limit of %d",
                       source.width, source.height, MAX_ASPECT_RATIO);
    double height = nearest_multiple(h, factor), width = nearest_multiple(w, factor);
    if (rounded_frames * height * width > (double)rules->max_pixels) {
        const double shrink = sqrt(frames * h * w / (double)rules->max_pixels);
        height = fmax(factor, floor(h / shrink / factor) * factor);
        width = fmax(factor, floor(w / shrink / factor) * factor);
    } else if (rounded_frames * height * width < (double)rules->min_pixels) {
        const double grow = sqrt((double)rules->min_pixels / (frames * h * w));
        height = ceil(h * grow / factor) * factor;
        width = ceil(w * grow / factor) * factor;
    }
    *target = (lc_size){(int64_t)height, (int64_t)width};
    return LC_OK;
}

static lc_status fit_video(lc_pixel_rules rules, lc_size source, int64_t frames, lc_size *target,
                           lc_error *error) {
    const int64_t factor = rules.patch * rules.merge;
    if (frames < rules.temporal)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a video needs at least %" PRId64 " frames, not %" PRId64, rules.temporal,
                       frames);
    if (rules.caps_pixels_per_frame) {
        const int64_t cap =
            lc_min(rules.max_frame_tokens * factor * factor, rules.max_pixels / frames);
        rules.max_pixels = frames * lc_max(cap, (int64_t)((double)rules.min_pixels * 1.05));
    }
    if (source.height < factor || source.width < factor) {
        const double scale = (double)factor / (double)lc_min(source.height, source.width);
        source = (lc_size){(int64_t)((double)source.height * scale),
                           (int64_t)((double)source.width * scale)};
    }
    return fit_area(&rules, source, (double)frames,
                    nearest_multiple((double)frames, (double)rules.temporal), target, error);
}

static lc_status choose_size(const lc_pixel_rules *rules, lc_size source, int64_t frames,
                             lc_size *target, lc_error *error) {
    return rules->bounds_whole_video ? fit_video(*rules, source, frames, target, error)
                                     : fit_area(rules, source, 1, 1, target, error);
}

static int64_t patch_values(const lc_pixel_rules *rules) {
    return 3 * rules->temporal * rules->patch * rules->patch;
}

static lc_status shape_of_planes(const lc_pixel_plan *plan, lc_shape *shape, lc_error *error) {
    const lc_pixel_layout *first = &plan->visuals[0].layout;
    for (size_t i = 1; i < plan->visual_count; i++)
        if (plan->visuals[i].layout.height != first->height ||
            plan->visuals[i].layout.width != first->width)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "the %s layout needs images of one grid, but image %zu has another",
                           lc_layout_name(plan->options.layout), i + 1);
    if (plan->visual_count == 1)
        *shape = (lc_shape){4, {3, first->frames, first->height, first->width}};
    else
        *shape = (lc_shape){
            5, {(int64_t)plan->visual_count, 3, first->frames, first->height, first->width}};
    return LC_OK;
}

static lc_status add_outputs(lc_pixel_plan *plan, lc_output_sink sink, void **values,
                             lc_error *error) {
    const int64_t count = (int64_t)plan->visual_count, width = patch_values(&plan->model.pixels);
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        plan->visuals[i].offset = total;
        total += lc_layout_values(&plan->visuals[i].layout);
    }
    lc_shape shape = {2, {total / width, width}};
    if (plan->options.layout != LC_LAYOUT_PATCHES)
        LC_TRY(shape_of_planes(plan, &shape, error));
    LC_TRY(sink.add(sink.arrays, lc_pixels_name(plan->options.video), LC_DTYPE_F32, shape, values,
                    error));
    void *grids;
    LC_TRY(sink.add(sink.arrays, lc_grids_name(plan->options.video), LC_DTYPE_I64,
                    (lc_shape){2, {count, 3}}, &grids, error));
    for (int64_t i = 0; i < count; i++)
        ((lc_grid *)grids)[i] = lc_grid_of_layout(&plan->visuals[i].layout);
    return LC_OK;
}

static bool divides_into_blocks(const lc_pixel_rules *rules, const lc_tensor *planes) {
    const int64_t block = rules->patch * rules->merge;
    return lc_size_from_end(planes, 0) % block == 0 && lc_size_from_end(planes, 1) % block == 0 &&
           lc_size_from_end(planes, 2) % rules->temporal == 0;
}

/* The grids are the family's own array. Beside them, the size of a patch tells the presets apart.
 */
static lc_evidence find_evidence(const lc_pixel_rules *rules, const lc_record *record,
                                 const lc_tensor *pixels) {
    const char *grids_name = lc_grids_name(lc_is_video(pixels));
    const int64_t width = lc_size_from_end(pixels, 0);
    const bool has_planes = lc_has_plane_shape(pixels);
    if (has_planes ? !divides_into_blocks(rules, pixels) : width != patch_values(rules))
        return LC_RULED_OUT;
    const lc_grid *grids;
    size_t count;
    if (lc_read_grids(record, grids_name, &grids, &count, NULL) != LC_OK || !count)
        return LC_POSSIBLE;
    const bool fits = !has_planes || grids[0].w == width / rules->patch;
    free((void *)grids);
    return fits ? LC_SHOWN : LC_RULED_OUT;
}

static lc_status place_planes(const lc_pixel_source *source, lc_dump_pixels *pixels,
                              lc_error *error) {
    const lc_tensor *tensor = source->tensor;
    if (!divides_into_blocks(&source->model->pixels, tensor))
        return lc_refuse_pixel_shape(source, error);
    const char *named = lc_record_metadata(source->record, "layout");
    lc_layout layout = source->plane_layout;
    if (named)
        layout =
            strcmp(named, lc_layout_name(LC_LAYOUT_CTHW)) == 0 ? LC_LAYOUT_CTHW : LC_LAYOUT_MAXTEXT;
    const lc_size size = {lc_size_from_end(tensor, 1), lc_size_from_end(tensor, 0)};
    return lc_add_equal_visuals(
        tensor, lc_make_pixel_layout(source->model, layout, lc_size_from_end(tensor, 2), size),
        pixels, error);
}

static lc_status place_grids(const lc_pixel_source *source, const lc_grid *grids, size_t count,
                             lc_dump_pixels *pixels, lc_error *error) {
    const lc_model *model = source->model;
    const lc_tensor *tensor = source->tensor;
    if (!count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' comes without %s", tensor->name,
                       lc_grids_name(pixels->is_video));
    const int64_t total = lc_shape_count(&tensor->shape);
    int64_t offset = 0;
    for (size_t i = 0; i < count && offset <= total; i++) {
        LC_TRY(lc_check_grid(model, grids[i], error));
        const lc_pixel_layout layout = lc_layout_of_grid(model, LC_LAYOUT_PATCHES, grids[i]);
        LC_TRY(lc_add_visual(pixels, layout, offset, error));
        offset += lc_layout_values(&layout);
    }
    return offset == total ? LC_OK : lc_refuse_pixel_shape(source, error);
}

static lc_status find_visuals(const lc_pixel_source *source, lc_dump_pixels *pixels,
                              lc_error *error) {
    if (lc_has_plane_shape(source->tensor))
        return place_planes(source, pixels, error);
    const lc_grid *grids;
    size_t count;
    LC_TRY(lc_read_grids(source->record, lc_grids_name(pixels->is_video), &grids, &count, error));
    const lc_status status = place_grids(source, grids, count, pixels, error);
    free((void *)grids);
    return status;
}

const lc_family lc_qwen_family = {
    .name = "Qwen",
    .presets = presets,
    .preset_count = LC_COUNT_OF(presets),
    .processor_class = "Qwen",
    .read_processor = read_processor,
    .arrangement = LC_MERGED_PATCHES,
    .takes_layout_and_bounds = true,
    .choose_size = choose_size,
    .add_outputs = add_outputs,
    .find_evidence = find_evidence,
    .find_visuals = find_visuals,
    .masks_by_tokens = true,
    .token_grid = lc_merged_grid,
};
