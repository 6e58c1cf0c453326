/* One image or video as 8-bit levels, whatever layout and dtype its dump has. */
#ifndef LC_HOST_DIAGNOSE_PIXELS_PLANES_H
#define LC_HOST_DIAGNOSE_PIXELS_PLANES_H

#include "core/memory.h"
#include "preprocess/layout.h"

/* What float32 arithmetic can move a level by. */
#define LC_FLOAT_ROUNDING 0.01

/* A level's value is black + step * level, by channel. */
typedef struct lc_pixel_scale {
    double black[3], step[3];
    bool is_guessed; /* good enough to measure by, but no mean or std follows from it */
} lc_pixel_scale;

typedef struct lc_planes {
    float *levels;          /* [channel][frame][row][column], not rounded; for free() */
    int64_t channels;       /* 3, or 1 for the values of an unknown model, taken as one row */
    lc_pixel_layout layout; /* their size, and how the dump stores them */
    lc_pixel_scale scale;
    double rounding; /* in levels: what their precision explains */
} lc_planes;

static inline int64_t lc_channel_size(const lc_planes *planes) {
    return planes->layout.frames * planes->layout.height * planes->layout.width;
}

static inline int64_t lc_planes_size(const lc_planes *planes) {
    return planes->channels * lc_channel_size(planes);
}

static inline int64_t lc_planes_index(const lc_planes *planes, lc_pixel pixel) {
    const lc_pixel_layout *size = &planes->layout;
    return ((pixel.channel * size->frames + pixel.frame) * size->height + pixel.y) * size->width +
           pixel.x;
}

static inline lc_pixel lc_planes_pixel(const lc_planes *planes, int64_t index) {
    const lc_pixel_layout *size = &planes->layout;
    const int64_t line = index / size->width, plane = line / size->height;
    return (lc_pixel){plane % size->frames, line % size->height, index % size->width,
                      plane / size->frames};
}

/* Spreads samples over the planes without falling into step with their rows or patches. */
static inline int64_t lc_sample_index(const lc_planes *planes, int64_t sample) {
    return sample * 1000003 % lc_planes_size(planes);
}

static inline bool lc_same_size(const lc_planes *a, const lc_planes *b) {
    return a->layout.frames == b->layout.frames && a->layout.height == b->layout.height &&
           a->layout.width == b->layout.width;
}

static inline double lc_scaled_value(const lc_pixel_scale *scale, int64_t channel, double level) {
    return scale->black[channel] + scale->step[channel] * level;
}

static inline double lc_scaled_level(const lc_pixel_scale *scale, int64_t channel, double value) {
    return (value - scale->black[channel]) / scale->step[channel];
}

/* As in a processor's config, for pixels from 0 to 1. */
typedef struct lc_normalisation {
    const char *name;
    double mean[3], std[3];
} lc_normalisation;

typedef enum lc_known_normalisation {
    LC_NORMALISE_HALF,
    LC_NORMALISE_CLIP,
    LC_NORMALISE_IMAGENET,
    LC_NORMALISE_NOT,
    LC_NORMALISATION_COUNT
} lc_known_normalisation;

extern const lc_normalisation lc_normalisations[LC_NORMALISATION_COUNT];

#endif
