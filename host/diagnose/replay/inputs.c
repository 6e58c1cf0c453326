/* Gives the model the inputs that the dumps hold, so it needs no tokenizer and no processor. */
#include "core/memory.h"
#include "golden/names.h"
#include "host/diagnose/replay/session.h"

#include <stdlib.h>

static const lc_name media[] = {
    LC_NAME_PIXELS,       LC_NAME_IMAGE_GRIDS, LC_NAME_IMAGE_POSITION_IDS,
    LC_NAME_VIDEO_PIXELS, LC_NAME_VIDEO_GRIDS, LC_NAME_SECONDS_PER_GRID};

/* Engines drop or merge the axes of a batch. */
static bool have_one_layout(const lc_tensor *golden, const lc_tensor *port) {
    return lc_shape_count(&golden->shape) == lc_shape_count(&port->shape) &&
           lc_row_width(golden) == lc_row_width(port);
}

bool lc_can_run_port_inputs(const lc_walk *walk) {
    const char *stage = walk->result->stage ? walk->result->stage : "";
    for (size_t i = 0; i < LC_COUNT_OF(media) && strcmp(stage, "pixels") == 0; i++) {
        const lc_tensor *golden = lc_record_named(walk->sides[LC_GOLDEN], media[i]),
                        *port = lc_record_named(walk->sides[LC_PORT], media[i]);
        if (golden && port && !have_one_layout(golden, port))
            return false;
    }
    return strcmp(stage, "tokens") != 0;
}

static lc_status send_input(const lc_session *self, int role, const char *name,
                            const lc_shape *shape, bool is_float, const void *values,
                            lc_error *error) {
    cJSON *message = lc_new_message("input");
    cJSON_AddStringToObject(message, "side", lc_role_name(role));
    cJSON_AddStringToObject(message, "name", name);
    cJSON_AddStringToObject(message, "dtype", is_float ? "float32" : "int64");
    lc_add_integers(message, "shape", shape->sizes, shape->rank);
    LC_TRY(lc_send_message(&self->channel, message, error));
    const size_t size =
        (size_t)lc_shape_count(shape) * (is_float ? sizeof(float) : sizeof(int64_t));
    LC_TRY(lc_send_bytes(&self->channel, values, size, error));
    return lc_receive_message(&self->channel, NULL, error);
}

/* In the shape and the kind of number that the golden's has. */
static lc_status send_tensor(const lc_session *self, int role, const char *name,
                             const lc_tensor *golden, const lc_tensor *tensor, lc_error *error) {
    if (!golden || !tensor || !have_one_layout(golden, tensor))
        return LC_OK;
    const lc_name reserved = lc_name_of(name);
    const bool is_float = lc_dtype_is_float(golden->source.dtype) &&
                          reserved != LC_NAME_IMAGE_GRIDS && reserved != LC_NAME_VIDEO_GRIDS;
    float *floats = NULL;
    int64_t *integers = NULL;
    lc_status status = is_float ? lc_tensor_read_floats(tensor, &floats, error)
                                : lc_tensor_read_integers(tensor, &integers, error);
    if (status == LC_OK)
        status = send_input(self, role, name, &golden->shape, is_float,
                            is_float ? (void *)floats : (void *)integers, error);
    free(floats);
    free(integers);
    return status;
}

static lc_status send_positions(const lc_session *self, int role, lc_error *error) {
    const lc_tensor *tensor = lc_record_named(self->walk->sides[role], LC_NAME_POSITION_IDS);
    if (!tensor)
        return LC_OK;
    const lc_shape shape = {2, {lc_row_count(tensor), self->length}};
    int64_t *stored = NULL, *ids = lc_allocate(lc_shape_count(&shape), sizeof *ids);
    lc_status status =
        ids ? lc_tensor_read_integers(tensor, &stored, error) : lc_out_of_memory(error);
    for (int64_t axis = 0; status == LC_OK && ids && axis < shape.sizes[0]; axis++)
        for (int64_t row = self->padding; row < self->length; row++)
            ids[axis * self->length + row] =
                stored[axis * lc_row_width(tensor) + self->positions[row]];
    if (status == LC_OK)
        status = send_input(self, role, "position_ids", &shape, false, ids, error);
    free(stored);
    free(ids);
    return status;
}

/* `names` are all that the model takes. Those that we give no meaning to are sent as they are. */
static lc_status send_side(const lc_session *self, int role, const cJSON *names, lc_error *error) {
    const lc_record *const *inputs = self->walk->sides;
    LC_TRY(send_positions(self, role, error));
    for (size_t i = 0; i < LC_COUNT_OF(media); i++)
        LC_TRY(send_tensor(self, role, lc_name_text(media[i]),
                           lc_record_named(inputs[LC_GOLDEN], media[i]),
                           lc_record_named(inputs[role], media[i]), error));
    const lc_sequence *golden = self->alignment->sides[LC_GOLDEN];
    const cJSON *name;
    cJSON_ArrayForEach(name, names) {
        const char *text = cJSON_GetStringValue(name);
        if (role != LC_GOLDEN || !text || golden->entry_count > 1 ||
            lc_kind_of(text) != LC_KIND_ACTIVATION)
            continue;
        const lc_tensor *tensor = lc_record_tensor(golden->record, text);
        LC_TRY(send_tensor(self, role, text, tensor, tensor, error));
    }
    return LC_OK;
}

lc_status lc_send_case(lc_session *self, lc_error *error) {
    cJSON *message = lc_new_message("case"), *steps = cJSON_AddArrayToObject(message, "steps");
    for (int i = 0; i < self->site_count && steps; i++) {
        const lc_name reserved = lc_name_of(self->sites[i].name);
        cJSON_AddItemToArray(steps, cJSON_CreateString(reserved == LC_NAME_COUNT
                                                           ? self->sites[i].name
                                                           : lc_name_text(reserved)));
    }
    const char *attention = lc_record_metadata(self->walk->sides[LC_GOLDEN], "attn_implementation");
    cJSON_AddStringToObject(message, "attention", attention ? attention : "");
    if (lc_activation_type(self))
        cJSON_AddStringToObject(message, "activation_type", lc_activation_type(self));
    /* The head needs some row to work on. */
    lc_add_integers(message, "logit_rows", self->logit_rows,
                    self->logits ? lc_max(self->logits->layout.count, 1) : 1);
    cJSON_AddNumberToObject(message, "padding", (double)self->padding);
    cJSON_AddNumberToObject(message, "prefill", (double)self->prefill);
    LC_TRY(lc_send_message(&self->channel, message, error));
    cJSON *reply = NULL;
    lc_status status = lc_receive_message(&self->channel, &reply, error);
    const lc_shape shape = {1, {self->length}};
    if (status == LC_OK)
        status = send_input(self, LC_GOLDEN, "tokens", &shape, false, self->tokens, error);
    const bool has_port = self->alignment->sides[LC_PORT] != self->alignment->sides[LC_GOLDEN];
    for (int role = 0; role <= has_port && status == LC_OK; role++)
        status = send_side(self, role, cJSON_GetObjectItemCaseSensitive(reply, "inputs"), error);
    cJSON_Delete(reply);
    return status;
}
