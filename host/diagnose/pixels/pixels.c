/* The pixel stage: pairs up the two sides' images and videos, and has each pair judged. */
#include "host/case/dump_prompt.h"
#include "host/diagnose/pixels/frames.h"
#include "host/diagnose/pixels/judge.h"
#include "host/diagnose/pixels/order.h"
#include "host/diagnose/walk.h"
#include "host/inputs/outputs.h"
#include "host/model/identify.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* How much later stages may amplify a tolerated error: in the median row, and in the worst. */
#define TYPICAL_GAIN 3
#define WORST_GAIN 30

/* The images of a case, or its videos. */
typedef struct stage {
    lc_walk *walk;
    bool is_video, has_compared;
    lc_model model;
    lc_pixel_side golden, port;
    lc_replay replay;
    lc_pixel_judge judge;
} stage;

/* A span of no frames stands for values in their stored order. */
static lc_status unpack(const lc_pixel_side *side, lc_frame_span span, const lc_pixel_scale *scale,
                        lc_planes *planes, lc_error *error) {
    return span.count ? lc_unpack_frames(side, span, scale, planes, error)
                      : lc_unpack_values(side, span.first, scale, planes, error);
}

static lc_status compare_span(stage *self, lc_frame_span span, const lc_pixel_scale *scale,
                              lc_error *error) {
    lc_planes golden = {0}, port = {0};
    self->judge.first = span.first;
    self->replay.tile = (int64_t)span.visual;
    lc_status status = unpack(&self->golden, span, scale, &golden, error);
    if (status == LC_OK)
        status = unpack(&self->port, span, scale, &port, error);
    if (status == LC_OK)
        status = lc_judge_pixels(&self->judge, &golden, &port, error);
    free(golden.levels);
    free(port.levels);
    return status;
}

static lc_status compare_visual(stage *self, size_t visual, const lc_pixel_scale *scale,
                                lc_error *error) {
    lc_diagnosis *result = self->walk->result;
    const lc_pixel_layout *golden = &self->golden.pixels.visuals[visual].layout,
                          *port = &self->port.pixels.visuals[visual].layout;
    const int64_t frames = lc_max(golden->frames, port->frames);
    const bool are_stills =
        lc_is_still(&self->golden.pixels, visual) && lc_is_still(&self->port.pixels, visual);
    if (golden->frames != port->frames && !are_stills) {
        lc_blame_stage(result, "pixels",
                       "%s has %" PRId64 " frames in the port, but %" PRId64 " in the golden",
                       self->judge.subject, port->frames, golden->frames);
        lc_add_cause(result, LC_CAUSE("video-frames", (double)port->frames),
                     "the port takes %" PRId64 " frames instead of %" PRId64, port->frames,
                     golden->frames);
        return LC_OK;
    }
    const int64_t step = are_stills ? frames : lc_min(lc_clip_frames(golden), lc_clip_frames(port));
    for (int64_t first = 0; first < frames && !result->stage; first += step)
        LC_TRY(compare_span(self, (lc_frame_span){visual, first, step}, scale, error));
    if (!result->stage || !self->is_video)
        return LC_OK;
    return lc_detect_other_frames(&self->golden, &self->port, visual, scale, result, error);
}

/* Bytes say nothing of the scale that turns the other side's values into levels. */
static const lc_pixel_side *normalised_side(const stage *self) {
    return self->golden.holds_levels ? &self->port : &self->golden;
}

static lc_status compare_values(stage *self, lc_error *error) {
    lc_diagnosis *result = self->walk->result;
    const lc_tensor *golden = self->golden.tensor, *port = self->port.tensor;
    if (self->golden.count != self->port.count) {
        lc_blame_stage(result, "pixels", "%s is %s in the port, but %s in the golden", golden->name,
                       lc_describe_shape(&port->shape).text,
                       lc_describe_shape(&golden->shape).text);
        lc_add_message(&result->candidates, "another target size, patch size or number of images");
        result->next_dump = "the grids beside the pixels, and pass --model";
        return LC_OK;
    }
    if (self->model.lacks_pixel_rules)
        lc_add_message(
            &result->warnings,
            "%s was compared value by value, since how the model arranges it is not known",
            golden->name);
    else
        lc_add_message(
            &result->warnings,
            "%s was compared value by value, since its shape and grids do not fit the %s preset",
            golden->name, self->model.preset.name);
    const lc_pixel_scale scale = lc_guess_scale(normalised_side(self));
    for (int64_t first = 0; first < self->golden.count && !result->stage; first += LC_CLIP_VALUES)
        LC_TRY(compare_span(self, (lc_frame_span){.first = first}, &scale, error));
    return LC_OK;
}

static void name_subject(stage *self, const char *kind, size_t index, size_t count) {
    if (count > 1)
        snprintf(self->judge.subject, sizeof self->judge.subject, "%s %zu of %zu", kind, index + 1,
                 count);
}

static lc_status compare_sides(stage *self, lc_error *error) {
    lc_diagnosis *result = self->walk->result;
    self->has_compared = true;
    LC_TRY(lc_borrow_visuals(&self->port, &self->golden, error));
    LC_TRY(lc_borrow_visuals(&self->golden, &self->port, error));
    if (self->golden.holds_levels != self->port.holds_levels)
        lc_add_message(&result->warnings,
                       "one side's %s is bytes, so its normalisation went untested",
                       self->port.tensor->name);
    const size_t count = self->golden.pixels.visual_count, found = self->port.pixels.visual_count;
    if (!count || !found)
        return compare_values(self, error);
    const char *kind = self->is_video ? "video" : "image";
    if (count != found) {
        lc_blame_stage(result, "pixels",
                       "the number of %ss is %zu in the port, but %zu in the golden", kind, found,
                       count);
        lc_add_message(&result->candidates, "a dropped or repeated input, or one cut into tiles");
        result->next_dump = "the list of inputs that the port's processor is given";
        return LC_OK;
    }
    const lc_pixel_scale scale = lc_find_scale(
        &self->model, self->model.lacks_pixel_rules ? normalised_side(self) : &self->golden);
    for (size_t i = 0; i < count && !result->stage; i++) {
        name_subject(self, kind, i, count);
        LC_TRY(compare_visual(self, i, &scale, error));
    }
    if (!result->stage || count == 1)
        return LC_OK;
    /* Of the models that we do not know, those with tiles give them an axis of their own. */
    const bool may_be_tiles =
        self->model.preset.family->plan_tiles
            ? self->model.pixels.splits || self->model.pixels.max_tiles > 1
            : self->model.lacks_pixel_rules && self->golden.tensor->shape.rank == 5;
    return lc_detect_order(&self->golden, &self->port, &scale, may_be_tiles && !self->is_video,
                           result, error);
}

/* The golden's grid knows the size. A preset that the user did not give does not, since its limits
 * are often changed, and then the port's size stands. */
static lc_status choose_own_size(const stage *self, lc_pixel_layout *layout, lc_error *error) {
    const lc_grid *grids;
    size_t count;
    LC_TRY(
        lc_read_grids(self->walk->sides[LC_GOLDEN], lc_grids_name(false), &grids, &count, error));
    const bool has_grid = count == 1 && lc_check_grid(&self->model, grids[0], NULL) == LC_OK;
    lc_size size = {layout->height, layout->width};
    if (has_grid)
        size = (lc_size){grids[0].h * layout->patch, grids[0].w * layout->patch};
    free((void *)grids);
    const lc_picture *picture = &self->replay.picture;
    if (!has_grid && (self->walk->options->model || self->model.preset.family->plan_tiles))
        LC_TRY(lc_target_size(&self->model, (lc_size){picture->height, picture->width}, 1, &size,
                              error));
    else if (!has_grid)
        lc_add_message(&self->walk->result->warnings,
                       "the port's image size went untested; --model gives the limits for it");
    layout->height = size.height;
    layout->width = size.width;
    return lc_check_picture_size(size.height, size.width, error);
}

static lc_status render_own(const stage *self, const lc_planes *port, lc_planes *ours,
                            lc_error *error) {
    *ours = (lc_planes){NULL, 3, port->layout, port->scale, LC_FLOAT_ROUNDING};
    LC_TRY(choose_own_size(self, &ours->layout, error));
    ours->levels = lc_allocate_unfilled(lc_planes_size(ours), sizeof *ours->levels);
    if (!ours->levels)
        return lc_out_of_memory(error);
    return lc_follow_recipe(&self->replay, (lc_recipe){.filter = self->model.pixels.filter}, ours,
                            error);
}

static lc_status compare_tile_with_own(stage *self, size_t tile, lc_error *error) {
    const lc_pixel_scale scale = lc_scale_of_rules(&self->model.pixels);
    const lc_frame_span span = {tile, 0, self->port.pixels.visuals[tile].layout.frames};
    self->replay.tile = (int64_t)tile;
    lc_planes ours = {0}, port = {0};
    lc_status status = lc_unpack_frames(&self->port, span, &scale, &port, error);
    if (status == LC_OK)
        status = render_own(self, &port, &ours, error);
    if (status == LC_OK)
        status = lc_judge_pixels(&self->judge, &ours, &port, error);
    free(ours.levels);
    free(port.levels);
    return status;
}

static lc_status compare_with_own(stage *self, lc_error *error) {
    if (self->model.lacks_pixel_rules) {
        lc_add_message(&self->walk->result->warnings,
                       "--image was not used: the golden has no pixels, and the model's "
                       "preprocessing is not known");
        return LC_OK;
    }
    const size_t count = (size_t)lc_count_replayed_tiles(&self->replay);
    const size_t found = self->port.pixels.visual_count;
    /* More tiles may be those of further pictures. */
    if (found && found < count) {
        lc_blame_stage(self->walk->result, "pixels",
                       "the port has %zu tiles, but the image gives %zu", found, count);
        lc_add_message(&self->walk->result->candidates,
                       "a picture that is not cut into tiles, or another limit on their number");
        return LC_OK;
    }
    if (found != count) {
        lc_add_message(&self->walk->result->warnings,
                       "--image was not used: the port's pixel_values is not one %s image",
                       self->model.preset.name);
        return LC_OK;
    }
    self->has_compared = true;
    self->judge.golden_name = "our own preprocessing";
    for (size_t i = 0; i < count && !self->walk->result->stage; i++) {
        name_subject(self, "tile", i, count);
        LC_TRY(compare_tile_with_own(self, i, error));
    }
    return LC_OK;
}

static void report_match(const stage *self) {
    const lc_pixel_judge *judge = &self->judge;
    const char *name = lc_pixels_name(self->is_video);
    lc_walk *walk = self->walk;
    lc_messages *matched = &walk->result->matched;
    if (judge->worst == 0)
        lc_add_message(matched, "%s is the same as in %s", name, judge->golden_name);
    else if (judge->knows_backends && judge->backends[0] != judge->backends[1])
        lc_add_message(matched,
                       "%s is within %.2g of 255 levels: the port resizes as the %s backend does, "
                       "and %s as %s",
                       name, judge->worst, lc_image_backend_name(judge->backends[1]),
                       judge->golden_name, lc_image_backend_name(judge->backends[0]));
    else
        lc_add_message(matched, "%s is within %.2g of 255 levels of %s, which %s explains", name,
                       judge->worst, judge->golden_name,
                       judge->exceeds_rounding ? "another resize backend" : "rounding");
    walk->input_noise.typical = fmax(walk->input_noise.typical, TYPICAL_GAIN * judge->relative);
    walk->input_noise.worst = fmax(walk->input_noise.worst, WORST_GAIN * judge->relative);
}

static lc_status run(stage *self, const lc_tensor *golden, const lc_tensor *port, lc_error *error) {
    const lc_walk *walk = self->walk;
    LC_TRY(lc_identify_pixel_model(walk->options->model, walk->sides[LC_GOLDEN],
                                   walk->sides[LC_PORT], self->is_video, &self->model, error));
    if (walk->options->image && !self->is_video) {
        LC_TRY(lc_open_replay(walk->context, walk->options->image, &self->model, &self->replay,
                              error));
        self->judge.replay = &self->replay;
    }
    snprintf(self->judge.subject, sizeof self->judge.subject, "%s", lc_pixels_name(self->is_video));
    LC_TRY(lc_read_pixel_side(&self->model, walk->sides[LC_PORT], port, &self->port, error));
    if (!golden)
        return compare_with_own(self, error);
    LC_TRY(lc_read_pixel_side(&self->model, walk->sides[LC_GOLDEN], golden, &self->golden, error));
    return compare_sides(self, error);
}

static lc_status diagnose_kind(lc_walk *walk, bool is_video, bool *has_compared, bool *has_skipped,
                               lc_error *error) {
    const lc_tensor *golden = lc_record_tensor(walk->sides[LC_GOLDEN], lc_pixels_name(is_video));
    const lc_tensor *port = lc_record_tensor(walk->sides[LC_PORT], lc_pixels_name(is_video));
    if (golden && port && !lc_shape_count(&golden->shape) && !lc_shape_count(&port->shape))
        return LC_OK;
    stage self = {walk, is_video, .judge = {.result = walk->result, .golden_name = "the golden"}};
    lc_status status = LC_OK;
    if (port && (golden || (walk->options->image && !is_video)))
        status = run(&self, golden, port, error);
    if (status == LC_OK && self.has_compared && !walk->result->stage)
        report_match(&self);
    *has_compared |= self.has_compared;
    *has_skipped |= !self.has_compared && (golden || port);
    lc_free_pixel_side(&self.golden);
    lc_free_pixel_side(&self.port);
    lc_close_replay(&self.replay);
    return status;
}

/* Where the vision ids are not known, any preset's placeholder is reason not to vouch for pixels.
 */
static bool may_have_pictures(const lc_walk *walk) {
    const int64_t count = lc_walk_token_count(walk);
    const bool lacks_ids = walk->model.preset.vision_ids[LC_VISION_IMAGE] == LC_NO_TOKEN;
    for (const int64_t *token = walk->prompt.tokens; count && token < walk->prompt.tokens + count;
         token++)
        if (lacks_ids ? lc_may_be_placeholder(*token) : lc_is_placeholder(walk, *token))
            return true;
    return count == 0;
}

lc_status lc_diagnose_pixels(lc_walk *walk, lc_error *error) {
    bool has_compared = false, has_skipped = false;
    for (int is_video = 0; is_video < 2 && !walk->result->stage; is_video++)
        LC_TRY(diagnose_kind(walk, is_video, &has_compared, &has_skipped, error));
    walk->compared_stages += has_compared;
    if (walk->options->image && !lc_record_named(walk->sides[LC_PORT], LC_NAME_PIXELS))
        lc_add_message(&walk->result->warnings,
                       "--image was not used: the port has no pixel_values");
    if (!walk->result->stage && (has_skipped || (!has_compared && may_have_pictures(walk))))
        lc_add_message(&walk->result->untested, "pixels");
    return LC_OK;
}
