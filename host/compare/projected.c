/* Rows are taken in blocks and the vocabulary in tiles. The host measures each tile while it is at
 * hand, hard rows included. A GPU would idle meanwhile, so there the tiles are merged on the card,
 * and only the hard rows are multiplied again and taken tile by tile. */
#include "host/compare/projected.h"

#include "host/compare/parts.h"

#include <inttypes.h>
#include <stdlib.h>

/* Element row * vocab + column of its source is that logit. */
typedef struct projected {
    lc_source source;
    lc_rows hidden;
    lc_lm_head *head;
} projected;

static lc_status read_logits(const lc_source *source, int64_t first, int64_t count, void *buffer,
                             lc_error *error) {
    const projected *self = source->state;
    lc_projector *projector = self->head->projector;
    const int64_t vocab = self->head->head.vocab;
    for (int64_t done = 0; done < count;) {
        const int64_t row = (first + done) / vocab, column = (first + done) % vocab;
        const int64_t columns =
            lc_min(lc_min(count - done, vocab - column), projector->max_columns);
        lc_source tile;
        LC_TRY(projector->load_rows(projector, &self->hidden, &row, 1, 0, error));
        LC_TRY(projector->project(projector, 1, column, columns, &tile, error));
        LC_TRY(lc_source_read(&tile, 0, columns, (float *)buffer + done, error));
        done += columns;
    }
    return LC_OK;
}

static const lc_source_ops projected_ops = {.read = read_logits};

bool lc_is_projected(const lc_rows *rows) {
    return rows->source->ops == &projected_ops;
}

/* Whether padding, or its lack, can explain the difference. */
static bool is_about_as_wide(int64_t columns, int64_t vocab) {
    return columns >= vocab - vocab / 8 && columns < vocab + lc_max(vocab / 8, 128);
}

static lc_status project_sequence(lc_sequence *sequence, lc_lm_head *head, lc_error *error) {
    const lc_rows hidden = sequence->logits;
    const bool is_hidden = sequence->content == LC_HIDDEN_STATES;
    if (!head && is_hidden)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "it holds hidden_states and no logits: give --lm-head");
    if (!head || !(is_hidden || sequence->content == LC_UNNAMED_ROWS))
        return LC_OK;
    /* Without a name, rows about as wide as the vocabulary are logits. */
    const lc_head *sizes = &head->head;
    const bool fits = hidden.columns == sizes->width;
    if (!is_hidden && (!fits || sizes->vocab == sizes->width) &&
        is_about_as_wide(hidden.columns, sizes->vocab) && sizes->vocab >= sizes->width)
        return LC_OK;
    if (!fits ||
        !(lc_is_kernel_dtype(hidden.source->dtype) || hidden.source->dtype == LC_DTYPE_F64))
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "hidden states of %s [%" PRId64 ", %" PRId64
                       "] do not fit the LM head '%s' %s%s",
                       lc_dtype_name(hidden.source->dtype), hidden.count, hidden.columns,
                       head->weight->name, lc_describe_shape(&head->weight->shape).text,
                       hidden.columns == sizes->vocab ? ", which may be transposed" : "");
    projected *self = sequence->derived = lc_allocate(1, sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    *self =
        (projected){{.dtype = LC_DTYPE_F32, .ops = &projected_ops, .state = self}, hidden, head};
    sequence->logits = (lc_rows){&self->source, 0, sizes->vocab, hidden.count, sizes->vocab};
    head->is_used = true;
    return LC_OK;
}

lc_status lc_project_side(lc_side *side, lc_lm_head *head, lc_error *error) {
    for (size_t i = 0; i < side->sequence_count; i++) {
        const lc_status status = project_sequence(&side->sequences[i], head, error);
        if (status != LC_OK) {
            lc_prefix_error(error, "%s", side->label);
            return status;
        }
    }
    return LC_OK;
}

typedef struct tiled_side {
    const lc_rows *rows;
    const projected *projected; /* NULL for stored logits */
    lc_projector *projector;
    int64_t at; /* its first row in the projector */
    lc_source tile;
} tiled_side;

typedef struct tiling {
    lc_backend *backend;
    const lc_measure_job *job;
    tiled_side sides[LC_ROLE_COUNT];
    bool shares_product, shares_rows;
    int64_t block_rows, tile_columns;
    int64_t loaded_rows, rows_done;
    /* Each has room for a block. */
    int64_t *hidden_rows;
    lc_row_pair *pairs, *hard_pairs;
    lc_row_measure *parts, *hard_measures;
    lc_row_state *states;
} tiling;

static int64_t row_of(const lc_row_pair *pair, int role) {
    return role == LC_GOLDEN ? pair->golden_row : pair->port_row;
}

static lc_status load_block(tiling *self, const lc_row_pair *pairs, int64_t count,
                            lc_error *error) {
    self->loaded_rows = count;
    for (int role = 0; role < LC_ROLE_COUNT - self->shares_rows; role++) {
        tiled_side *side = &self->sides[role];
        if (!side->projected)
            continue;
        for (int64_t i = 0; i < count; i++)
            self->hidden_rows[i] = side->rows->first / side->rows->stride + row_of(&pairs[i], role);
        side->at = role == LC_PORT && self->shares_product ? count : 0;
        LC_TRY(side->projector->load_rows(side->projector, &side->projected->hidden,
                                          self->hidden_rows, count, side->at, error));
    }
    return LC_OK;
}

static lc_status show_tile(tiling *self, int role, int64_t column, int64_t columns, lc_rows *rows,
                           lc_error *error) {
    const int64_t count = self->loaded_rows;
    tiled_side *side = &self->sides[role];
    if (!side->projected) {
        *rows = (lc_rows){side->rows->source, side->rows->first + column, side->rows->stride,
                          side->rows->count, columns};
        return LC_OK;
    }
    if (role == LC_PORT && self->shares_product)
        side->tile = self->sides[LC_GOLDEN].tile;
    else
        LC_TRY(side->projector->project(
            side->projector, self->shares_product && !self->shares_rows ? 2 * count : count,
            side->rows->first % side->rows->stride + column, columns, &side->tile, error));
    *rows = (lc_rows){&side->tile, side->at * columns, columns, count, columns};
    return LC_OK;
}

static lc_status show_tiles(void *user, int64_t column, int64_t columns, lc_rows *golden,
                            lc_rows *port, lc_error *error) {
    LC_TRY(show_tile(user, LC_GOLDEN, column, columns, golden, error));
    return show_tile(user, LC_PORT, column, columns, port, error);
}

/* Restates the loaded pairs for tiles that hold the given columns. */
static void list_tile_pairs(tiling *self, const lc_row_pair *pairs, int64_t column,
                            int64_t columns) {
    for (int64_t i = 0; i < self->loaded_rows; i++) {
        const int64_t next = pairs[i].next_token - column;
        self->pairs[i] = (lc_row_pair){self->sides[LC_GOLDEN].projected ? i : pairs[i].golden_row,
                                       self->sides[LC_PORT].projected ? i : pairs[i].port_row,
                                       next >= 0 && next < columns ? next : -1};
    }
}

static lc_measure_job job_for_tiles(const tiling *self) {
    lc_measure_job job = *self->job;
    job.measurer = NULL;
    job.is_part = true;
    job.rows.pairs = self->pairs;
    job.rows.pair_count = self->loaded_rows;
    job.rows.progress = NULL;
    job.rows.ranks.count = 0;
    return job;
}

static void report_progress(const tiling *self, int64_t logits_in_block) {
    const lc_row_job *whole = &self->job->rows;
    if (whole->progress)
        whole->progress(whole->progress_user,
                        self->rows_done * whole->golden.columns + logits_in_block,
                        whole->pair_count * whole->golden.columns);
}

static lc_status measure_tile_by_tile(tiling *self, const lc_row_pair *pairs, int64_t count,
                                      lc_row_measure *measures, lc_error *error) {
    LC_TRY(load_block(self, pairs, count, error));
    lc_measure_job job = job_for_tiles(self);
    const int64_t vocab = job.rows.golden.columns;
    for (int64_t column = 0; column < vocab; column += self->tile_columns) {
        const int64_t columns = lc_min(self->tile_columns, vocab - column);
        LC_TRY(show_tiles(self, column, columns, &job.rows.golden, &job.rows.port, error));
        list_tile_pairs(self, pairs, column, columns);
        LC_TRY(lc_measure_rows(self->backend, &job, self->parts, error));
        for (int64_t i = 0; i < count; i++)
            lc_add_row_part(&measures[i], &self->parts[i], column);
        report_progress(self, count * (column + columns));
    }
    for (int64_t i = 0; i < count; i++)
        lc_finish_row_parts(&measures[i]);
    self->rows_done += count;
    return LC_OK;
}

static lc_status measure_on_card(tiling *self, const lc_row_pair *pairs, int64_t count,
                                 lc_row_measure *measures, lc_error *error) {
    LC_TRY(load_block(self, pairs, count, error));
    lc_measure_job job = job_for_tiles(self);
    /* A projected case is a job of its own, so at most one pair is ranked. */
    const lc_rank_request *ranks = &self->job->rows.ranks;
    const int64_t ranked = ranks->count ? ranks->pair_indices[0] - self->rows_done : -1;
    if (ranked >= 0 && ranked < count)
        job.rows.ranks = (lc_rank_request){&ranked, 1, ranks->size, ranks->tables};
    const lc_column_ranges ranges = {self->tile_columns, show_tiles, self};
    list_tile_pairs(self, pairs, 0, job.rows.golden.columns);
    LC_TRY(self->backend->scan_ranges(self->backend, &job.rows, &ranges, self->states, error));

    int64_t hard_count = 0;
    for (int64_t i = 0; i < count; i++) {
        measures[i] = lc_measure_from_state(&self->states[i], pairs[i].next_token >= 0);
        if (measures[i].redone)
            self->hard_pairs[hard_count++] = pairs[i];
    }
    self->rows_done += count - hard_count;
    report_progress(self, 0);
    if (hard_count == 0)
        return LC_OK;
    LC_TRY(measure_tile_by_tile(self, self->hard_pairs, hard_count, self->hard_measures, error));
    for (int64_t i = 0, hard = 0; i < count; i++)
        if (measures[i].redone)
            measures[i] = self->hard_measures[hard++];
    return LC_OK;
}

/* Stored logits that have to be uploaded keep the GPU waiting anyway. */
static bool can_merge_on_card(const tiling *self) {
    for (const tiled_side *side = self->sides; side < self->sides + LC_ROLE_COUNT; side++)
        if (!side->projected && !lc_source_is_on_device(side->rows->source))
            return false;
    return self->backend->scan_ranges && !lc_needs_double(self->job);
}

static void plan_tiles(tiling *self) {
    const lc_row_job *job = &self->job->rows;
    self->block_rows = self->tile_columns = INT64_MAX;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        tiled_side *side = &self->sides[role];
        side->rows = role == LC_GOLDEN ? &job->golden : &job->port;
        if (!lc_is_projected(side->rows))
            continue;
        side->projected = side->rows->source->state;
        side->projector = side->projected->head->projector;
        self->block_rows = lc_min(self->block_rows, side->projector->max_rows);
        self->tile_columns = lc_min(self->tile_columns, side->projector->max_columns);
    }
    /* One product serves two sides with one head. A side may also be measured against itself. */
    self->shares_product = self->sides[LC_GOLDEN].projector == self->sides[LC_PORT].projector;
    self->shares_rows = job->golden.source == job->port.source;
    if (self->shares_product && !self->shares_rows)
        self->block_rows /= 2;
    /* Equal blocks, since a short last one would cost a whole pass over the head. */
    self->block_rows =
        lc_divide_up(job->pair_count, lc_divide_up(job->pair_count, self->block_rows));
}

static lc_status measure_blocks(tiling *self, lc_row_measure *measures, lc_error *error) {
    const lc_row_job *job = &self->job->rows;
    self->hard_pairs = self->pairs + self->block_rows;
    self->hard_measures = self->parts + self->block_rows;
    for (int64_t first = 0; first < job->pair_count; first += self->block_rows)
        LC_TRY((can_merge_on_card(self) ? measure_on_card : measure_tile_by_tile)(
            self, job->pairs + first, lc_min(self->block_rows, job->pair_count - first),
            measures + first, error));
    return LC_OK;
}

static lc_status measure_in_tiles(const lc_measurer *measurer, lc_backend *backend,
                                  const lc_measure_job *job, lc_row_measure *measures,
                                  lc_error *error) {
    (void)measurer;
    if (!lc_is_projected(&job->rows.golden) && !lc_is_projected(&job->rows.port)) {
        lc_measure_job plain = *job;
        plain.measurer = NULL;
        return lc_measure_rows(backend, &plain, measures, error);
    }
    tiling self = {.backend = backend, .job = job};
    plan_tiles(&self);
    const int64_t block = self.block_rows;
    self.hidden_rows = lc_allocate(block, sizeof *self.hidden_rows);
    self.pairs = lc_allocate(2 * block, sizeof *self.pairs);
    self.parts = lc_allocate(2 * block, sizeof *self.parts);
    self.states = lc_allocate(block, sizeof *self.states);
    const lc_status status = self.hidden_rows && self.pairs && self.parts && self.states
                                 ? measure_blocks(&self, measures, error)
                                 : lc_out_of_memory(error);
    free(self.hidden_rows);
    free(self.pairs);
    free(self.parts);
    free(self.states);
    return status;
}

const lc_measurer lc_tile_measurer = {measure_in_tiles};
