#include "preprocess/frame.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/resample.h"

#include <stdlib.h>
#include <string.h>

/* Shorter strips would spend their time on the input rows that they share. */
#define MIN_STRIP_ROWS 28

typedef struct renderer {
    const lc_frame_job *job;
    const lc_resample_kernels *kernels;
    lc_picture source;
    const lc_picture *resized; /* takes the rows in place of the job's values; may be NULL */
    lc_weights across, down;
    bool goes_down_first;
    lc_levels levels;
    int64_t strip_rows, next_row; /* of the output */
    lc_first_failure failure;
} renderer;

static lc_picture crop(const lc_picture *picture, int64_t y, int64_t x, int64_t height,
                       int64_t width) {
    return (lc_picture){lc_picture_row(picture, y) + 3 * x, height, width, picture->stride};
}

/* The input rows that some output rows need. */
static lc_tap_range input_rows(const lc_weights *down, int64_t first, int64_t count) {
    if (!down->outputs)
        return (lc_tap_range){(int32_t)first, (int32_t)count};
    const lc_tap_range top = down->ranges[first], bottom = down->ranges[first + count - 1];
    return (lc_tap_range){top.first, bottom.first + bottom.count - top.first};
}

/* Copies what was just written for the first frame, while it is still in the cache. */
static void repeat_tile(const lc_frame_job *job, const lc_tile_steps *steps, lc_pixel corner,
                        int64_t rows) {
    const float *first = job->values + lc_pixel_offset(job->layout, corner);
    for (corner.frame++; corner.frame < job->first_frame + job->frame_count; corner.frame++) {
        float *copy = job->values + lc_pixel_offset(job->layout, corner);
        for (int channel = 0; channel < 3; channel++)
            memcpy(copy + channel * steps->channel, first + channel * steps->channel,
                   (size_t)(rows * steps->row) * sizeof *copy);
    }
}

static void write_strip(const renderer *self, const lc_picture *strip, int64_t first_row) {
    if (self->resized) {
        for (int64_t y = 0; y < strip->height; y++)
            memcpy(lc_picture_row(self->resized, first_row + y), lc_picture_row(strip, y),
                   (size_t)(3 * strip->width));
        return;
    }
    const lc_frame_job *job = self->job;
    const lc_tile_steps steps = lc_layout_tile(job->layout);
    const int64_t rows = lc_min(steps.height, strip->height);
    for (int64_t x = 0; x < strip->width; x += steps.width) {
        for (int64_t y = 0; y < strip->height; y += rows) {
            const lc_picture tile = crop(strip, y, x, rows, steps.width);
            const lc_pixel corner = {job->first_frame, first_row + y, x, 0};
            self->kernels->normalise(&self->levels, &tile, &steps,
                                     job->values + lc_pixel_offset(job->layout, corner));
            repeat_tile(job, &steps, corner, rows);
        }
    }
}

static lc_status pass_across(const renderer *self, lc_picture *strip, lc_picture *result,
                             lc_error *error) {
    LC_TRY(lc_picture_allocate(strip->height, self->across.outputs, result, error));
    self->kernels->across(&self->across, strip, result);
    *strip = *result;
    return LC_OK;
}

/* `scratch` takes the result of each pass. */
static lc_status resize_strip(const renderer *self, int64_t first, int64_t count,
                              lc_picture scratch[2], lc_error *error) {
    const lc_tap_range needed = input_rows(&self->down, first, count);
    lc_picture strip = crop(&self->source, needed.first, 0, needed.count, self->source.width);
    if (self->across.outputs && !self->goes_down_first)
        LC_TRY(pass_across(self, &strip, &scratch[0], error));
    if (self->down.outputs) {
        LC_TRY(lc_picture_allocate(count, strip.width, &scratch[1], error));
        for (int64_t y = 0; y < count; y++)
            self->kernels->down(&self->down, first + y, &strip, needed.first,
                                lc_picture_row(&scratch[1], y));
        strip = scratch[1];
    }
    if (self->goes_down_first)
        LC_TRY(pass_across(self, &strip, &scratch[0], error));
    write_strip(self, &strip, first);
    return LC_OK;
}

static void render_strip(renderer *self, int64_t first, int64_t count) {
    lc_picture scratch[2] = {{0}};
    lc_error cause;
    if (resize_strip(self, first, count, scratch, &cause) != LC_OK)
        lc_record_failure(&self->failure, &cause);
    free(scratch[0].rgb);
    free(scratch[1].rgb);
}

static void start_ready_strips(void *user, int64_t finished_rows) {
    renderer *self = user;
    while (self->next_row < self->job->layout->height) {
        const int64_t first = self->next_row;
        const int64_t count = lc_min(self->strip_rows, self->job->layout->height - first);
        const lc_tap_range needed = input_rows(&self->down, first, count);
        if (needed.first + needed.count > finished_rows)
            return;
        self->next_row += count;
        /* A lone thread renders the strip at once, while its rows are in the cache. */
#pragma omp task firstprivate(self, first, count) if (self->job->threads > 1)
        render_strip(self, first, count);
    }
}

bool lc_goes_down_first(lc_image_backend backend, lc_size source, lc_size target) {
    if (target.height >= source.height || target.width == source.width)
        return false;
    if (backend == LC_IMAGE_BACKEND_PIL13)
        return source.height - target.height > 2 * (source.width - target.width);
    return backend == LC_IMAGE_BACKEND_PIL && source.height > 100 * source.width;
}

static lc_status prepare(renderer *self, lc_error *error) {
    const lc_frame_job *job = self->job;
    const int64_t block = job->layout->patch * job->layout->merge;
    self->kernels = lc_choose_resample_kernels(job->max_isa);
    self->strip_rows = lc_divide_up(MIN_STRIP_ROWS, block) * block;
    self->goes_down_first =
        lc_goes_down_first(job->backend, (lc_size){self->source.height, self->source.width},
                           (lc_size){job->layout->height, job->layout->width});
    lc_make_levels(job->rules, job->backend, &self->levels);
    LC_TRY(lc_make_weights(self->source.width, job->layout->width, job->rules->filter, job->backend,
                           &self->across, error));
    return lc_make_weights(self->source.height, job->layout->height, job->rules->filter,
                           job->backend, &self->down, error);
}

static int count_useful_threads(const renderer *self) {
    return (int)lc_min(self->job->threads,
                       lc_divide_up(self->job->layout->height, self->strip_rows));
}

/* Decodes `file` into the source meanwhile, unless it is NULL. */
static lc_status render(renderer *self, const lc_bytes *file, lc_decoding *decoding,
                        lc_error *error) {
    lc_status status = LC_OK;
#pragma omp parallel num_threads(count_useful_threads(self))
#pragma omp master
    {
        if (file)
            status = lc_decode_image(*file, &self->source, decoding, error);
        if (status == LC_OK)
            start_ready_strips(self, self->source.height);
    }
    return status == LC_OK ? lc_report_failure(&self->failure, error) : status;
}

/* `self` has its job and its pictures. `has_transparency` is set only with a file. */
static lc_status prepare_and_render(renderer self, const lc_bytes *file, bool *has_transparency,
                                    lc_error *error) {
    lc_decoding decoding = {.on_rows = start_ready_strips, .user = &self};
    lc_status status = prepare(&self, error);
    if (status == LC_OK)
        status = render(&self, file, &decoding, error);
    if (file)
        *has_transparency = decoding.has_transparency;
    lc_free_weights(&self.across);
    lc_free_weights(&self.down);
    return status;
}

/* Each step's picture is kept in `canvases`. The first is made while `file` is being decoded. */
static lc_status render_tiles(const lc_frame_job *job, const lc_picture *source,
                              const lc_bytes *file, bool *has_transparency, lc_picture *canvases,
                              lc_error *error) {
    const lc_tiling *tiling = job->tiling;
    const lc_picture *canvas = source;
    for (int i = 0; i < tiling->resize_count; i++, file = NULL) {
        const lc_size size = tiling->resizes[i];
        if (!file && size.height == canvas->height && size.width == canvas->width)
            continue;
        LC_TRY(lc_picture_allocate(size.height, size.width, &canvases[i], error));
        lc_frame_job step = *job;
        step.layout = &(lc_pixel_layout){LC_PLANES, 1, 1, 1, 1, size.height, size.width};
        LC_TRY(
            prepare_and_render((renderer){.job = &step, .source = *canvas, .resized = &canvases[i]},
                               file, has_transparency, error));
        canvas = &canvases[i];
    }
    lc_frame_job tile = *job;
    const int64_t height = job->layout->height, width = job->layout->width;
    for (int64_t i = job->first_tile; i < job->first_tile + job->tile_count;
         i++, tile.values += lc_layout_values(job->layout)) {
        const int64_t row = i / tiling->columns, column = i % tiling->columns;
        const lc_picture part = row < tiling->rows
                                    ? crop(canvas, tiling->top + row * height,
                                           tiling->left + column * width, height, width)
                                : tiling->thumbnail == LC_THUMBNAIL_OF_CANVAS ? *canvas
                                                                              : *source;
        LC_TRY(prepare_and_render((renderer){.job = &tile, .source = part}, NULL, NULL, error));
    }
    return LC_OK;
}

static lc_status render_whole(const lc_frame_job *job, const lc_picture *source,
                              const lc_bytes *file, bool *has_transparency, lc_error *error) {
    if (!job->tiling)
        return prepare_and_render((renderer){.job = job, .source = *source}, file, has_transparency,
                                  error);
    lc_picture canvases[LC_MAX_RESIZES] = {{0}};
    const lc_status status = render_tiles(job, source, file, has_transparency, canvases, error);
    for (int i = 0; i < LC_MAX_RESIZES; i++)
        free(canvases[i].rgb);
    return status;
}

lc_status lc_render_picture(const lc_frame_job *job, const lc_picture *picture, lc_error *error) {
    return render_whole(job, picture, NULL, NULL, error);
}

static lc_status render_turned(const lc_frame_job *job, lc_bytes file, const lc_picture *picture,
                               int orientation, bool *has_transparency, lc_error *error) {
    lc_decoding decoding = {0};
    LC_TRY(lc_decode_image(file, picture, &decoding, error));
    *has_transparency = decoding.has_transparency;
    lc_picture upright;
    LC_TRY(lc_orient_picture(picture, orientation, &upright, error));
    const lc_status status = lc_render_picture(job, &upright, error);
    free(upright.rgb);
    return status;
}

lc_status lc_render_file(const lc_frame_job *job, lc_bytes file, const lc_image_header *header,
                         int orientation, bool *has_transparency, lc_error *error) {
    lc_picture picture;
    LC_TRY(lc_picture_allocate(header->height, header->width, &picture, error));
    const lc_status status =
        orientation == 1 ? render_whole(job, &picture, &file, has_transparency, error)
                         : render_turned(job, file, &picture, orientation, has_transparency, error);
    free(picture.rgb);
    return status;
}
