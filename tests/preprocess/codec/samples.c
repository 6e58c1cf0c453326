#include "tests/preprocess/codec/samples.h"

#include <stdlib.h>

enum {
    MAX_ROW_BYTES = 1024
};

int png_sample(png_recipe recipe, int y, int x, int channel) {
    /* Every third column stays small, to reach both sides of the 16-bit clip. */
    const int value = (y * 37 + x * 11 + channel * 5) * (x % 3 ? 251 : 1);
    return value & ((1 << recipe.depth) - 1);
}

png_color palette_colour(int index) {
    return (png_color){(png_byte)index, (png_byte)(255 - index), (png_byte)(index * 7)};
}

static void write_png_rows(png_structp png, png_recipe recipe, int channels) {
    png_set_packing(png);
    const int passes = png_set_interlace_handling(png);
    for (int i = 0; i < passes * recipe.height; i++) {
        uint8_t row[MAX_ROW_BYTES], *next = row;
        for (int k = 0; k < recipe.width * channels; k++) {
            const int value = png_sample(recipe, i % recipe.height, k / channels, k % channels);
            if (recipe.depth == 16)
                *next++ = (uint8_t)(value >> 8);
            *next++ = (uint8_t)value;
        }
        png_write_row(png, row);
    }
}

sample_file make_png(png_recipe recipe) {
    char *data = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&data, &size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, stream);
    png_set_IHDR(png, info, recipe.width, recipe.height, recipe.depth, recipe.colour_type,
                 recipe.is_interlaced, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_gAMA(png, info, 1.0); /* which the decoder must ignore */
    if (recipe.colour_type == PNG_COLOR_TYPE_PALETTE) {
        png_color palette[256];
        for (int i = 0; i < 256; i++)
            palette[i] = palette_colour(i);
        png_set_PLTE(png, info, palette, 1 << recipe.depth);
    }
    if (recipe.hides_zero)
        png_set_tRNS(png, info, &(png_byte){0}, 1, &(png_color_16){0});
    png_write_info(png, info);
    write_png_rows(png, recipe, png_get_channels(png, info));
    if (recipe.chunk_type)
        png_write_chunk(png, (png_const_bytep)recipe.chunk_type, recipe.chunk.data,
                        recipe.chunk.size);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(stream);
    return (sample_file){(uint8_t *)data, size};
}

sample_file make_jpeg(jpeg_recipe recipe) {
    struct jpeg_error_mgr handlers;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&handlers)};
    uint8_t *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &size);
    const bool is_grey = recipe.stored_as == JCS_GRAYSCALE;
    const bool is_cmyk = recipe.stored_as == JCS_CMYK || recipe.stored_as == JCS_YCCK;
    const int channels = is_grey ? 1 : is_cmyk ? 4 : 3;
    jpeg.image_height = JPEG_HEIGHT;
    jpeg.image_width = JPEG_WIDTH;
    jpeg.input_components = channels;
    jpeg.in_color_space = is_grey ? JCS_GRAYSCALE : is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, recipe.stored_as);
    jpeg_set_quality(&jpeg, recipe.is_flat ? 100 : 80, TRUE);
    jpeg.arith_code = recipe.is_arithmetic;
    if (recipe.is_progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    if (recipe.app1.size)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, recipe.app1.data, (unsigned)recipe.app1.size);
    for (int y = 0; y < JPEG_HEIGHT; y++) {
        static const uint8_t flat[] = {FLAT_SAMPLES};
        uint8_t row[MAX_ROW_BYTES];
        for (int k = 0; k < JPEG_WIDTH * channels; k++)
            row[k] = recipe.is_flat ? flat[k % channels] : (uint8_t)(k * k + y * 13);
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return (sample_file){data, size};
}
