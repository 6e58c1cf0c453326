/* Which of the port's tensors can be replayed, and where their rows lie in the model's outputs. */
#include "core/memory.h"
#include "golden/names.h"
#include "host/compare/listed.h"
#include "host/diagnose/replay/session.h"

#include <stdlib.h>

/* Each trial computes and sends this many logits, unless that leaves too few rows. */
#define MOST_LOGITS (8 << 20)
#define FEWEST_LOGIT_ROWS 32

static int64_t count_left_padding(const lc_sequence *port) {
    int64_t count = 0;
    while (count < lc_min(port->mask_count, port->token_count) && !port->attention_mask[count])
        count++;
    return count;
}

static void find_groups(lc_session *self) {
    const lc_alignment *alignment = self->alignment;
    const int64_t port_prefill = alignment->sides[LC_PORT]->prefill_rows;
    if (port_prefill && port_prefill < alignment->lengths[LC_PORT])
        self->prefill = lc_max(self->rows_of_port[port_prefill], 0);
    bool is_past_image = false;
    for (int64_t row = self->padding; row < self->length; row++) {
        const lc_row_kind kind = alignment->places[self->positions[row]].kind;
        is_past_image |= kind == LC_IMAGE_ROW;
        if (kind == LC_DECODED_ROW && !self->prefill)
            self->prefill = row;
        self->groups[row] = self->prefill && row >= self->prefill ? LC_DECODED_ROWS
                            : kind == LC_IMAGE_ROW                ? LC_IMAGE_ROWS
                            : is_past_image                       ? LC_LATER_ROWS
                                                                  : LC_OPENING_ROWS;
    }
}

static lc_status find_rows(lc_session *self, lc_error *error) {
    const lc_alignment *alignment = self->alignment;
    const lc_sequence *port = alignment->sides[LC_PORT];
    self->length = self->padding = count_left_padding(port);
    const int64_t most = self->padding + alignment->lengths[LC_GOLDEN];
    self->tokens = lc_allocate(most, sizeof *self->tokens);
    self->positions = lc_allocate(most, sizeof *self->positions);
    self->logit_rows = lc_allocate(most, sizeof *self->logit_rows);
    self->groups = lc_allocate(most, sizeof *self->groups);
    self->rows_of_port = lc_allocate(alignment->lengths[LC_PORT], sizeof *self->rows_of_port);
    if (!self->tokens || !self->positions || !self->logit_rows || !self->groups ||
        !self->rows_of_port)
        return lc_out_of_memory(error);
    for (int64_t position = 0; position < alignment->lengths[LC_PORT]; position++)
        self->rows_of_port[position] = -1;
    for (int64_t row = 0; row < self->padding; row++) {
        self->tokens[row] = port->tokens[row];
        self->positions[row] = -1;
    }
    for (int64_t position = 0; position < alignment->lengths[LC_GOLDEN]; position++) {
        const lc_place *place = &alignment->places[position];
        if (place->kind == LC_PADDING_ROW)
            continue;
        if (place->token < 0)
            return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: a replay needs its tokens",
                           self->walk->result->labels[LC_GOLDEN]);
        if (place->port_position >= 0)
            self->rows_of_port[place->port_position] = self->length;
        self->tokens[self->length] = place->token;
        self->positions[self->length++] = position;
    }
    find_groups(self);
    return LC_OK;
}

static lc_site *add_site(lc_session *self, const char *name, int64_t most_rows, int64_t width) {
    lc_site *site = &self->sites[self->site_count++];
    *site = (lc_site){
        .name = name,
        .layout = {.width = width, .groups = lc_allocate(most_rows, sizeof *site->layout.groups)},
        .view_rows = lc_allocate(most_rows, sizeof *site->view_rows),
        .model_rows = lc_allocate(most_rows, sizeof *site->model_rows),
        .has_golden = true};
    return site->layout.groups && site->view_rows && site->model_rows ? site : NULL;
}

static void add_row(lc_site *site, int64_t view_row, int64_t model_row, lc_row_group group) {
    site->view_rows[site->layout.count] = view_row;
    site->model_rows[site->layout.count] = model_row;
    site->layout.groups[site->layout.count++] = group;
    site->is_hooked = true;
}

static bool was_dumped_differently(const lc_diagnosis *result, const lc_pair *pair) {
    for (size_t i = 0; i < result->pairing_count; i++)
        if (result->pairings[i].is_excused &&
            strcmp(result->pairings[i].names[LC_GOLDEN], pair->golden->name) == 0)
            return true;
    return pair->residual != 0;
}

static bool add_activation(lc_session *self, const lc_alignment *alignment, const lc_pair *pair) {
    const lc_row_plan *plan = pair->arrangement.plan;
    if (!pair->port || !plan || !plan->shared_count ||
        !lc_dtype_is_float(pair->golden->source.dtype) ||
        was_dumped_differently(self->walk->result, pair))
        return true;
    lc_site *site = add_site(self, pair->golden->name, plan->count, lc_row_width(pair->golden));
    if (!site)
        return false;
    site->has_golden = alignment == self->alignment;
    lc_view_golden(&site->views[LC_GOLDEN], site->name, pair->expected, &pair->arrangement);
    lc_view_port(&site->views[LC_PORT], pair->port, &pair->arrangement);
    const bool is_by_head = plan->order == LC_GOLDEN_BY_HEAD || plan->order == LC_BOTH_BY_HEAD;
    const int64_t heads = plan->heads;
    site->model_row_count = heads ? heads * self->length : plan->count;
    for (int64_t i = 0; i < plan->count; i++) {
        if (plan->rows[LC_PORT][i] < 0)
            continue;
        if (!heads) {
            add_row(site, i, i, LC_IMAGE_ROWS);
            continue;
        }
        const lc_place *place = &alignment->places[plan->first_position + i / heads];
        const int64_t row = self->rows_of_port[place->port_position], head = i % heads;
        if (row >= 0)
            add_row(site, i, is_by_head ? head * self->length + row : row * heads + head,
                    self->groups[row]);
    }
    return true;
}

static bool has_logits(const lc_session *self, const lc_sequence *sequence) {
    const lc_compare_options *options = self->walk->options->compare;
    return sequence->content == LC_LOGITS || sequence->content == LC_LISTED_TOKENS ||
           (sequence->content == LC_UNNAMED_ROWS && !options->lm_head && !options->port_lm_head);
}

/* Rows are thinned out evenly, but each group keeps some. */
static void choose_logit_rows(lc_session *self, const lc_alignment *alignment,
                              const lc_rows *const logits[LC_ROLE_COUNT]) {
    lc_site *site = self->logits;
    const int64_t most = lc_max(MOST_LOGITS / site->layout.width, FEWEST_LOGIT_ROWS);
    int64_t sizes[LC_GROUP_COUNT] = {0}, seen[LC_GROUP_COUNT] = {0}, groups = 0;
    for (int is_choosing = 0; is_choosing < 2; is_choosing++) {
        for (int64_t row = self->padding; row < self->length; row++) {
            const lc_place *place = &alignment->places[self->positions[row]];
            const lc_row_group group = self->groups[row];
            if (place->port_row < 0 || (site->layout.kind == LC_LOGPROB_VALUES &&
                                        !lc_listed_count(logits[LC_PORT], place->port_row)))
                continue;
            if (!is_choosing) {
                groups += !sizes[group]++;
                continue;
            }
            if (seen[group]++ % ((sizes[group] * groups + most - 1) / most))
                continue;
            const int64_t chosen = site->model_row_count++, rows[] = {place->row, place->port_row};
            for (int role = 0; role < LC_ROLE_COUNT; role++)
                site->stored_rows[role][chosen] =
                    rows[role] + logits[role]->first / logits[role]->stride;
            self->logit_rows[chosen] = row;
            add_row(site, chosen, chosen, group);
        }
    }
}

static lc_status add_logits(lc_session *self, lc_error *error) {
    const lc_alignment *alignment = self->alignment;
    const lc_sequence *golden = alignment->sides[LC_GOLDEN], *port = alignment->sides[LC_PORT];
    if (!has_logits(self, golden) || !has_logits(self, port) || golden->content == LC_LISTED_TOKENS)
        return LC_OK;
    const lc_rows *const logits[] = {&golden->logits, &port->logits};
    lc_site *site = self->logits = add_site(self, lc_name_text(LC_NAME_LOGITS), self->length,
                                            lc_min(golden->logits.columns, port->logits.columns));
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        if (!site || !(site->stored_rows[role] = lc_allocate(self->length, sizeof(int64_t))))
            return lc_out_of_memory(error);
    site->layout.kind = port->content == LC_LISTED_TOKENS ? LC_LOGPROB_VALUES : LC_LOGIT_VALUES;
    choose_logit_rows(self, alignment, logits);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_matrix matrix = {logits[role]->source, .width = site->layout.width,
                                  .stride = logits[role]->stride};
        lc_open_view(&site->views[role], site->name, &matrix, site->stored_rows[role],
                     site->layout.count);
    }
    return LC_OK;
}

static lc_status align(const lc_session *self, const lc_sequence *golden, const lc_sequence *port,
                       lc_alignment *alignment, lc_error *error) {
    return lc_align(golden, port, self->walk->options->compare, self->walk->alignment->vision.slots,
                    alignment, error);
}

/* The walk's own alignment serves, unless the port has to be read in another way, or not at all. */
static lc_status choose_alignment(lc_session *self, bool has_usable_inputs, lc_error *error) {
    self->alignment = self->walk->alignment;
    const lc_sequence *golden = self->alignment->sides[LC_GOLDEN],
                      *port = has_usable_inputs ? self->alignment->sides[LC_PORT] : golden;
    if (port->content == LC_LISTED_TOKENS && has_logits(self, golden) && port != golden) {
        self->widened = *port;
        port = &self->widened;
        LC_TRY(lc_widen_listed_sequence(&self->widened, golden->logits.columns, error));
    }
    if (port == self->alignment->sides[LC_PORT])
        return LC_OK;
    self->alignment = &self->twins[LC_GOLDEN];
    return align(self, golden, port, &self->twins[LC_GOLDEN], error);
}

lc_status lc_open_sites(lc_session *self, bool has_usable_inputs, lc_error *error) {
    LC_TRY(choose_alignment(self, has_usable_inputs, error));
    LC_TRY(find_rows(self, error));
    const lc_alignment *alignment = self->alignment;
    lc_pairing *pairing = &self->pairings[LC_GOLDEN];
    LC_TRY(lc_pair_activations(alignment, pairing, error));
    /* Without the golden's activations, the port's names must be those of the model's modules. */
    if (!pairing->sides[LC_GOLDEN].count && pairing->sides[LC_PORT].count) {
        const lc_sequence *port = alignment->sides[LC_PORT];
        alignment = &self->twins[LC_PORT];
        pairing = &self->pairings[LC_PORT];
        LC_TRY(align(self, port, port, &self->twins[LC_PORT], error));
        LC_TRY(lc_pair_activations(alignment, pairing, error));
    }
    const int64_t count = pairing->sides[LC_GOLDEN].count;
    self->sites = lc_allocate(count + 1, sizeof *self->sites);
    self->judged = lc_allocate(count + 1, sizeof(lc_site *));
    if (!self->sites || !self->judged)
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < count && pairing->pairs; i++)
        if (!add_activation(self, alignment, &pairing->pairs[i]))
            return lc_out_of_memory(error);
    return add_logits(self, error);
}

void lc_close_sites(lc_session *self) {
    for (int i = 0; i < self->site_count; i++) {
        lc_site *site = &self->sites[i];
        free(site->layout.groups);
        free(site->view_rows);
        free(site->model_rows);
        free(site->sketch);
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            free(site->stored_rows[role]);
    }
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_free_pairing(&self->pairings[role]);
        lc_free_alignment(&self->twins[role]);
    }
    free(self->widened.derived);
    free(self->sites);
    free((void *)self->judged);
    free(self->tokens);
    free(self->positions);
    free(self->groups);
    free(self->rows_of_port);
    free(self->logit_rows);
}
