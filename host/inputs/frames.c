#include "host/inputs/frames.h"

/* Decoding is serial and at least a third of the work, so no picture keeps more threads busy. */
#define THREADS_ONE_PICTURE_USES 3

/* Of the decoded pictures that are held at once. */
#define MAX_DECODED_BYTES ((int64_t)512 << 20)

typedef struct rendering {
    const lc_options *options;
    const lc_pixel_plan *plan;
    lc_image_input *inputs;
    float *values;
    int threads_each;
    int64_t done, first_failed; /* frame_count while none has failed */
    lc_error error;
} rendering;

static lc_image_input *input_of(const rendering *self, int64_t frame) {
    return &self->inputs[self->plan->frame_indices[frame]];
}

static lc_frame_job job_of(const rendering *self, int64_t frame) {
    const lc_pixel_plan *plan = self->plan;
    const bool is_video = plan->options.video;
    const lc_visual *visual = &plan->visuals[is_video ? 0 : frame];
    const int64_t first_frame = is_video ? frame : 0;
    const bool fills_the_rest = !is_video || frame == plan->frame_count - 1;
    return (lc_frame_job){.rules = &plan->model.pixels,
                          .backend = plan->options.backend,
                          .max_isa = self->options->max_isa,
                          .threads = self->threads_each,
                          .layout = &visual->layout,
                          .values = self->values + visual->offset,
                          .first_frame = first_frame,
                          .frame_count = fills_the_rest ? visual->layout.frames - first_frame : 1,
                          .tiling = plan->tilings ? &plan->tilings[frame] : NULL,
                          .tile_count = plan->tilings ? lc_tile_count(&plan->tilings[frame]) : 0};
}

static int count_side_by_side(const rendering *self) {
    int64_t largest = 1;
    for (int64_t i = 0; i < self->plan->frame_count; i++) {
        const lc_size size = lc_upright_size(input_of(self, i));
        largest = lc_max(largest, 3 * size.height * size.width);
    }
    const int threads = self->options->threads;
    const int64_t count =
        lc_min(lc_min(threads, self->plan->frame_count), MAX_DECODED_BYTES / largest);
    return count >= lc_min(threads, THREADS_ONE_PICTURE_USES) ? (int)count : 1;
}

static void render_frame(rendering *self, int64_t frame) {
    if (frame > __atomic_load_n(&self->first_failed, __ATOMIC_RELAXED))
        return;
    const lc_frame_job job = job_of(self, frame);
    lc_error cause;
    const lc_status status = lc_render_image(&job, input_of(self, frame), &cause);
    lc_close_image(input_of(self, frame));
#pragma omp critical(lc_frame_done)
    if (status != LC_OK && frame < self->first_failed) {
        __atomic_store_n(&self->first_failed, frame, __ATOMIC_RELAXED);
        self->error = cause;
    } else if (self->options->progress) {
        self->options->progress(self->options->progress_user, ++self->done,
                                self->plan->frame_count);
    }
}

static void render_all(rendering *self) {
    const int64_t count = self->plan->frame_count;
    const int side_by_side = count_side_by_side(self);
    self->threads_each = side_by_side > 1 ? 1 : self->options->threads;
    if (side_by_side > 1) {
#pragma omp parallel for num_threads(side_by_side) schedule(dynamic)
        for (int64_t i = 0; i < count; i++)
            render_frame(self, i);
    } else {
        /* Within even a team of one, each picture would start its threads anew. */
        for (int64_t i = 0; i < count; i++)
            render_frame(self, i);
    }
}

lc_status lc_render_frames(const lc_options *options, const lc_pixel_plan *plan,
                           lc_image_input *inputs, float *values, lc_messages *warnings,
                           lc_error *error) {
    rendering self = {.options = options, .plan = plan, .inputs = inputs};
    self.values = values;
    self.first_failed = plan->frame_count;
    render_all(&self);
    if (self.first_failed < plan->frame_count)
        return lc_fail(error, self.error.status, "%s", self.error.message);
    for (int64_t i = 0; i < plan->frame_count; i++) {
        const lc_frame_job job = job_of(&self, i);
        lc_warn_of_image(&job, input_of(&self, i), warnings);
    }
    return LC_OK;
}
