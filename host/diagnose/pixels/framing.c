/* One side stretches the whole picture, while the other keeps its shape: with bars, or by a crop.
 */
#include "host/diagnose/pixels/detectors.h"

#include <inttypes.h>
#include <math.h>

#define SAMPLES 4096
/* Resampling twice blurs, so a fit is never exact. It must leave no more than this of the error. */
#define LEFT_BY_BARS 0.5
#define LEFT_BY_A_CROP 0.35
/* A crop keeps at least a quarter of one axis. */
#define CROP_STEPS 400
#define FEWEST_CROP_STEPS 100

/* A rectangle of `framed` that shows all of `whole`, in pixels; for each axis, y first. */
typedef struct frame {
    const lc_planes *framed, *whole;
    double first[2], size[2];
} frame;

static int64_t extent(const lc_planes *planes, int axis) {
    return axis ? planes->layout.width : planes->layout.height;
}

static double level_at(const lc_planes *planes, lc_pixel pixel, int64_t y, int64_t x) {
    pixel.y = lc_min(lc_max(y, 0), planes->layout.height - 1);
    pixel.x = lc_min(lc_max(x, 0), planes->layout.width - 1);
    return planes->levels[lc_planes_index(planes, pixel)];
}

static double level_between(const lc_planes *planes, lc_pixel pixel, const double at[2]) {
    const int64_t y = (int64_t)floor(at[0]), x = (int64_t)floor(at[1]);
    const double down = at[0] - (double)y, right = at[1] - (double)x;
    double level = 0;
    for (int row = 0; row < 2; row++)
        level += (row ? down : 1 - down) * ((1 - right) * level_at(planes, pixel, y + row, x) +
                                            right * level_at(planes, pixel, y + row, x + 1));
    return level;
}

/* Samples the whole side, and reads the framed one between its pixels. */
static double error_of(const frame *self) {
    double squares = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const int64_t index = lc_sample_index(self->whole, sample);
        const lc_pixel pixel = lc_planes_pixel(self->whole, index);
        double at[2] = {(double)pixel.y, (double)pixel.x};
        for (int axis = 0; axis < 2; axis++)
            at[axis] =
                fmin(fmax((at[axis] + 0.5) * self->size[axis] / (double)extent(self->whole, axis) -
                              0.5,
                          0),
                     self->size[axis] - 1) +
                self->first[axis];
        const double error = level_between(self->framed, pixel, at) - self->whole->levels[index];
        squares += error * error;
    }
    return sqrt(squares / SAMPLES);
}

/* Whether a row, or a column, has the colour of its first pixel throughout. */
static bool is_flat(const lc_planes *planes, int axis, int64_t line) {
    for (int64_t channel = 0; channel < 3; channel++) {
        const lc_pixel pixel = {.channel = channel};
        const double first = level_at(planes, pixel, axis ? 0 : line, axis ? line : 0);
        for (int64_t i = 1; i < extent(planes, !axis); i++)
            if (fabs(level_at(planes, pixel, axis ? i : line, axis ? line : i) - first) > 1)
                return false;
    }
    return true;
}

static bool detect_bars(const lc_pixel_pair *pair, const lc_planes *framed,
                        const lc_planes *whole) {
    frame found = {.framed = framed, .whole = whole};
    int64_t bars[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t first = 0, end = extent(framed, axis);
        while (first < end && is_flat(framed, axis, first))
            first++;
        while (end > first && is_flat(framed, axis, end - 1))
            end--;
        found.first[axis] = (double)first;
        found.size[axis] = (double)(end - first);
        bars[axis] = extent(framed, axis) - (end - first);
    }
    if (!(bars[0] + bars[1]) || found.size[0] < 1 || found.size[1] < 1)
        return false;
    const double left = error_of(&found);
    const int axis = bars[1] > bars[0];
    const bool is_port = framed == pair->port;
    return left < LEFT_BY_BARS * pair->gap.rms &&
           lc_add_cause(pair->result, LC_CAUSE("letterbox", (double)bars[axis]),
                        "the %s has bars of one colour in %" PRId64
                        " of its %s, where the %s stretches "
                        "the picture; without them, %.2g levels RMS are left",
                        is_port ? "port" : "golden", bars[axis], axis ? "columns" : "rows",
                        is_port ? "golden" : "port", left);
}

static bool detect_crop(const lc_pixel_pair *pair, const lc_planes *cropped,
                        const lc_planes *other) {
    double least = LEFT_BY_A_CROP * pair->gap.rms, kept = 0;
    int cut_axis = 0;
    for (int axis = 0; axis < 2; axis++) {
        for (int step = FEWEST_CROP_STEPS; step < CROP_STEPS; step++) {
            frame tried = {other, cropped,
                           .size = {(double)extent(other, 0), (double)extent(other, 1)}};
            const double share = (double)step / CROP_STEPS;
            tried.first[axis] = tried.size[axis] * (1 - share) / 2;
            tried.size[axis] *= share;
            const double left = error_of(&tried);
            if (left < least) {
                least = left;
                kept = share;
                cut_axis = axis;
            }
        }
    }
    const bool is_port = cropped == pair->port;
    return kept > 0 &&
           lc_add_cause(
               pair->result, LC_CAUSE("centre-crop", kept),
               "the %s shows only the middle %.0f%% of the %s's %s; that leaves %.2g levels RMS",
               is_port ? "port" : "golden", 100 * kept, is_port ? "golden" : "port",
               cut_axis ? "width" : "height", least);
}

bool lc_detect_framing(const lc_pixel_pair *pair) {
    return detect_bars(pair, pair->port, pair->golden) ||
           detect_bars(pair, pair->golden, pair->port) ||
           detect_crop(pair, pair->port, pair->golden) ||
           detect_crop(pair, pair->golden, pair->port);
}
