/* The right values in the wrong places. A move says where the port keeps each of the golden's
 * pixels, and explains the error if nothing but a healthy difference is left once it is undone. */
#include "host/diagnose/pixels/detectors.h"

#include <math.h>
#include <string.h>

/* Most moves are ruled out by a few samples. */
#define SAMPLES 512
#define SAMPLE_ERROR 4

typedef struct move {
    lc_pixel (*place)(const lc_pixel_layout *port, const int *how, lc_pixel pixel);
    const int *how;
    bool follows_normalising; /* so that a value keeps the mean and std of its old channel */
} move;

static float level_after_undoing(const lc_pixel_pair *pair, const move *made, int64_t index) {
    const lc_planes *port = pair->port;
    const lc_pixel from = lc_planes_pixel(pair->golden, index);
    const lc_pixel to = made->place(&port->layout, made->how, from);
    const float level = port->levels[lc_planes_index(port, to)];
    if (!made->follows_normalising)
        return level;
    return (float)lc_scaled_level(&port->scale, from.channel,
                                  lc_scaled_value(&port->scale, to.channel, level));
}

/* Sets *left to the RMS error that remains. */
static bool explains(const lc_pixel_pair *pair, move made, double *left) {
    const int64_t count = lc_planes_size(pair->golden);
    const double limit = SAMPLE_ERROR + pair->golden->rounding + pair->port->rounding;
    int misses = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const int64_t at = lc_sample_index(pair->golden, sample);
        misses += fabsf(level_after_undoing(pair, &made, at) - pair->golden->levels[at]) > limit;
    }
    if (misses > SAMPLES / 16)
        return false;
    for (int64_t at = 0; at < count; at++)
        pair->scratch[at] = level_after_undoing(pair, &made, at);
    const lc_gap gap = lc_measure_gap(pair->golden, pair->scratch, pair->port->rounding);
    *left = gap.rms;
    return lc_is_tolerable(&gap) &&
           (!lc_same_size(pair->golden, pair->port) || gap.rms < pair->gap.rms / 2);
}

static lc_pixel in_other_channel(const lc_pixel_layout *port, const int *order, lc_pixel pixel) {
    (void)port;
    pixel.channel = order[pixel.channel];
    return pixel;
}

bool lc_detect_channel_order(const lc_pixel_pair *pair) {
    static const int orders[][3] = {{2, 1, 0}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}};
    for (size_t i = 0; i < 2 * LC_COUNT_OF(orders); i++) {
        const int *order = orders[i / 2];
        double left;
        if (!explains(pair, (move){in_other_channel, order, i % 2}, &left))
            continue;
        char name[4] = {0};
        for (int channel = 0; channel < 3; channel++)
            name[order[channel]] = "RGB"[channel];
        const lc_cause cause = i < 2 ? LC_CAUSE("bgr", NAN) : LC_CAUSE("channel-order", NAN);
        return lc_add_cause(pair->result, cause,
                            "the port's channels are the golden's in the order %s%s; undoing that "
                            "leaves %.2g levels RMS",
                            name, i % 2 ? ", exchanged after normalising" : "", left);
    }
    return false;
}

enum {
    SWAPS_AXES,
    MIRRORS_X,
    MIRRORS_Y
};

static lc_pixel turned(const lc_pixel_layout *port, const int *how, lc_pixel pixel) {
    const int64_t x = how[SWAPS_AXES] ? pixel.y : pixel.x, y = how[SWAPS_AXES] ? pixel.x : pixel.y;
    pixel.x = how[MIRRORS_X] ? port->width - 1 - x : x;
    pixel.y = how[MIRRORS_Y] ? port->height - 1 - y : y;
    return pixel;
}

bool lc_detect_orientation(const lc_pixel_pair *pair) {
    static const struct {
        int how[3], degrees;
        const char *name;
    } turns[] = {{{0, 1, 0}, 0, "mirrored left to right"},
                 {{0, 0, 1}, 0, "mirrored top to bottom"},
                 {{0, 1, 1}, 180, "turned by 180 degrees"},
                 {{1, 1, 0}, 90, "turned clockwise by 90 degrees"},
                 {{1, 0, 1}, 270, "turned anticlockwise by 90 degrees"},
                 {{1, 0, 0}, 0, "with rows and columns exchanged"},
                 {{1, 1, 1}, 0, "mirrored about its rising diagonal"}};
    const lc_pixel_layout *golden = &pair->golden->layout, *port = &pair->port->layout;
    for (size_t i = 0; i < LC_COUNT_OF(turns) && golden->frames == port->frames; i++) {
        const bool swaps = turns[i].how[SWAPS_AXES];
        double left;
        if (port->height != (swaps ? golden->width : golden->height) ||
            port->width != (swaps ? golden->height : golden->width) ||
            !explains(pair, (move){turned, turns[i].how, false}, &left))
            continue;
        const lc_cause cause =
            turns[i].degrees ? LC_CAUSE("rotated", turns[i].degrees) : LC_CAUSE("flipped", NAN);
        return lc_add_cause(pair->result, cause,
                            "the port's picture is the golden's %s; undoing that leaves %.2g "
                            "levels RMS",
                            turns[i].name, left);
    }
    return false;
}

/* Patches are listed in square blocks of side how[0], and read in blocks of side how[1]. */
static lc_pixel in_other_patch(const lc_pixel_layout *port, const int *how, lc_pixel pixel) {
    const int64_t side = port->patch, columns = port->width / side;
    const int64_t listed = how[0], read = how[1], row = pixel.y / side, column = pixel.x / side;
    const int64_t listed_block = row / listed * (columns / listed) + column / listed;
    const int64_t patch = (listed_block * listed + row % listed) * listed + column % listed;
    const int64_t block = patch / (read * read), blocks_across = columns / read;
    pixel.y = (block / blocks_across * read + patch / read % read) * side + pixel.y % side;
    pixel.x = (block % blocks_across * read + patch % read) * side + pixel.x % side;
    return pixel;
}

bool lc_detect_patch_order(const lc_pixel_pair *pair) {
    const int merge = (int)pair->port->layout.merge;
    for (int is_reverse = 0; is_reverse < 2 && merge > 1; is_reverse++) {
        const int how[2] = {is_reverse ? merge : 1, is_reverse ? 1 : merge};
        double left;
        if (explains(pair, (move){in_other_patch, how, false}, &left))
            return lc_add_cause(
                pair->result, LC_CAUSE("raster-patch-order", NAN),
                "the %s lists its patches row by row, and the %s in %dx%d merge blocks; undoing "
                "that leaves %.2g levels RMS",
                is_reverse ? "golden" : "port", is_reverse ? "port" : "golden", merge, merge, left);
    }
    return false;
}

enum {
    CHANNEL,
    TIME,
    ROW,
    COLUMN,
    AXES
};

static const int *expected_axes(const lc_pixel_layout *layout) {
    static const int first[AXES] = {CHANNEL, TIME, ROW, COLUMN};
    static const int last[AXES] = {TIME, ROW, COLUMN, CHANNEL};
    return layout->arrangement == LC_RASTER_PATCHES ? last : first;
}

/* A tile is flattened with its axes in `order`, and read in the expected order. */
static lc_pixel on_other_axes(const lc_pixel_layout *port, const int *order, lc_pixel pixel) {
    const lc_tile_steps tile = lc_layout_tile(port);
    const int64_t frames = port->arrangement == LC_PLANES ? port->frames : port->temporal;
    const int64_t sizes[AXES] = {3, frames, tile.height, tile.width};
    int64_t at[AXES] = {pixel.channel, pixel.frame, pixel.y, pixel.x}, flat = 0;
    for (int i = 0; i < AXES; i++)
        flat = flat * sizes[order[i]] + at[order[i]] % sizes[order[i]];
    for (int i = AXES - 1; i >= 0; i--) {
        const int axis = expected_axes(port)[i];
        at[axis] += flat % sizes[axis] - at[axis] % sizes[axis];
        flat /= sizes[axis];
    }
    return (lc_pixel){at[TIME], at[ROW], at[COLUMN], at[CHANNEL]};
}

static bool try_axis_order(const lc_pixel_pair *pair, const int *order, lc_cause cause) {
    static const char *const names[AXES] = {"channel", "time", "row", "column"};
    const int *want = expected_axes(&pair->port->layout);
    double left;
    return memcmp(order, want, AXES * sizeof *order) != 0 &&
           explains(pair, (move){on_other_axes, order, true}, &left) &&
           lc_add_cause(pair->result, cause,
                        "the port flattens (%s, %s, %s, %s) where the model reads (%s, %s, %s, "
                        "%s); undoing that leaves %.2g levels RMS",
                        names[order[0]], names[order[1]], names[order[2]], names[order[3]],
                        names[want[0]], names[want[1]], names[want[2]], names[want[3]], left);
}

bool lc_detect_axis_order(const lc_pixel_pair *pair) {
    static const int time_first[AXES] = {TIME, CHANNEL, ROW, COLUMN};
    if (pair->port->layout.temporal > 1 &&
        try_axis_order(pair, time_first, LC_CAUSE("channel-temporal-swapped", NAN)))
        return true;
    for (int code = 0; code < 256; code++) {
        const int order[AXES] = {code >> 6, code >> 4 & 3, code >> 2 & 3, code & 3};
        const int used = 1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3];
        if (used == 15 && try_axis_order(pair, order, LC_CAUSE("patch-axis-order", NAN)))
            return true;
    }
    return false;
}
