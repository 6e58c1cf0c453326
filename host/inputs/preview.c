#include "host/inputs/preview.h"

#include "golden/io/output.h"
#include "host/model/identify.h"
#include "preprocess/codec/png_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int64_t shown_frames(const lc_dump_pixels *pixels, size_t visual) {
    return lc_is_still(pixels, visual) ? 1 : pixels->visuals[visual].layout.frames;
}

static void draw_pixel(const lc_pixel_rules *rules, const lc_clip *clip, lc_pixel pixel,
                       uint8_t *rgb) {
    static const uint8_t magenta[3] = {255, 0, 255};
    for (pixel.channel = 0; pixel.channel < 3; pixel.channel++) {
        const double level = lc_level_of_value(rules, pixel.channel, lc_clip_value(clip, pixel));
        if (!isfinite(level)) {
            memcpy(rgb, magenta, sizeof magenta);
            return;
        }
        rgb[pixel.channel] = (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level + 0.5);
    }
}

/* Draws from *row on, and moves it past the frame. */
static lc_status draw_frame(const lc_pixel_rules *rules, const lc_dump_pixels *pixels,
                            size_t visual, int64_t frame, const lc_picture *picture, int64_t *row,
                            lc_error *error) {
    lc_clip clip;
    const lc_status status = lc_read_clip(pixels, visual, frame, 1, &clip, error);
    for (int64_t y = 0; y < clip.layout.height && status == LC_OK; y++, ++*row)
        for (int64_t x = 0; x < clip.layout.width; x++)
            draw_pixel(rules, &clip, (lc_pixel){frame, y, x, 0},
                       lc_picture_row(picture, *row) + 3 * x);
    free(clip.values);
    return status;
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
    lc_status status = LC_OK;
    int64_t row = 0;
    for (size_t i = 0; i < pixels->visual_count; i++)
        for (int64_t frame = 0; frame < shown_frames(pixels, i) && status == LC_OK; frame++)
            status = draw_frame(rules, pixels, i, frame, picture, &row, error);
    if (status != LC_OK)
        free(picture->rgb);
    return status;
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
    const lc_model_use use = is_video ? LC_MODEL_FOR_VIDEO : LC_MODEL_FOR_IMAGES;
    LC_TRY(model_name ? lc_identify_model(model_name, record, use, &model, NULL, error)
                      : lc_load_model(NULL, use, &model, error));
    if (model.lacks_pixel_rules) {
        lc_pixel_survey survey;
        LC_TRY(lc_survey_pixels(tensor, &survey, error));
        lc_scale_to_range(&survey, &model.pixels);
    }
    lc_dump_pixels pixels;
    lc_status status = lc_find_pixels(&model, record, tensor, plane_layout, &pixels, error);
    if (status == LC_OK)
        status = write_png(&model.pixels, &pixels, path, error);
    lc_free_pixels(&pixels);
    return status;
}
