#include "host/case/vision.h"

#include "golden/integer_list.h"
#include "golden/names.h"

#include <stdlib.h>

static bool is_repeated(const lc_sequence *prompt, int64_t id) {
    for (int64_t i = 1; i < prompt->token_count; i++)
        if (prompt->tokens[i] == id && prompt->tokens[i - 1] == id)
            return true;
    return false;
}

/* A list in no known order shows its placeholders by their runs in the prompt. */
static void fill_slots(lc_vision_ids *vision, const lc_sequence *prompt) {
    int markers = LC_VISION_START, placeholders = LC_VISION_IMAGE;
    for (size_t i = 0; i < vision->count; i++) {
        const bool is_placeholder = is_repeated(prompt, vision->ids[i]);
        if (is_placeholder && placeholders <= LC_VISION_VIDEO)
            vision->slots[placeholders++] = vision->ids[i];
        else if (!is_placeholder && markers <= LC_VISION_END)
            vision->slots[markers++] = vision->ids[i];
    }
}

static lc_status use_ids(lc_vision_ids *vision, const char *source, const int64_t *ids,
                         size_t count, const lc_sequence *prompt, lc_error *error) {
    vision->source = source;
    vision->ids = lc_allocate((int64_t)count, sizeof *ids);
    if (!vision->ids)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= 0)
            vision->ids[vision->count++] = ids[i];
    if (count == LC_VISION_TOKEN_COUNT && strcmp(source, "mask-ids") != 0)
        memcpy(vision->slots, ids, sizeof vision->slots);
    else
        fill_slots(vision, prompt);
    return LC_OK;
}

/* *ids stays NULL when the record has none. JSON has no metadata, so there they may be a list. */
static lc_status read_recorded(const lc_record *record, int64_t **ids, size_t *count,
                               lc_error *error) {
    const char *key = lc_name_text(LC_NAME_VISION_TOKEN_IDS);
    const char *list = lc_record_metadata(record, key);
    if (list && *list) {
        const lc_status status = lc_parse_integer_list(list, ids, count, error);
        if (status != LC_OK)
            lc_prefix_error(error, "metadata '%s'", key);
        return status;
    }
    const lc_tensor *tensor = lc_record_named(record, LC_NAME_VISION_TOKEN_IDS);
    *count = tensor ? (size_t)lc_shape_count(&tensor->shape) : 0;
    return tensor ? lc_tensor_read_integers(tensor, ids, error) : LC_OK;
}

lc_status lc_find_vision_ids(const lc_compare_options *options, const int64_t *model_ids,
                             const lc_sequence *golden, const lc_sequence *port,
                             lc_vision_ids *vision, lc_error *error) {
    const lc_sequence *prompt = golden->tokens ? golden : port;
    *vision =
        (lc_vision_ids){"none", .slots = {LC_NO_TOKEN, LC_NO_TOKEN, LC_NO_TOKEN, LC_NO_TOKEN}};
    if (options->mask_id_count)
        return use_ids(vision, "mask-ids", options->mask_ids, options->mask_id_count, prompt,
                       error);
    bool has_model_ids = false;
    for (int i = 0; options->model && i < LC_VISION_TOKEN_COUNT; i++)
        has_model_ids |= model_ids[i] != LC_NO_TOKEN;
    /* A folder that names none, such as a text model's, must not take the golden's mask away. */
    if (has_model_ids ||
        (options->model &&
         !lc_record_metadata(golden->record, lc_name_text(LC_NAME_VISION_TOKEN_IDS))))
        return use_ids(vision, "model", model_ids, LC_VISION_TOKEN_COUNT, prompt, error);
    int64_t *ids = NULL;
    size_t count = 0;
    LC_TRY(read_recorded(golden->record, &ids, &count, error));
    if (ids) {
        const lc_status status = use_ids(vision, "metadata", ids, count, prompt, error);
        free(ids);
        return status;
    }
    const lc_preset *preset = lc_preset_in_tokens(prompt->tokens, prompt->token_count);
    if (!preset)
        return LC_OK;
    return use_ids(vision, "tokens", preset->vision_ids, LC_VISION_TOKEN_COUNT, prompt, error);
}

lc_row_kind lc_kind_of_token(const lc_vision_ids *vision, int64_t token) {
    if (token >= 0 &&
        (token == vision->slots[LC_VISION_IMAGE] || token == vision->slots[LC_VISION_VIDEO]))
        return LC_IMAGE_ROW;
    for (size_t i = 0; i < vision->count; i++)
        if (vision->ids[i] == token)
            return LC_MARKER_ROW;
    return LC_TEXT_ROW;
}
