#include "host/report/html/thumbnail.h"

#include "host/compare/summary.h"
#include "host/report/html/elements.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SIDE 320
#define RAMP_STEPS 32

static const uint8_t magenta[3] = {255, 0, 255};

/* A frame's rows, read in runs within which offsets are linear. */
typedef struct frame_reader {
    lc_clip clip;
    lc_tile_steps tile;
    int64_t frame; /* within the clip */
} frame_reader;

/* Free the clip's values whatever this returns. */
static bool open_frame(const lc_dump_pixels *pixels, lc_frame_place place, frame_reader *reader) {
    const lc_status status =
        lc_read_clip(pixels, place.visual, place.frame, 1, &reader->clip, NULL);
    reader->tile = lc_layout_tile(&reader->clip.layout);
    reader->frame = place.frame - reader->clip.first_frame;
    return status == LC_OK;
}

static void read_line(const frame_reader *reader, int64_t y, int64_t channel, float *line) {
    const lc_pixel_layout *layout = &reader->clip.layout;
    for (int64_t x = 0; x < layout->width; x += reader->tile.width) {
        const float *run =
            reader->clip.values + lc_pixel_offset(layout, (lc_pixel){reader->frame, y, x, channel});
        for (int64_t i = 0; i < reader->tile.width; i++)
            line[x + i] = run[i * reader->tile.column];
    }
}

/* Square blocks of `step` pixels, cut short at the right and bottom edges. */
typedef struct blocks {
    int64_t step, height, width;
} blocks;

static blocks divide_frame(const lc_pixel_layout *layout, int64_t max_side) {
    const int64_t step = lc_divide_up(lc_max(layout->height, layout->width), max_side);
    return (blocks){step, lc_divide_up(layout->height, step), lc_divide_up(layout->width, step)};
}

static void draw_means(const lc_pixel_rules *rules, const frame_reader *reader, blocks grid,
                       int64_t block_row, float *line, uint8_t *rgb) {
    double sums[MAX_SIDE][3] = {{0}};
    const int64_t top = block_row * grid.step, width = reader->clip.layout.width;
    const int64_t lines = lc_min(grid.step, reader->clip.layout.height - top);
    for (int64_t y = top; y < top + lines; y++)
        for (int channel = 0; channel < 3; channel++) {
            read_line(reader, y, channel, line);
            for (int64_t block = 0, x = 0; block < grid.width; block++)
                for (const int64_t end = lc_min(x + grid.step, width); x < end; x++)
                    sums[block][channel] += line[x];
        }
    for (int64_t block = 0; block < grid.width; block++, rgb += 3) {
        const double count = (double)(lines * lc_min(grid.step, width - block * grid.step));
        for (int channel = 0; channel < 3; channel++) {
            const double level = lc_level_of_value(rules, channel, sums[block][channel] / count);
            if (!isfinite(level)) {
                memcpy(rgb, magenta, sizeof magenta);
                break;
            }
            rgb[channel] = (uint8_t)lround(fmin(fmax(level, 0), 255));
        }
    }
}

void lc_html_thumbnail(lc_text *out, const lc_page_visuals *visuals, int role, lc_frame_place place,
                       const char *class_name) {
    frame_reader reader;
    const bool is_read = open_frame(&visuals->sides[role], place, &reader);
    const blocks grid = divide_frame(&reader.clip.layout, MAX_SIDE);
    float *line = lc_allocate(reader.clip.layout.width, sizeof *line);
    lc_picture picture;
    if (is_read && line && lc_picture_allocate(grid.height, grid.width, &picture, NULL) == LC_OK) {
        for (int64_t y = 0; y < grid.height; y++)
            draw_means(&visuals->model.pixels, &reader, grid, y, line, lc_picture_row(&picture, y));
        lc_markup_picture(out, &picture, class_name, lc_role_name(role));
        free(picture.rgb);
    } else {
        out->failed = true;
    }
    free(line);
    free(reader.clip.values);
}

/* Raises each of `largest` to its block's largest difference. False if it could not. */
static bool find_differences(const lc_page_visuals *visuals, lc_frame_place place, blocks grid,
                             double *largest) {
    frame_reader golden, port;
    bool is_read = open_frame(&visuals->sides[LC_GOLDEN], place, &golden);
    is_read &= open_frame(&visuals->sides[LC_PORT], place, &port);
    const lc_pixel_rules *rules = &visuals->model.pixels;
    const int64_t width = golden.clip.layout.width;
    float *lines = lc_allocate(2 * width, sizeof *lines);
    is_read &= lines != NULL;
    for (int64_t y = 0; y < golden.clip.layout.height && is_read; y++)
        for (int channel = 0; channel < 3; channel++) {
            const double levels =
                lc_level_of_value(rules, channel, 1) - lc_level_of_value(rules, channel, 0);
            read_line(&golden, y, channel, lines);
            read_line(&port, y, channel, lines + width);
            double *block = largest + y / grid.step * grid.width;
            for (int64_t x = 0; x < width; block++)
                for (const int64_t end = lc_min(x + grid.step, width); x < end; x++) {
                    const double difference = fabs(levels * ((double)lines[width + x] - lines[x]));
                    if (lc_is_worse(difference, *block))
                        *block = isinf(difference) ? NAN : difference;
                }
        }
    free(lines);
    free(golden.clip.values);
    free(port.clip.values);
    return is_read;
}

double lc_largest_difference(const lc_page_visuals *visuals, lc_frame_place place) {
    const blocks whole = divide_frame(&visuals->sides[LC_GOLDEN].visuals[place.visual].layout, 1);
    double largest = 0;
    return find_differences(visuals, place, whole, &largest) ? largest : NAN;
}

void lc_html_difference(lc_text *out, const lc_page_visuals *visuals, lc_frame_place place,
                        double full) {
    /* No wider than it is shown, or the browser would drop single pixels. */
    const blocks grid =
        divide_frame(&visuals->sides[LC_GOLDEN].visuals[place.visual].layout, MAX_SIDE - 32);
    double *heat = lc_allocate(grid.height * grid.width, sizeof *heat);
    if (heat && find_differences(visuals, place, grid, heat)) {
        for (int64_t i = 0; i < grid.height * grid.width; i++)
            heat[i] /= full;
        lc_html_heat_map(out, heat, grid.height, grid.width, "difference");
    } else {
        out->failed = true;
    }
    free(heat);
}

/* Dark blue to pale yellow, growing lighter throughout. */
static void colour_of_heat(double heat, uint8_t *rgb) {
    static const uint8_t stops[][3] = {
        {12, 16, 44}, {52, 58, 140}, {200, 62, 70}, {248, 148, 36}, {252, 244, 170}};
    const int last = (int)LC_COUNT_OF(stops) - 1;
    if (isnan(heat)) {
        memcpy(rgb, magenta, sizeof magenta);
        return;
    }
    if (heat < 0) {
        memset(rgb, 128, 3);
        return;
    }
    const double place = fmin(heat, 1) * last;
    const int stop = (int)lc_min((int64_t)place, last - 1);
    for (int channel = 0; channel < 3; channel++) {
        const int from = stops[stop][channel], to = stops[stop + 1][channel];
        rgb[channel] = (uint8_t)lround(from + (place - stop) * (to - from));
    }
}

void lc_html_heat_map(lc_text *out, const double *heat, int64_t height, int64_t width,
                      const char *description) {
    lc_picture picture;
    if (lc_picture_allocate(height, width, &picture, NULL) != LC_OK) {
        out->failed = true;
        return;
    }
    for (int64_t y = 0; y < height; y++)
        for (int64_t x = 0; x < width; x++)
            colour_of_heat(heat[y * width + x], lc_picture_row(&picture, y) + 3 * x);
    lc_markup_picture(out, &picture, "cells", description);
    free(picture.rgb);
}

void lc_html_heat_ramp(lc_text *out) {
    double heat[RAMP_STEPS];
    for (int i = 0; i < RAMP_STEPS; i++)
        heat[i] = i / (RAMP_STEPS - 1.0);
    lc_html_heat_map(out, heat, 1, RAMP_STEPS, "colour scale");
}
