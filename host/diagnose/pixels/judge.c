#include "host/diagnose/pixels/judge.h"

#include "host/diagnose/pixels/detectors.h"
#include "host/diagnose/pixels/recipes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Exact explanations come before loose ones. The first that fits is named. */
static const struct {
    bool (*detect)(const lc_pixel_pair *pair);
    bool needs_picture;
} detectors[] = {{lc_detect_channel_order, true},  {lc_detect_orientation, true},
                 {lc_detect_patch_order, true},    {lc_detect_axis_order, true},
                 {lc_detect_normalisation, false}, {lc_detect_tone_curve, true},
                 {lc_detect_framing, true},        {lc_detect_sharpness, true}};

static void blame(const lc_pixel_judge *judge, const lc_pixel_pair *pair) {
    const lc_pixel_layout *golden = &pair->golden->layout, *port = &pair->port->layout;
    const lc_gap *gap = &pair->gap;
    const lc_pixel at = gap->worst_pixel;
    if (golden->height != port->height || golden->width != port->width)
        lc_blame_stage(judge->result, "pixels",
                       "%s is %" PRId64 " wide and %" PRId64 " high in the port, but %" PRId64
                       " wide and %" PRId64 " high in %s",
                       judge->subject, port->width, port->height, golden->width, golden->height,
                       judge->golden_name);
    else if (lc_has_non_finite(gap))
        lc_blame_stage(judge->result, "pixels", "%s holds NaN or infinity", judge->subject);
    else if (pair->golden->channels == 1)
        lc_blame_stage(judge->result, "pixels",
                       "%s differs by about %.3g levels of 255 RMS, and by up to %.3g, at value "
                       "%" PRId64,
                       judge->subject, gap->rms, gap->worst, judge->first + at.x);
    else
        lc_blame_stage(judge->result, "pixels",
                       "%s differs from %s by %.3g levels of 255 RMS, and by up to %.3g, at frame "
                       "%" PRId64 ", y %" PRId64 ", x %" PRId64 ", channel %c",
                       judge->subject, judge->golden_name, gap->rms, gap->worst,
                       judge->first + at.frame, at.y, at.x, "RGB"[at.channel]);
}

static void list_candidates(const lc_pixel_judge *judge, const lc_pixel_pair *pair) {
    lc_messages *candidates = &judge->result->candidates;
    if (pair->golden->channels == 1) {
        lc_add_message(candidates, "another normalisation, resize filter, or order of values");
        judge->result->next_dump = "the grids beside the pixels, and pass --model";
        return;
    }
    if (pair->golden->layout.frames > pair->golden->layout.temporal ||
        !lc_same_size(pair->golden, pair->port))
        lc_add_message(candidates, "other frames of the video, or another order of them");
    if (pair->gap.bias > pair->gap.rms / 2 && pair->gap.rms < 1)
        lc_add_message(candidates, "levels truncated instead of rounded");
    if (judge->lacks_port_recipe)
        lc_add_message(candidates, "a step that --image does not try: none of its filters, "
                                   "orientations or ways with transparency reproduces the port");
    lc_add_message(candidates, "another picture, or a crop, padding or shift of it");
    lc_add_message(candidates, "another decoder, or other handling of transparency or colour");
    lc_add_message(candidates, "several mistakes at once");
    judge->result->next_dump =
        judge->replay ? "the port's picture after decoding, and after resizing"
                      : "the port's picture after decoding, and after resizing; or pass --image";
}

static bool detect_target_size(const lc_pixel_pair *pair) {
    const lc_pixel_layout *golden = &pair->golden->layout, *port = &pair->port->layout;
    const double ratio =
        (double)(port->height * port->width) / (double)(golden->height * golden->width);
    return (golden->height != port->height || golden->width != port->width) &&
           lc_add_cause(pair->result, LC_CAUSE("target-size", ratio),
                        "the port resizes to %" PRId64 "x%" PRId64 " instead of %" PRId64
                        "x%" PRId64 ", which is %.3g times the area",
                        port->width, port->height, golden->width, golden->height, ratio);
}

static bool detect(const lc_pixel_pair *pair) {
    if (!lc_same_size(pair->golden, pair->port))
        return lc_detect_orientation(pair) || detect_target_size(pair);
    if (lc_has_non_finite(&pair->gap))
        return lc_add_cause(pair->result, LC_CAUSE("non-finite", (double)pair->gap.non_finite[1]),
                            "%" PRId64 " of the port's values and %" PRId64
                            " of the golden's are not finite",
                            pair->gap.non_finite[1], pair->gap.non_finite[0]);
    for (size_t i = 0; i < LC_COUNT_OF(detectors); i++)
        if ((pair->golden->channels == 3 || !detectors[i].needs_picture) &&
            detectors[i].detect(pair))
            return true;
    return false;
}

static void tolerate(lc_pixel_judge *judge, const lc_gap *gap) {
    judge->worst = fmax(judge->worst, gap->worst);
    judge->relative = fmax(judge->relative, gap->relative);
    judge->exceeds_rounding |= !lc_is_rounding_only(gap);
}

/* A recipe that is only close must be much closer than the other side is. */
static bool reproduces(const lc_recipe_fit *fit, const lc_pixel_pair *pair) {
    return lc_is_rounding_only(&fit->gap) ||
           (lc_is_tolerable(&fit->gap) &&
            (!lc_same_size(pair->golden, pair->port) ||
             (!lc_is_tolerable(&pair->gap) && fit->gap.rms < pair->gap.rms / 2)));
}

static bool is_grey(const lc_planes *planes) {
    const int64_t size = lc_channel_size(planes);
    for (int64_t i = 0; i < 2 * size; i++)
        if (fabsf(planes->levels[i] - planes->levels[i + size]) > 1 + planes->rounding)
            return false;
    return true;
}

/* We read 16-bit grey only as Pillow does, so what the other side made of it is inferred. */
static bool detect_bit_depth(const lc_pixel_judge *judge, const lc_pixel_pair *pair,
                             const lc_recipe_fit *golden, const lc_recipe_fit *port) {
    const bool port_clips = lc_is_tolerable(&port->gap);
    if (!judge->replay->is_16_bit_grey || port_clips == lc_is_tolerable(&golden->gap) ||
        !lc_same_size(pair->golden, pair->port) || lc_is_tolerable(&pair->gap) ||
        !is_grey(port_clips ? pair->golden : pair->port))
        return false;
    blame(judge, pair);
    return lc_add_cause(
        judge->result, LC_PROBABLE_CAUSE("bit-depth", NAN),
        "the picture is 16-bit grey, which %s clips at 255 as Pillow does, and %s does not",
        port_clips ? "the port" : judge->golden_name, port_clips ? judge->golden_name : "the port");
}

/* Sets *is_settled when the replay has the last word, for or against the port. */
static lc_status judge_by_replay(lc_pixel_judge *judge, const lc_pixel_pair *pair, bool *is_settled,
                                 lc_error *error) {
    lc_recipe_fit golden, port;
    LC_TRY(lc_find_recipe(judge->replay, pair->golden, &golden, error));
    LC_TRY(lc_find_recipe(judge->replay, pair->port, &port, error));
    if ((*is_settled = detect_bit_depth(judge, pair, &golden, &port)))
        return LC_OK;
    if (!lc_is_tolerable(&golden.gap)) {
        lc_add_message(&judge->result->warnings,
                       "no replay of --image reproduces %s in the golden; is it the same picture?",
                       judge->subject);
        return LC_OK;
    }
    judge->lacks_port_recipe = !lc_is_tolerable(&port.gap);
    if (!reproduces(&golden, pair) || !reproduces(&port, pair))
        return LC_OK;
    if (lc_recipes_differ(&golden.recipe, &port.recipe)) {
        *is_settled = true;
        blame(judge, pair);
        lc_name_recipe_causes(&golden, &port, judge->golden_name, judge->replay->orientation,
                              judge->result);
        if (golden.recipe.applies_exif == port.recipe.applies_exif)
            detect_target_size(pair);
    } else if (lc_same_size(pair->golden, pair->port) && lc_is_rounding_only(&golden.gap) &&
               lc_is_rounding_only(&port.gap)) {
        *is_settled = judge->knows_backends = true;
        judge->backends[0] = golden.recipe.backend;
        judge->backends[1] = port.recipe.backend;
        tolerate(judge, &pair->gap);
    }
    return LC_OK;
}

lc_status lc_judge_pixels(lc_pixel_judge *judge, const lc_planes *golden, const lc_planes *port,
                          lc_error *error) {
    lc_pixel_pair pair = {golden, port, .result = judge->result};
    const bool is_same_size = lc_same_size(golden, port);
    if (is_same_size)
        pair.gap = lc_measure_gap(golden, port->levels, port->rounding);
    bool is_settled = false;
    if (judge->replay && golden->channels == 3 && !lc_has_non_finite(&pair.gap) &&
        !(is_same_size && lc_is_rounding_only(&pair.gap)))
        LC_TRY(judge_by_replay(judge, &pair, &is_settled, error));
    if (is_settled)
        return LC_OK;
    if (is_same_size && lc_is_tolerable(&pair.gap)) {
        tolerate(judge, &pair.gap);
        return LC_OK;
    }
    blame(judge, &pair);
    pair.scratch = lc_allocate_unfilled(lc_planes_size(golden), sizeof *pair.scratch);
    if (!pair.scratch)
        return lc_out_of_memory(error);
    if (!detect(&pair))
        list_candidates(judge, &pair);
    free(pair.scratch);
    return LC_OK;
}
