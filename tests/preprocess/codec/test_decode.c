#include "core/error.h"
#include "core/memory.h"
#include "preprocess/codec/png_writer.h"
#include "tests/preprocess/codec/samples.h"
#include "tests/support/check.h"

#include <zlib.h>

#define EXIF_BIG_6 "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"
#define EXIF_LITTLE_8 "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x08\0\0\0"

typedef struct decoded {
    lc_image_header header;
    lc_picture picture;
    uint8_t *alpha;
    bool has_transparency;
    int64_t reported_rows;
    uLong reported_crc; /* of each row as it was when reported */
} decoded;

static lc_error error;

static uLong crc_of_rows(uLong crc, const lc_picture *picture, int64_t top, int64_t bottom) {
    for (int64_t y = top; y < bottom; y++)
        crc = crc32(crc, lc_picture_row(picture, y), (uInt)(3 * picture->width));
    return crc;
}

static void note_rows(void *user, int64_t finished_rows) {
    decoded *image = user;
    assert_in_range(finished_rows, image->reported_rows + 1, image->reported_rows + 32);
    image->reported_crc =
        crc_of_rows(image->reported_crc, &image->picture, image->reported_rows, finished_rows);
    image->reported_rows = finished_rows;
}

static lc_status decode(sample_file file, decoded *image) {
    const lc_bytes bytes = {file.data, file.size};
    *image = (decoded){0};
    LC_TRY(lc_read_image_header(bytes, &image->header, &error));
    const int64_t height = image->header.height, width = image->header.width;
    assert_ok(lc_picture_allocate(height, width, &image->picture, &error));
    image->alpha = lc_allocate(height * width, 1);
    lc_decoding decoding = {.on_rows = note_rows, .user = image, .alpha = image->alpha};
    LC_TRY(lc_decode_image(bytes, &image->picture, &decoding, &error));
    image->has_transparency = decoding.has_transparency;
    assert_int_equal(image->reported_crc, crc_of_rows(0, &image->picture, 0, height));
    return LC_OK;
}

static void release(decoded *image) {
    free(image->picture.rgb);
    free(image->alpha);
}

/* Decodes an exactly sized copy, so that a sanitizer sees any read past the end. */
static lc_status try_decoding(const uint8_t *data, size_t size) {
    const sample_file copy = {lc_allocate((int64_t)size, 1), size};
    memcpy(copy.data, data, size);
    decoded image;
    const lc_status status = decode(copy, &image);
    release(&image);
    free(copy.data);
    return status;
}

static int to_8_bits(int sample, int depth) {
    return depth == 16 ? sample >> 8 : sample * 255 / ((1 << depth) - 1);
}

static void expect_pixel(png_recipe recipe, int y, int x, uint8_t rgba[4]) {
    const bool is_rgb = (recipe.colour_type & ~PNG_COLOR_MASK_ALPHA) == PNG_COLOR_TYPE_RGB;
    const int first = png_sample(recipe, y, x, 0);
    for (int channel = 0; channel < 3; channel++)
        rgba[channel] = to_8_bits(png_sample(recipe, y, x, is_rgb ? channel : 0), recipe.depth);
    if (recipe.colour_type == PNG_COLOR_TYPE_GRAY && recipe.depth == 16)
        memset(rgba, (int)lc_min(first, 255), 3);
    if (recipe.colour_type == PNG_COLOR_TYPE_PALETTE) {
        const png_color colour = palette_colour(first);
        memcpy(rgba, &colour, 3);
    }
    rgba[3] = recipe.hides_zero && !is_rgb && first == 0 ? 0 : 255;
    if (recipe.colour_type & PNG_COLOR_MASK_ALPHA)
        rgba[3] = to_8_bits(png_sample(recipe, y, x, is_rgb ? 3 : 1), recipe.depth);
}

static void check_png(png_recipe recipe) {
    const sample_file file = make_png(recipe);
    decoded image;
    assert_ok(decode(file, &image));
    bool has_transparency = false;
    for (int y = 0; y < recipe.height; y++) {
        for (int x = 0; x < recipe.width; x++) {
            uint8_t rgba[4];
            expect_pixel(recipe, y, x, rgba);
            assert_memory_equal(lc_picture_row(&image.picture, y) + 3 * x, rgba, 3);
            assert_int_equal(image.alpha[y * recipe.width + x], rgba[3]);
            has_transparency |= rgba[3] != 255;
        }
    }
    assert_int_equal(image.has_transparency, has_transparency);
    assert_int_equal(image.header.is_16_bit_grey,
                     recipe.colour_type == PNG_COLOR_TYPE_GRAY && recipe.depth == 16);
    release(&image);
    free(file.data);
}

static void decodes_every_kind_of_png(void **state) {
    (void)state;
    static const struct {
        int colour_type, least_depth, most_depth;
    } kinds[] = {{PNG_COLOR_TYPE_GRAY, 1, 16},
                 {PNG_COLOR_TYPE_PALETTE, 1, 8},
                 {PNG_COLOR_TYPE_RGB, 8, 16},
                 {PNG_COLOR_TYPE_GA, 8, 16},
                 {PNG_COLOR_TYPE_RGBA, 8, 16}};
    static const int sizes[][2] = {{1, 1}, {1, 9}, {9, 1}, {3, 4}, {32, 8}, {51, 19}};
    for (size_t kind = 0; kind < LC_COUNT_OF(kinds); kind++) {
        const int type = kinds[kind].colour_type;
        const int variants = type & PNG_COLOR_MASK_ALPHA ? 2 : 4;
        for (int depth = kinds[kind].least_depth; depth <= kinds[kind].most_depth; depth *= 2)
            for (size_t size = 0; size < LC_COUNT_OF(sizes); size++)
                for (int variant = 0; variant < variants; variant++)
                    check_png((png_recipe){sizes[size][0], sizes[size][1], type, depth,
                                           .is_interlaced = variant & 1,
                                           .hides_zero = variant & 2});
    }
}

static void decodes_every_kind_of_jpeg(void **state) {
    (void)state;
    static const struct {
        J_COLOR_SPACE stored_as;
        int rgb[3];
    } kinds[] = {{JCS_GRAYSCALE, {200, 200, 200}},
                 {JCS_YCbCr, {200, 100, 50}},
                 {JCS_RGB, {200, 100, 50}},
                 {JCS_CMYK, {100, 50, 25}},
                 {JCS_YCCK, {100, 50, 25}}};
    for (size_t kind = 0; kind < LC_COUNT_OF(kinds); kind++) {
        for (int variant = 0; variant < 4; variant++) {
            const sample_file file = make_jpeg(
                (jpeg_recipe){kinds[kind].stored_as, variant & 1, variant & 2, .is_flat = true});
            decoded image;
            assert_ok(decode(file, &image));
            for (int y = 0; y < JPEG_HEIGHT; y++)
                for (int k = 0; k < 3 * JPEG_WIDTH; k++)
                    assert_near(lc_picture_row(&image.picture, y)[k], kinds[kind].rgb[k % 3], 1);
            release(&image);
            free(file.data);
        }
    }
}

static int orientation_of(sample_file file) {
    lc_image_header header;
    assert_ok(lc_read_image_header((lc_bytes){file.data, file.size}, &header, &error));
    free(file.data);
    return header.orientation;
}

#define jpeg_with(segment) make_jpeg((jpeg_recipe){JCS_YCbCr, .app1 = LC_LITERAL_BYTES(segment)})
#define png_with(type, body)                                                                       \
    make_png((png_recipe){9, 7, PNG_COLOR_TYPE_RGB, 8, .chunk_type = (type),                       \
                          .chunk = LC_LITERAL_BYTES(body)})

static void finds_the_orientation(void **state) {
    (void)state;
    assert_int_equal(orientation_of(jpeg_with("Exif\0\0" EXIF_BIG_6)), 6);
    assert_int_equal(orientation_of(jpeg_with("Exif\0\0" EXIF_LITTLE_8)), 8);
    assert_int_equal(orientation_of(jpeg_with("Exif\0\0MM\0*\xff\xff\xff\xff")), 1);
    assert_int_equal(
        orientation_of(jpeg_with("http://ns.adobe.com/xap/1.0/\0tiff:Orientation=\"3\"")), 3);
    assert_int_equal(orientation_of(png_with("eXIf", EXIF_BIG_6)), 6);
    assert_int_equal(
        orientation_of(png_with("iTXt", "XML:com.adobe.xmp\0\0\0\0\0<tiff:Orientation>5")), 5);
    assert_int_equal(
        orientation_of(png_with("tEXt", "Raw profile type exif\0\nexif\n22\n"
                                        "4d4d002a0000000800010112\n00030000000100070000\n")),
        7);
}

static void turns_pictures_upright(void **state) {
    (void)state;
    enum {
        HEIGHT = 70,
        WIDTH = 131
    };
    lc_picture stored, upright;
    assert_ok(lc_picture_allocate(HEIGHT, WIDTH, &stored, &error));
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            memcpy(lc_picture_row(&stored, y) + 3 * x, (uint8_t[]){y, x, x + y}, 3);
    for (int orientation = 1; orientation <= 8; orientation++) {
        assert_ok(lc_orient_picture(&stored, orientation, &upright, &error));
        for (int y = 0; y < HEIGHT; y++) {
            for (int x = 0; x < WIDTH; x++) {
                const int up = HEIGHT - 1 - y, back = WIDTH - 1 - x;
                const int places[8][2] = {{y, x}, {y, back}, {up, back}, {up, x},
                                          {x, y}, {x, up},   {back, up}, {back, y}};
                const int *place = places[orientation - 1];
                assert_memory_equal(lc_picture_row(&upright, place[0]) + 3 * place[1],
                                    lc_picture_row(&stored, y) + 3 * x, 3);
            }
        }
        free(upright.rgb);
    }
    free(stored.rgb);
}

static void survives_damage(void **state) {
    (void)state;
    const sample_file files[] = {
        png_with("eXIf", EXIF_BIG_6),
        make_png((png_recipe){20, 20, PNG_COLOR_TYPE_PALETTE, 4, true, .hides_zero = true}),
        jpeg_with("Exif\0\0" EXIF_LITTLE_8),
        make_jpeg((jpeg_recipe){JCS_YCCK, .is_progressive = true}),
        make_jpeg((jpeg_recipe){JCS_GRAYSCALE, .is_arithmetic = true})};
    uint32_t random = 1;
    for (size_t i = 0; i < LC_COUNT_OF(files); i++) {
        const sample_file file = files[i];
        for (size_t size = 8; size < file.size; size++)
            assert_fails(try_decoding(file.data, size), LC_ERROR_FORMAT, "truncated");
        for (int trial = 0; trial < 1000; trial++) {
            random = random * 1664525 + 1013904223;
            uint8_t *byte = file.data + (random >> 8) % file.size;
            const uint8_t flip = 1 << (random >> 29);
            *byte ^= flip;
            const lc_status status = try_decoding(file.data, file.size);
            *byte ^= flip;
            const bool has_checksums = file.data[1] == 'P';
            assert_false(has_checksums && status == LC_OK);
        }
        free(file.data);
    }
}

static void refuses_a_jpeg_that_was_cut_and_closed(void **state) {
    (void)state;
    for (int is_progressive = 0; is_progressive < 2; is_progressive++) {
        const sample_file file =
            make_jpeg((jpeg_recipe){JCS_YCbCr, .is_progressive = is_progressive});
        for (size_t size = file.size - 4; size > 8; size--) {
            file.data[size - 2] = 0xff;
            file.data[size - 1] = JPEG_EOI;
            assert_int_equal(try_decoding(file.data, size), LC_ERROR_FORMAT);
        }
        free(file.data);
    }
}

static void accepts_stray_bytes_around_the_last_marker(void **state) {
    (void)state;
    const sample_file file = make_jpeg((jpeg_recipe){.stored_as = JCS_YCbCr});
    const lc_bytes ending = LC_LITERAL_BYTES("bytes that belong to no scan\xff\xd9 and more");
    uint8_t *padded = lc_allocate((int64_t)(file.size + ending.size), 1);
    memcpy(padded, file.data, file.size - 2);
    memcpy(padded + file.size - 2, ending.data, ending.size);
    assert_ok(try_decoding(padded, file.size - 2 + ending.size));
    free(padded);
    free(file.data);
}

static void header_refuses_what_cannot_be_decoded(void **state) {
    (void)state;
    lc_image_header header;
    sample_file file = make_jpeg((jpeg_recipe){.stored_as = JCS_YCbCr});
    lc_bytes bytes = {file.data, file.size};
    uint8_t *frame = memmem(file.data, file.size, "\xff\xc0", 2);
    require(frame, "no frame header");
    memset(frame + 5, 0x30, 4);
    assert_fails(lc_read_image_header(bytes, &header, &error), LC_ERROR_FORMAT, "cannot hold");
    memset(frame + 5, 0xf0, 4);
    assert_fails(lc_read_image_header(bytes, &header, &error), LC_ERROR_LIMIT, "over the limit");
    frame[4] = 12;
    assert_fails(lc_read_image_header(bytes, &header, &error), LC_ERROR_FORMAT, "12-bit");
    frame[1] = 0xc3;
    assert_fails(lc_read_image_header(bytes, &header, &error), LC_ERROR_FORMAT, "lossless");
    free(file.data);

    file = png_with("eXIf", EXIF_BIG_6);
    bytes = (lc_bytes){file.data, file.size};
    uint8_t *ihdr = file.data + 12;
    png_save_uint_32(ihdr + 4, 10000);
    png_save_uint_32(ihdr + 8, 10000);
    png_save_uint_32(ihdr + 17, (png_uint_32)crc32(0, ihdr, 17));
    assert_fails(lc_read_image_header(bytes, &header, &error), LC_ERROR_FORMAT, "cannot hold");
    free(file.data);
}

static void names_other_formats(void **state) {
    (void)state;
    const struct {
        lc_bytes file;
        const char *name;
        bool is_image;
    } cases[] = {{LC_LITERAL_BYTES("GIF89a"), "GIF", true},
                 {LC_LITERAL_BYTES("RIFF....WEBP"), "WebP", true},
                 {LC_LITERAL_BYTES("BM............(\0\0\0"), "BMP", true},
                 {LC_LITERAL_BYTES("II*\0"), "TIFF", true},
                 {LC_LITERAL_BYTES("....ftypheic"), "HEIC", true},
                 {LC_LITERAL_BYTES("....ftypavif"), "AVIF", true},
                 {LC_LITERAL_BYTES("\xff\x0a"), "JPEG XL", true},
                 {LC_LITERAL_BYTES("\xff\x4f\xff\x51"), "JPEG 2000", true},
                 {LC_LITERAL_BYTES("P6\n"), "PNM", true},
                 {LC_LITERAL_BYTES("<?xml?><svg>"), "SVG", true},
                 {LC_LITERAL_BYTES("%PDF-1.4"), "PDF", true},
                 {LC_LITERAL_BYTES("version https://git-lfs"), "Git LFS", false},
                 {LC_LITERAL_BYTES(""), "empty", false},
                 {LC_LITERAL_BYTES("BMW is not a bitmap"), "not a PNG, JPEG or WebP", false}};
    for (size_t i = 0; i < LC_COUNT_OF(cases); i++) {
        assert_fails(try_decoding(cases[i].file.data, cases[i].file.size), LC_ERROR_FORMAT,
                     cases[i].name);
        assert_int_equal(lc_looks_like_image(cases[i].file), cases[i].is_image);
    }
}

static void written_png_reads_back(void **state) {
    (void)state;
    sample_file source = make_jpeg((jpeg_recipe){.stored_as = JCS_YCbCr}), written;
    decoded before, after;
    assert_ok(decode(source, &before));
    assert_ok(lc_encode_png(&before.picture, &written.data, &written.size, &error));
    assert_ok(decode(written, &after));
    assert_int_equal(after.reported_crc, before.reported_crc);
    release(&before);
    release(&after);
    free(source.data);
    free(written.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_every_kind_of_png),
        cmocka_unit_test(decodes_every_kind_of_jpeg),
        cmocka_unit_test(finds_the_orientation),
        cmocka_unit_test(turns_pictures_upright),
        cmocka_unit_test(survives_damage),
        cmocka_unit_test(refuses_a_jpeg_that_was_cut_and_closed),
        cmocka_unit_test(accepts_stray_bytes_around_the_last_marker),
        cmocka_unit_test(header_refuses_what_cannot_be_decoded),
        cmocka_unit_test(names_other_formats),
        cmocka_unit_test(written_png_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
