#include "host/diagnose/pixels/order.h"

#include "host/diagnose/pixels/gap.h"

#include <math.h>
#include <stdlib.h>

#define SAMPLES 256
#define MOST_LISTED 16

typedef struct matching {
    const lc_pixel_side *golden, *port;
    const lc_pixel_scale *scale;
    float (*samples)[SAMPLES]; /* of each of the golden's */
    size_t *sources;           /* which of the golden's each of the port's is */
} matching;

static void take_samples(const lc_planes *planes, float *samples) {
    for (int64_t i = 0; i < SAMPLES; i++)
        samples[i] = planes->levels[lc_sample_index(planes, i)];
}

/* Of two that are as near, such as tiles of an empty sky, its own place wins. */
static size_t find_nearest(const matching *self, const lc_planes *port, size_t own) {
    const size_t count = self->golden->pixels.visual_count;
    float samples[SAMPLES];
    take_samples(port, samples);
    size_t nearest = own;
    double least = INFINITY;
    for (size_t step = 0; step < count; step++) {
        const size_t other = (own + step) % count;
        double squares = 0;
        for (int i = 0; i < SAMPLES; i++)
            squares += pow(samples[i] - self->samples[other][i], 2);
        nearest = squares < least ? other : nearest;
        least = fmin(squares, least);
    }
    return nearest;
}

/* Of a long video, the first frames stand for all. */
static lc_status unpack(const matching *self, const lc_pixel_side *side, size_t visual,
                        lc_planes *planes, lc_error *error) {
    const lc_pixel_layout *layout = &self->golden->pixels.visuals->layout;
    const lc_frame_span span = {visual, 0, lc_min(lc_clip_frames(layout), layout->frames)};
    return lc_unpack_frames(side, span, self->scale, planes, error);
}

static lc_status match_one(const matching *self, size_t index, bool *is_found, lc_error *error) {
    lc_planes golden = {0}, port = {0};
    lc_status status = unpack(self, self->port, index, &port, error);
    if (status == LC_OK) {
        self->sources[index] = find_nearest(self, &port, index);
        status = unpack(self, self->golden, self->sources[index], &golden, error);
    }
    *is_found = status == LC_OK && lc_same_size(&golden, &port);
    if (*is_found) {
        const lc_gap gap = lc_measure_gap(&golden, port.levels, port.rounding);
        *is_found = lc_is_tolerable(&gap);
    }
    free(golden.levels);
    free(port.levels);
    return status;
}

/* A picture is cut into two tiles at least, and then has a thumbnail too. When whole pictures
 * change places, that many stay together. */
#define FEWEST_TILES 3

static size_t shortest_run(const size_t *sources, size_t count) {
    size_t shortest = count;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && sources[end] == sources[end - 1] + 1)
            end++;
        shortest = end - start < shortest ? end - start : shortest;
    }
    return shortest;
}

static void name_cause(const matching *self, bool may_be_tiles, lc_diagnosis *result) {
    const size_t count = self->golden->pixels.visual_count;
    bool has_repeats = false, has_moved = false;
    lc_text order = {0};
    for (size_t i = 0; i < count; i++) {
        has_moved |= self->sources[i] != i;
        for (size_t earlier = 0; earlier < i; earlier++)
            has_repeats |= self->sources[earlier] == self->sources[i];
        if (i < MOST_LISTED)
            lc_text_printf(&order, "%s%zu", i ? ", " : "", self->sources[i] + 1);
    }
    result->is_out_of_memory |= order.failed;
    const bool are_tiles =
        may_be_tiles && count >= FEWEST_TILES && shortest_run(self->sources, count) < FEWEST_TILES;
    if (has_moved && !order.failed) {
        lc_drop_causes(result);
        lc_add_cause(result,
                     LC_CAUSE(has_repeats ? "image-repeated"
                              : are_tiles ? "tile-order"
                                          : "image-order",
                              NAN),
                     "every %s matches one of the golden's, in the order %s%s",
                     are_tiles ? "tile" : "picture", order.data,
                     count > MOST_LISTED ? " and so on" : "");
    }
    lc_text_free(&order);
}

static lc_status match_all(const matching *self, bool *is_found, lc_error *error) {
    const size_t count = self->golden->pixels.visual_count;
    for (size_t i = 0; i < count; i++) {
        lc_planes planes = {0};
        const lc_status status = unpack(self, self->golden, i, &planes, error);
        if (status == LC_OK)
            take_samples(&planes, self->samples[i]);
        free(planes.levels);
        LC_TRY(status);
    }
    *is_found = true;
    for (size_t i = 0; i < count && *is_found; i++)
        LC_TRY(match_one(self, i, is_found, error));
    return LC_OK;
}

lc_status lc_detect_order(const lc_pixel_side *golden, const lc_pixel_side *port,
                          const lc_pixel_scale *scale, bool may_be_tiles, lc_diagnosis *result,
                          lc_error *error) {
    const int64_t count = (int64_t)golden->pixels.visual_count;
    const matching self = {golden, port, scale, lc_allocate(count, sizeof *self.samples),
                           lc_allocate(count, sizeof *self.sources)};
    bool is_found = false;
    const lc_status status =
        self.samples && self.sources ? match_all(&self, &is_found, error) : lc_out_of_memory(error);
    if (status == LC_OK && is_found)
        name_cause(&self, may_be_tiles, result);
    free(self.samples);
    free(self.sources);
    return status;
}
