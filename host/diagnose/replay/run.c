#include "host/diagnose/replay/run.h"

#include "core/memory.h"
#include "host/case/experts.h"
#include "host/diagnose/row_errors.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct buffers {
    float *own, *dumped;
    lc_output output;
} buffers;

static cJSON *make_request(const lc_session *self, const lc_run *run) {
    cJSON *request = lc_new_message("run"), *steps = cJSON_AddArrayToObject(request, "steps"),
          *mistakes = cJSON_AddArrayToObject(request, "mistakes");
    for (int i = 0; i < self->site_count && steps; i++)
        if (self->sites[i].is_hooked && (!run->is_free || &self->sites[i] == self->logits))
            cJSON_AddItemToArray(steps, cJSON_CreateNumber(i));
    for (int i = 0; i < run->change_count && mistakes; i++) {
        const lc_change *change = &run->changes[i];
        cJSON *mistake = cJSON_CreateObject();
        cJSON_AddStringToObject(mistake, "key", change->key);
        cJSON_AddNumberToObject(mistake, "value", change->value);
        lc_add_integers(mistake, "steps", change->sites, change->site_count);
        cJSON_AddItemToArray(mistakes, mistake);
    }
    cJSON_AddStringToObject(request, "side", lc_role_name(run->role));
    cJSON_AddStringToObject(request, "dtype",
                            lc_dtype_name(run->is_noisy ? lc_noise_dtype(self) : LC_DTYPE_F32));
    cJSON_AddNumberToObject(request, "until", run->until ? lc_site_index(self, run->until) : -1);
    cJSON_AddNumberToObject(request, "skip", self->skip);
    cJSON_AddBoolToObject(request, "is_survey", run->is_survey);
    cJSON_AddNumberToObject(request, "remaining", run->remaining);
    return request;
}

static lc_status read_dump(const lc_site *site, int role, float **values, lc_error *error) {
    const int64_t count = site->layout.count, width = site->layout.width;
    if (!(*values = lc_allocate_unfilled(count * width, sizeof **values)))
        return lc_out_of_memory(error);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && site->view_rows[end] == site->view_rows[end - 1] + 1)
            end++;
        LC_TRY(lc_source_read_floats(&site->views[role].tensor.source,
                                     site->view_rows[first] * width, (end - first) * width,
                                     *values + first * width, error));
    }
    return LC_OK;
}

static uint32_t merge_bits(const float *values, int64_t count) {
    uint32_t merged = 0, bits;
    for (int64_t i = 0; i < count; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        merged |= bits;
    }
    return merged;
}

static lc_status send_rows(const lc_session *self, const lc_site *site, const float *values,
                           lc_error *error) {
    if (!values)
        return lc_send_message(&self->channel, lc_new_message("keep"), error);
    const int64_t shape[] = {site->layout.count, site->layout.width};
    cJSON *message = lc_new_message("rows");
    lc_add_integers(message, "shape", shape, 2);
    LC_TRY(lc_send_message(&self->channel, message, error));
    LC_TRY(
        lc_send_bytes(&self->channel, site->model_rows, (size_t)shape[0] * sizeof(int64_t), error));
    return lc_send_bytes(&self->channel, values, (size_t)(shape[0] * shape[1]) * sizeof *values,
                         error);
}

static void note_module(const lc_session *self, lc_site *site, const cJSON *message) {
    site->is_vision = strcmp(lc_text_field(message, "tower"), "vision") == 0;
    snprintf(site->part, sizeof site->part, "%s", lc_text_field(message, "part"));
    site->layout.may_hold_experts = lc_has_experts(self->walk->sides[LC_GOLDEN]) &&
                                    !site->is_vision && strcmp(site->part, "attention") != 0;
}

static lc_status take_output(lc_session *self, const lc_run *run, const cJSON *message,
                             buffers *held, lc_error *error) {
    lc_site *site = held->output.site;
    const cJSON *shape = cJSON_GetObjectItemCaseSensitive(message, "shape");
    int64_t rows, width, count;
    if (!lc_json_count(cJSON_GetArrayItem(shape, 0), &rows) ||
        !lc_json_count(cJSON_GetArrayItem(shape, 1), &width) ||
        __builtin_mul_overflow(rows, width, &count))
        return lc_fail(error, LC_ERROR_FORMAT, "%s: an output has no shape", self->channel.model);
    if (!(held->own = lc_allocate_unfilled(count, sizeof *held->own)))
        return lc_out_of_memory(error);
    LC_TRY(lc_receive_bytes(&self->channel, held->own, (size_t)count * sizeof *held->own, error));
    const bool is_logits = site == self->logits;
    site->is_hooked &= !site->calls++ && rows == site->model_row_count &&
                       (is_logits ? width >= site->layout.width : width == site->layout.width);
    if (!site->is_hooked)
        return send_rows(self, site, NULL, error);
    note_module(self, site, message);
    const int role = site->has_golden ? run->role : LC_PORT;
    LC_TRY(read_dump(site, role, &held->dumped, error));
    /* The port's rows go in whatever they show, so the model can go on while they are measured. */
    const bool is_used = role == run->role && !is_logits && !run->until;
    if (run->role == LC_PORT)
        LC_TRY(send_rows(self, site, is_used ? held->dumped : NULL, error));
    lc_row_layout layout = site->layout;
    if (!site->bits[role])
        site->bits[role] = merge_bits(held->dumped, layout.count * layout.width);
    layout.kind = is_logits && role == LC_GOLDEN ? LC_LOGIT_VALUES : layout.kind;
    lc_output *output = &held->output;
    output->margins = cJSON_GetObjectItemCaseSensitive(message, "margins");
    output->difference = lc_allocate_unfilled(layout.count * layout.width, sizeof(float));
    if (!output->difference ||
        !lc_subtract_dump(&layout, held->own, width, site->model_rows, held->dumped,
                          output->difference) ||
        !lc_measure_levels(&layout, output->difference, &output->levels) ||
        !run->visit(self, output, run->state))
        return lc_out_of_memory(error);
    const bool is_needed = is_used && site->is_hooked && output->levels.worst > LC_FLOAT32_NOISE;
    return run->role == LC_PORT ? LC_OK
                                : send_rows(self, site, is_needed ? held->dumped : NULL, error);
}

static lc_status answer(lc_session *self, const lc_run *run, const cJSON *message, buffers *held,
                        lc_error *error) {
    int64_t index;
    if (!lc_json_count(cJSON_GetObjectItemCaseSensitive(message, "step"), &index) ||
        index >= self->site_count)
        return lc_fail(error, LC_ERROR_FORMAT, "%s: no such step", self->channel.model);
    const lc_site *site = held->output.site = &self->sites[index];
    if (strcmp(lc_text_field(message, "do"), "output") == 0)
        return take_output(self, run, message, held, error);
    LC_TRY(read_dump(site, run->role, &held->dumped, error));
    return send_rows(self, site, held->dumped, error);
}

lc_status lc_run_model(lc_session *self, const lc_run *run, lc_error *error) {
    for (int i = 0; i < self->site_count; i++)
        self->sites[i].calls = 0;
    self->report->trials += run->until != NULL;
    self->report->passes += run->until == NULL;
    lc_status status = lc_send_message(&self->channel, make_request(self, run), error);
    for (bool is_done = false; status == LC_OK && !is_done;) {
        cJSON *message = NULL;
        buffers held = {0};
        status = lc_receive_message(&self->channel, &message, error);
        is_done = strcmp(lc_text_field(message, "do"), "done") == 0;
        if (status == LC_OK && !is_done)
            status = answer(self, run, message, &held, error);
        free(held.own);
        free(held.dumped);
        free(held.output.difference);
        cJSON_Delete(message);
    }
    return status;
}
