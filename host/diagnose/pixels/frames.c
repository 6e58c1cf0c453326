/* The frames that the golden skipped are not known, so the port's cannot all be found. But a frame
 * that both sides have shows that decoding, resizing and normalising are right, and then only the
 * choice of frames is left to explain the rest. */
#include "host/diagnose/pixels/frames.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define SAMPLES 256
#define SAME_LEVELS 0.5 /* RMS: as close as two resize backends are */
#define FLAT_LEVELS 4.0 /* RMS between samples: a flat frame stays the same under most mistakes */

typedef struct fingerprint {
    float levels[SAMPLES];
} fingerprint;

static lc_status take_fingerprints(const lc_pixel_side *side, size_t visual,
                                   const lc_pixel_scale *scale, fingerprint *prints,
                                   lc_error *error) {
    const lc_pixel_layout *layout = &side->pixels.visuals[visual].layout;
    lc_planes frame = {.channels = 3, .layout = *layout};
    frame.layout.frames = 1;
    for (int64_t first = 0; first < layout->frames; first += layout->temporal) {
        lc_clip clip;
        const lc_status status = lc_read_clip(&side->pixels, visual, first, 1, &clip, error);
        for (int64_t i = 0; i < layout->temporal * SAMPLES && status == LC_OK; i++) {
            lc_pixel at = lc_planes_pixel(&frame, lc_sample_index(&frame, i % SAMPLES));
            at.frame = first + i / SAMPLES;
            const float value = lc_clip_value(&clip, at);
            prints[at.frame].levels[i % SAMPLES] =
                side->holds_levels ? value : (float)lc_scaled_level(scale, at.channel, value);
        }
        free(clip.values);
        LC_TRY(status);
    }
    return LC_OK;
}

static double distance(const float *a, const float *b, int count) {
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(squares / count);
}

static void name_cause(const fingerprint *golden, const fingerprint *port, int64_t frames,
                       double rounding, lc_diagnosis *result) {
    int64_t shared = 0, in_place = 0;
    for (int64_t frame = 0; frame < frames; frame++) {
        const float *levels = port[frame].levels;
        int64_t step = 0;
        while (step < frames && !(distance(levels, golden[(frame + step) % frames].levels,
                                           SAMPLES) <= SAME_LEVELS + rounding))
            step++;
        in_place += step == 0;
        shared += step < frames && distance(levels, levels + 1, SAMPLES - 1) > FLAT_LEVELS;
    }
    if (!shared || in_place == frames)
        return;
    lc_drop_causes(result);
    lc_add_cause(result, LC_PROBABLE_CAUSE("video-frames", (double)frames),
                 "%" PRId64 " of the port's %" PRId64 " frames are among the golden's, and %" PRId64
                 " in the same place",
                 lc_max(shared, in_place), frames, in_place);
}

lc_status lc_detect_other_frames(const lc_pixel_side *golden, const lc_pixel_side *port,
                                 size_t visual, const lc_pixel_scale *scale, lc_diagnosis *result,
                                 lc_error *error) {
    /* An exact explanation of the frames that differ is the better one. */
    if (result->cause_count && !result->causes[0].is_probable)
        return LC_OK;
    const int64_t frames = golden->pixels.visuals[visual].layout.frames;
    fingerprint *prints = lc_allocate(2 * frames, sizeof *prints);
    if (!prints)
        return lc_out_of_memory(error);
    lc_status status = take_fingerprints(golden, visual, scale, prints, error);
    if (status == LC_OK)
        status = take_fingerprints(port, visual, scale, prints + frames, error);
    if (status == LC_OK)
        name_cause(prints, prints + frames, frames, golden->rounding + port->rounding, result);
    free(prints);
    return status;
}
