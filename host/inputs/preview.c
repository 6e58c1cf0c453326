#include "host/inputs/preview.h"

#include "golden/io/output.h"
#include "host/model/model.h"
#include "preprocess/codec/png_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int64_t shown_frames(const lc_dump_pixels *pixels, size_t visual) {
    const lc_pixel_layout *layout = &pixels->visuals[visual].layout;
    const bool is_still = !pixels->is_video && layout->frames == layout->temporal;
    return is_still ? 1 : layout->frames;
}

static void draw_pixel(const lc_pixel_rules *rules, const lc_dump_pixels *pixels, size_t visual,
                       lc_pixel pixel, uint8_t *rgb) {
    static const uint8_t magenta[3] = {255, 0, 255};
    for (pixel.channel = 0; pixel.channel < 3; pixel.channel++) {
        const double level =
            lc_level_of_value(rules, pixel.channel, lc_pixel_value(pixels, visual, pixel));
        if (!isfinite(level)) {
            memcpy(rgb, magenta, sizeof magenta);
            return;
        }
        rgb[pixel.channel] = (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level + 0.5);
    }
}

lc_status lc_draw_pixels(const lc_pixel_rules *rules, const lc_dump_pixels *pixels,
                         lc_picture *picture, lc_error *error) {
    lc_size size = {0};
    for (size_t i = 0; i < pixels->visual_count; i++) {
        size.height += shown_frames(pixels, i) * pixels->visuals[i].layout.height;
        size.width = lc_max(size.width, pixels->visuals[i].layout.width);
    }
    LC_TRY(lc_picture_allocate(size.height, size.width, picture, error));
    memset(picture->rgb, 0, (size_t)(picture->height * picture->stride));
    uint8_t *row = picture->rgb;
    for (size_t i = 0; i < pixels->visual_count; i++) {
        const lc_pixel_layout *layout = &pixels->visuals[i].layout;
        for (int64_t line = 0; line < shown_frames(pixels, i) * layout->height;
             line++, row += picture->stride)
            for (int64_t x = 0; x < layout->width; x++)
                draw_pixel(rules, pixels, i,
                           (lc_pixel){line / layout->height, line % layout->height, x, 0},
                           row + 3 * x);
    }
    return LC_OK;
}

static lc_status write_png(const lc_pixel_rules *rules, const lc_dump_pixels *pixels,
                           const char *path, lc_error *error) {
    lc_picture picture;
    LC_TRY(lc_draw_pixels(rules, pixels, &picture, error));
    uint8_t *bytes = NULL;
    size_t size;
    lc_status status = lc_encode_png(&picture, &bytes, &size, error);
    if (status == LC_OK)
        status = lc_write_file(path, bytes, size, error);
    free(bytes);
    free(picture.rgb);
    return status;
}

lc_status lc_write_preview(const char *model_name, const lc_record *record, const lc_tensor *tensor,
                           lc_layout plane_layout, const char *path, lc_error *error) {
    const char *named = lc_record_metadata(record, "preset");
    const bool is_video = lc_is_video(tensor);
    if (!model_name && named && lc_find_preset(named))
        model_name = named;
    lc_model model;
    LC_TRY(lc_load_model(model_name, is_video ? LC_MODEL_FOR_VIDEO : LC_MODEL_FOR_IMAGES, &model,
                         error));
    lc_dump_pixels pixels;
    lc_status status = lc_read_pixels(&model, record, tensor, plane_layout, &pixels, error);
    if (status == LC_OK)
        status = write_png(&model.pixels, &pixels, path, error);
    lc_free_pixels(&pixels);
    return status;
}
