/* Small PNG and JPEG files, made in memory. */
#ifndef LC_TESTS_PREPROCESS_CODEC_SAMPLES_H
#define LC_TESTS_PREPROCESS_CODEC_SAMPLES_H

#include "preprocess/codec/bytes.h"

#include <png.h>
#include <stdio.h>

#include <jpeglib.h>

typedef struct sample_file {
    uint8_t *data; /* for free() */
    size_t size;
} sample_file;

typedef struct png_recipe {
    int height, width, colour_type, depth;
    bool is_interlaced;
    bool hides_zero;        /* through a tRNS chunk */
    const char *chunk_type; /* NULL, or a chunk to put after the pixels */
    lc_bytes chunk;
} png_recipe;

typedef struct jpeg_recipe {
    J_COLOR_SPACE stored_as;
    bool is_progressive, is_arithmetic;
    bool is_flat; /* every pixel is the first ones of FLAT_SAMPLES */
    lc_bytes app1;
} jpeg_recipe;

#define JPEG_HEIGHT 37
#define JPEG_WIDTH 29
#define FLAT_SAMPLES 200, 100, 50, 128

int png_sample(png_recipe recipe, int y, int x, int channel);
png_color palette_colour(int index);

sample_file make_png(png_recipe recipe);
sample_file make_jpeg(jpeg_recipe recipe);

#endif
