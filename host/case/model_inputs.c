#include "host/case/model_inputs.h"

#include "host/case/dump_prompt.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct finder {
    const lc_alignment *alignment;
    lc_model_inputs *inputs;
    lc_messages *warnings;
} finder;

static void add_tensor(finder *self, int role, lc_name name, lc_tensor tensor) {
    lc_record *record = &self->inputs->records[role];
    tensor.name = lc_name_text(name);
    record->tensors[record->tensor_count++] = tensor;
}

/* Adds `count` items of the tensor's first axis, or of a flat list of `total`. */
static lc_status add_part(finder *self, int role, lc_name name, const lc_tensor *tensor,
                          int64_t total, int64_t first, int64_t count, lc_error *error) {
    if (count == total)
        add_tensor(self, role, name, *tensor);
    if (count == total || count == 0)
        return LC_OK;
    int64_t *rows = self->inputs->share_rows[role][name] = lc_allocate(count, sizeof *rows);
    if (!rows)
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < count; i++)
        rows[i] = first + i;
    const int64_t width = lc_shape_count(&tensor->shape) / total;
    lc_view *view = &self->inputs->shares[role][name];
    lc_open_view(view, NULL, &(lc_matrix){&tensor->source, .width = width, .stride = width}, rows,
                 count);
    lc_tensor part = {NULL, tensor->shape, view->tensor.source};
    part.shape.sizes[0] = count;
    add_tensor(self, role, name, part);
    return LC_OK;
}

/* Which of a batch's pictures are this entry's. A grid's placeholders go with its volume. */
static lc_status find_pictures(finder *self, int role, lc_name grids_name, lc_vision_token slot,
                               int64_t *total, int64_t range[2], lc_error *error) {
    const lc_grid *grids;
    size_t count;
    LC_TRY(lc_read_grids(self->alignment->sides[role]->record, lc_name_text(grids_name), &grids,
                         &count, error));
    const double limit = INT32_MAX;
    double volume = 0;
    for (size_t i = 0; i < count; i++)
        volume += (double)grids[i].t * (double)grids[i].h * (double)grids[i].w;
    int64_t first = 0, own = 0;
    *total = volume > 0 && volume < limit &&
                     lc_find_share(self->alignment, role, slot, (int64_t)volume, &first, &own)
                 ? (int64_t)count
                 : 0;
    range[0] = range[1] = 0;
    for (int64_t i = 0, start = 0; i < *total; start += grids[i].t * grids[i].h * grids[i].w, i++) {
        range[0] += start < first;
        range[1] += start >= first && start < first + own;
    }
    free((void *)grids);
    return LC_OK;
}

static lc_status add_share(finder *self, int role, lc_name name, lc_error *error) {
    const lc_sequence *sequence = self->alignment->sides[role];
    const lc_tensor *tensor = lc_record_named(sequence->record, name);
    if (!tensor)
        return LC_OK;
    const int64_t total = tensor->shape.rank ? tensor->shape.sizes[0] : 1;
    if (sequence->entry_count == 1 || !lc_shape_count(&tensor->shape))
        return add_part(self, role, name, tensor, total, 0, total, error);
    const bool is_video = lc_kind_of(tensor->name) == LC_KIND_VIDEO;
    const lc_vision_token slot = is_video ? LC_VISION_VIDEO : LC_VISION_IMAGE;
    int64_t pictures = 0, range[2];
    LC_TRY(find_pictures(self, role, is_video ? LC_NAME_VIDEO_GRIDS : LC_NAME_IMAGE_GRIDS, slot,
                         &pictures, range, error));
    /* Tiled families store [batch, tiles, channels, height, width]. */
    if (total == sequence->entry_count && (name == LC_NAME_ROPE_DELTA || tensor->shape.rank == 5))
        return add_part(self, role, name, tensor, total, sequence->entry, 1, error);
    if (name != LC_NAME_ROPE_DELTA &&
        (total == pictures || lc_find_share(self->alignment, role, slot, total, range, range + 1)))
        return add_part(self, role, name, tensor, total, range[0], range[1], error);
    if (sequence->entry_count == self->alignment->sides[!role]->entry_count)
        return add_part(self, role, name, tensor, total, 0, total, error);
    lc_add_message(self->warnings,
                   "the %s's %s was not compared: nothing tells which part is each prompt's",
                   lc_role_name(role), tensor->name);
    return LC_OK;
}

/* All of the record's, as [3, *count]. *ids stays NULL where they fit no row of tokens. */
static lc_status read_all_ids(const finder *self, int role, const lc_tensor *tensor, double **ids,
                              int64_t *count, lc_error *error) {
    const lc_sequence *sequence = self->alignment->sides[role];
    const int64_t entries = sequence->own_rows ? 1 : sequence->entry_count;
    const int64_t length = self->alignment->lengths[role];
    const int64_t lengths[] = {sequence->own_rows ? sequence->record_row_count : length,
                               length - self->alignment->first_rows[role], sequence->token_count};
    /* A batch may be stored flat too. */
    for (size_t i = 0; i < 2 * LC_COUNT_OF(lengths); i++) {
        *count = entries * lengths[i / 2];
        const int64_t batch = i % 2 ? 1 : entries;
        lc_error cause;
        const lc_status status =
            *count ? lc_read_position_ids(tensor, batch, *count / batch, ids, &cause)
                   : LC_ERROR_INCOMPARABLE;
        if (status != LC_ERROR_INCOMPARABLE)
            return status == LC_OK ? LC_OK : lc_fail(error, status, "%s", cause.message);
    }
    return LC_OK;
}

/* Hugging Face counts padding unless it is given ids. A rotary model computes the same either way,
 * and any other shows the difference in its first activation. */
static void discount_padding(finder *self) {
    const lc_alignment *alignment = self->alignment;
    const int64_t length = alignment->lengths[LC_GOLDEN];
    double *golden = self->inputs->position_ids[LC_GOLDEN],
           *port = self->inputs->position_ids[LC_PORT];
    int64_t shift = 0;
    for (int64_t i = 0; i < 3 * length; i++) {
        const int64_t position = alignment->places[i % length].port_position;
        if (position < 0 || isnan(port[i]))
            continue;
        shift = position - i % length;
        if (port[i] - golden[i] != (double)shift)
            return;
    }
    if (shift == 0)
        return;
    lc_add_message(self->warnings,
                   "the port's position_ids are the golden's %+" PRId64
                   ", as when a side counts its padding; only rotary models allow that",
                   shift);
    memcpy(port, golden, 3 * (size_t)length * sizeof *port);
}

/* As [3, the golden's length], with NaN where the side has no id. */
static lc_status line_up_ids(finder *self, int role, const lc_tensor *tensor, lc_error *error) {
    const lc_alignment *alignment = self->alignment;
    const int64_t length = alignment->lengths[LC_GOLDEN];
    double *all = NULL;
    int64_t count = 0;
    LC_TRY(read_all_ids(self, role, tensor, &all, &count, error));
    double *ids = self->inputs->position_ids[role] =
        all ? lc_allocate(3 * length, sizeof *ids) : NULL;
    for (int64_t i = 0; ids && i < 3 * length; i++) {
        const int64_t position =
            role == LC_GOLDEN ? i % length : alignment->places[i % length].port_position;
        const int64_t row = lc_row_of_position(alignment, role, count, position);
        ids[i] = row < 0 ? NAN : all[i / length * count + row];
    }
    const bool is_out_of_memory = all && !ids;
    free(all);
    return is_out_of_memory ? lc_out_of_memory(error) : LC_OK;
}

static lc_status add_position_ids(finder *self, lc_error *error) {
    const lc_alignment *alignment = self->alignment;
    const int64_t length = alignment->lengths[LC_GOLDEN];
    double **ids = self->inputs->position_ids;
    const lc_tensor *stored[LC_ROLE_COUNT];
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        stored[role] = lc_record_named(alignment->sides[role]->record, LC_NAME_POSITION_IDS);
        if (stored[role] && length)
            LC_TRY(line_up_ids(self, role, stored[role], error));
    }
    if (ids[LC_GOLDEN] && ids[LC_PORT])
        discount_padding(self);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        /* Where one side has no id, the other's stands for both. */
        bool is_whole = true;
        for (int64_t i = 0; ids[role] && i < 3 * length; i++) {
            ids[role][i] = isnan(ids[role][i]) && ids[!role] ? ids[!role][i] : ids[role][i];
            is_whole &= !isnan(ids[role][i]) || ids[!role] ||
                        alignment->places[i % length].kind == LC_PADDING_ROW;
            ids[role][i] = isnan(ids[role][i]) ? 0 : ids[role][i];
        }
        const lc_tensor lined_up = {
            NULL, {2, {3, length}}, lc_memory_source(ids[role], LC_DTYPE_F64)};
        /* Ids that fit no tokens go on as they are, to be blamed for that. */
        if (stored[role] && is_whole)
            add_tensor(self, role, LC_NAME_POSITION_IDS, ids[role] ? lined_up : *stored[role]);
    }
    return LC_OK;
}

/* The tokens are the golden's, else the port's. Only the golden's mask can excuse a row. */
static lc_status describe_prompts(finder *self, lc_error *error) {
    const lc_alignment *alignment = self->alignment;
    const int64_t length = alignment->lengths[LC_GOLDEN];
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        LC_TRY(lc_dump_name_failure(
            alignment->sides[role]->dump,
            lc_read_prompt_grids(&self->inputs->records[role], &self->inputs->prompts[role], error),
            error));
    lc_prompt *prompt = &self->inputs->prompts[LC_GOLDEN];
    int64_t *tokens = lc_allocate(length, sizeof *tokens),
            *mask = lc_allocate(length, sizeof *mask);
    prompt->tokens = tokens;
    prompt->attention_mask = mask;
    if (!tokens || !mask)
        return lc_out_of_memory(error);
    prompt->batch = 1;
    prompt->length = length;
    for (int64_t i = 0; i < length; i++) {
        tokens[i] = alignment->places[i].token;
        mask[i] = alignment->places[i].kind != LC_PADDING_ROW;
    }
    if (!alignment->sides[LC_GOLDEN]->tokens && !alignment->sides[LC_PORT]->tokens) {
        free(tokens);
        prompt->tokens = NULL;
    }
    return LC_OK;
}

lc_status lc_find_model_inputs(const lc_alignment *alignment, lc_model_inputs *inputs,
                               lc_messages *warnings, lc_error *error) {
    finder self = {alignment, inputs, warnings};
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_record *record = self.alignment->sides[role]->record;
        inputs->records[role] =
            (lc_record){inputs->tensors[role], 0, record->metadata, record->metadata_count};
        inputs->prompts[role] = lc_text_prompt(NULL, 0);
        const lc_sequence *sequence = alignment->sides[role];
        if (sequence->tokens)
            add_tensor(&self, role, LC_NAME_TOKENS,
                       (lc_tensor){NULL,
                                   {1, {sequence->token_count}},
                                   lc_memory_source(sequence->tokens, LC_DTYPE_I64)});
        for (lc_name name = 0; name < LC_NAME_COUNT; name++) {
            const lc_name_kind kind = lc_kind_of(lc_name_text(name));
            if (kind == LC_KIND_IMAGE || kind == LC_KIND_VIDEO || name == LC_NAME_ROPE_DELTA)
                LC_TRY(lc_dump_name_failure(sequence->dump, add_share(&self, role, name, error),
                                            error));
        }
    }
    LC_TRY(add_position_ids(&self, error));
    return describe_prompts(&self, error);
}

void lc_free_model_inputs(lc_model_inputs *inputs) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_free_prompt(&inputs->prompts[role]);
        free(inputs->position_ids[role]);
        for (lc_name name = 0; name < LC_NAME_COUNT; name++)
            free(inputs->share_rows[role][name]);
    }
}
