#include "preprocess/positions.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Keeps every position far from overflow. */
#define MAX_SECONDS_PER_GRID 1e6

/* The images or the videos, in order of use. */
typedef struct grid_queue {
    const char *kind;
    const lc_grid *grids;
    size_t count, next;
    int64_t groups_used; /* of the next grid, where each group of frames is a block */
} grid_queue;

typedef struct builder {
    const lc_model *model;
    const lc_prompt *prompt;
    grid_queue images, videos;
    int64_t *ids;
    int64_t at, end; /* indices into the whole batch */
    int64_t counter, largest, length;
} builder;

static bool is_padding(const lc_prompt *prompt, int64_t at) {
    return prompt->attention_mask && !prompt->attention_mask[at];
}

static void skip_padding(builder *self) {
    while (self->at < self->end && is_padding(self->prompt, self->at))
        self->at++;
}

static void place_token(builder *self, int64_t time, int64_t row, int64_t column) {
    const int64_t offsets[3] = {time, row, column};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t position = self->counter + offsets[axis];
        self->ids[axis * self->prompt->batch * self->prompt->length + self->at] = position;
        self->largest = lc_max(self->largest, position);
    }
    self->length++;
    self->at++;
    skip_padding(self);
}

static int64_t run_length(const builder *self) {
    const int64_t *tokens = self->prompt->tokens;
    int64_t count = 0;
    for (int64_t at = self->at; at < self->end; at++) {
        if (is_padding(self->prompt, at))
            continue;
        if (tokens[at] != tokens[self->at])
            break;
        count++;
    }
    return count;
}

static double time_step(const builder *self, const grid_queue *queue) {
    const lc_preset *preset = &self->model->preset;
    const double *seconds = self->prompt->seconds_per_grid;
    if (queue != &self->videos || preset->positions != LC_POSITIONS_SECONDS)
        return 1;
    return preset->tokens_per_second * (seconds ? trunc(seconds[queue->next]) : 1);
}

static lc_status place_block(builder *self, grid_queue *queue, lc_error *error) {
    const int64_t found = run_length(self), first = self->at % self->prompt->length;
    if (queue->next == queue->count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%" PRId64 " %s placeholders at token %" PRId64
                       " have no grid: only %zu given",
                       found, queue->kind, first, queue->count);
    const lc_grid grid = queue->grids[queue->next];
    LC_TRY(lc_check_grid(self->model, grid, error));
    const bool is_split =
        queue == &self->videos && self->model->preset.positions == LC_POSITIONS_TIMESTAMPS;
    const int64_t groups = is_split ? 1 : grid.t, merge = self->model->pixels.merge;
    const int64_t rows = grid.h / merge, columns = grid.w / merge;
    if (found != groups * rows * columns)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s %zu has %" PRId64 " placeholders at token %" PRId64
                       ", but its grid %" PRId64 ",%" PRId64 ",%" PRId64 " needs %" PRId64 "%s",
                       queue->kind, queue->next + 1, found, first, grid.t, grid.h, grid.w,
                       groups * rows * columns, is_split ? " after each timestamp" : "");
    const double step = time_step(self, queue);
    for (int64_t group = 0; group < groups; group++)
        for (int64_t i = 0; i < rows * columns; i++)
            place_token(self, (int64_t)((double)group * step), i / columns, i % columns);
    /* Time does not count here, even where it has run further. */
    self->counter += lc_max(rows, columns);
    queue->groups_used = (queue->groups_used + groups) % grid.t;
    queue->next += queue->groups_used == 0;
    return LC_OK;
}

static void place_text(builder *self) {
    place_token(self, 0, 0, 0);
    self->counter++;
}

static lc_status place_fixed_run(builder *self, lc_error *error) {
    const int64_t found = run_length(self), needed = self->model->pixels.soft_tokens;
    /* The tokens do not say how many tiles share a run. */
    if (self->model->preset.family->plan_tiles ? found % needed != 0 : found != needed)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "an image has %" PRId64 " placeholders at token %" PRId64
                       ", but needs %" PRId64,
                       found, self->at % self->prompt->length, needed);
    for (int64_t i = 0; i < found; i++)
        place_text(self);
    return LC_OK;
}

static lc_status place_prompt(builder *self, lc_error *error) {
    const lc_preset *preset = &self->model->preset;
    const bool has_blocks = preset->positions != LC_POSITIONS_PLAIN;
    self->counter = self->length = 0;
    self->largest = -1;
    for (skip_padding(self); self->at < self->end;) {
        const int64_t token = self->prompt->tokens[self->at];
        if (token < 0)
            return lc_fail(error, LC_ERROR_ARGUMENT, "token %" PRId64 " is negative",
                           self->at % self->prompt->length);
        if (preset->family->has_fixed_token_count && token == preset->vision_ids[LC_VISION_IMAGE]) {
            LC_TRY(place_fixed_run(self, error));
        } else if (has_blocks && token == preset->vision_ids[LC_VISION_IMAGE]) {
            LC_TRY(place_block(self, &self->images, error));
        } else if (has_blocks && token == preset->vision_ids[LC_VISION_VIDEO]) {
            LC_TRY(place_block(self, &self->videos, error));
        } else {
            place_text(self);
        }
    }
    return LC_OK;
}

static lc_status check_all_used(const grid_queue *queue, lc_error *error) {
    if (queue->groups_used)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "video %zu has %" PRId64
                       " runs of placeholders, but its grid needs %" PRId64,
                       queue->next + 1, queue->groups_used, queue->grids[queue->next].t);
    if (queue->next < queue->count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the tokens have placeholders for %zu %ss, but there are grids for %zu",
                       queue->next, queue->kind, queue->count);
    return LC_OK;
}

lc_status lc_build_positions(const lc_model *model, const lc_prompt *prompt, int64_t *ids,
                             int64_t *deltas, lc_error *error) {
    if (model->preset.positions == LC_POSITIONS_UNKNOWN ||
        (model->preset.positions == LC_POSITIONS_IMAGES_ONLY && prompt->video_count))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the model's rule for positions is not known");
    if (model->preset.positions == LC_POSITIONS_PLAIN && prompt->image_count + prompt->video_count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s has no M-RoPE, and takes no grids",
                       model->preset.name);
    for (size_t i = 0; prompt->seconds_per_grid && i < prompt->video_count; i++)
        if (!(prompt->seconds_per_grid[i] >= 0 &&
              prompt->seconds_per_grid[i] <= MAX_SECONDS_PER_GRID))
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "video %zu: seconds per grid must be from 0 to 1e6", i + 1);
    builder self = {model,
                    prompt,
                    {"image", prompt->image_grids, prompt->image_count, 0, 0},
                    {"video", prompt->video_grids, prompt->video_count, 0, 0},
                    .ids = ids};
    memset(ids, 0, (size_t)(3 * prompt->batch * prompt->length) * sizeof *ids);
    for (int64_t row = 0; row < prompt->batch; row++) {
        self.end = (row + 1) * prompt->length;
        const lc_status status = place_prompt(&self, error);
        if (status != LC_OK && prompt->batch > 1)
            lc_prefix_error(error, "batch row %" PRId64, row);
        LC_TRY(status);
        deltas[row] = self.largest + 1 - self.length;
    }
    LC_TRY(check_all_used(&self.images, error));
    return check_all_used(&self.videos, error);
}
