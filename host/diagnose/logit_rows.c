#include "host/diagnose/logit_rows.h"

#include "golden/names.h"
#include "host/diagnose/floors.h"

#include <assert.h>
#include <stdlib.h>

static bool has_whole_logits(const lc_walk *walk, const lc_sequence *sequence) {
    const lc_compare_options *options = walk->options->compare;
    /* A KL base has no value for its unlikely tokens. */
    if (sequence->logprob_range)
        return false;
    return sequence->content == LC_LOGITS ||
           (sequence->content == LC_UNNAMED_ROWS && !options->lm_head && !options->port_lm_head);
}

static void open_view(lc_logit_rows *self, int role, const lc_rows *logits, int64_t count) {
    assert(logits->first % logits->stride == 0);
    for (int64_t *row = self->rows[role]; row < self->rows[role] + count; row++)
        *row += *row < 0 ? 0 : logits->first / logits->stride;
    const lc_matrix matrix = {logits->source, .width = logits->columns, .stride = logits->stride};
    lc_open_view(&self->views[role], lc_name_text(LC_NAME_LOGITS), &matrix, self->rows[role],
                 count);
    self->errors.tensors[role] = &self->views[role].tensor;
}

static lc_status line_up(const lc_walk *walk, const lc_alignment *alignment, lc_logit_rows *self,
                         lc_error *error) {
    const lc_sequence *golden = alignment->sides[LC_GOLDEN], *port = alignment->sides[LC_PORT];
    if (!has_whole_logits(walk, golden) || !has_whole_logits(walk, port))
        return LC_OK;
    const int64_t count = golden->logits.count;
    self->kinds = lc_allocate(count, sizeof *self->kinds);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        self->rows[role] = lc_allocate(count + LC_MAX_ROW_SHIFT, sizeof *self->rows[role]);
    if (!self->kinds || !self->rows[LC_GOLDEN] || !self->rows[LC_PORT])
        return lc_out_of_memory(error);
    int64_t *port_rows = self->rows[LC_PORT], port_count = count;
    for (int64_t row = 0; row < count; row++) {
        self->rows[LC_GOLDEN][row] = row;
        port_rows[row] = -1;
        self->kinds[row] = LC_PADDING_ROW;
    }
    for (int64_t position = 0; position < alignment->lengths[LC_GOLDEN]; position++) {
        const lc_place *place = &alignment->places[position];
        if (place->port_row < 0)
            continue;
        port_rows[place->row] = place->port_row;
        self->kinds[place->row] = place->kind;
        self->shared_count++;
    }
    for (; port_count < count + LC_MAX_ROW_SHIFT && port_rows[port_count - 1] >= 0 &&
           port_rows[port_count - 1] + 1 < port->logits.count;
         port_count++)
        port_rows[port_count] = port_rows[port_count - 1] + 1;
    self->errors = (lc_row_errors){.kinds = self->kinds, .is_logits = true};
    open_view(self, LC_GOLDEN, &golden->logits, count);
    open_view(self, LC_PORT, &port->logits, port_count);
    return LC_OK;
}

lc_status lc_measure_logit_rows(lc_walk *walk, lc_logit_rows *rows, lc_error *error) {
    LC_TRY(line_up(walk, walk->alignment, rows, error));
    if (!rows->shared_count)
        return LC_OK;
    lc_logit_rows noise = {0};
    lc_status status = walk->floor ? line_up(walk, walk->floor, &noise, error) : LC_OK;
    if (noise.shared_count &&
        (walk->floor->failures.count ||
         noise.views[LC_PORT].matrix.width != noise.views[LC_GOLDEN].matrix.width))
        status = lc_fail(error, LC_ERROR_INCOMPARABLE,
                         "%s: 'logits' is not shaped like the golden's", walk->floor_label);
    if (status == LC_OK)
        status =
            lc_measure_step(walk, &rows->errors, noise.shared_count ? &noise.errors : NULL, error);
    lc_free_logit_rows(&noise);
    return status;
}

void lc_free_logit_rows(lc_logit_rows *rows) {
    free(rows->errors.rows);
    free(rows->kinds);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(rows->rows[role]);
}
