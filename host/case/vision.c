#include "host/case/vision.h"

#include "golden/integer_list.h"
#include "preprocess/preset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static lc_status use_ids(lc_vision_ids *vision, const char *source, const int64_t *ids,
                         size_t count, lc_error *error) {
    vision->source = source;
    vision->ids = lc_allocate((int64_t)count, sizeof *ids);
    if (!vision->ids)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= 0)
            vision->ids[vision->count++] = ids[i];
    return LC_OK;
}

/* In another model's vocabulary these ids are words, so one of them alone proves nothing: a
 * start marker must be followed by a placeholder. */
static const lc_preset *recognise_qwen(const lc_case *result) {
    for (size_t i = 0; lc_preset_at(i); i++) {
        const lc_preset *preset = lc_preset_at(i);
        const int64_t *ids = preset->vision_ids;
        if (strncmp(preset->name, "qwen", 4) != 0)
            continue;
        for (const lc_row *row = result->rows; row < result->rows + result->row_count; row++)
            if (row->token == ids[LC_VISION_START] && (row->next_token == ids[LC_VISION_IMAGE] ||
                                                       row->next_token == ids[LC_VISION_VIDEO]))
                return preset;
    }
    return NULL;
}

static lc_status use_metadata(lc_vision_ids *vision, const char *list, lc_error *error) {
    int64_t *ids = NULL;
    size_t count = 0;
    lc_status status = lc_parse_integer_list(list, &ids, &count, error);
    if (status == LC_OK)
        status = use_ids(vision, "metadata", ids, count, error);
    else
        lc_prefix_error(error, "metadata 'vision_token_ids'");
    free(ids);
    return status;
}

/* JSON has no metadata of its own, so there the ids may be a list. */
static lc_status use_tensor(lc_vision_ids *vision, const lc_tensor *tensor, lc_error *error) {
    int64_t *ids = NULL;
    LC_TRY(lc_tensor_read_integers(tensor, &ids, error));
    const lc_status status =
        use_ids(vision, "metadata", ids, (size_t)lc_shape_count(&tensor->shape), error);
    free(ids);
    return status;
}

static lc_status choose_ids(const lc_compare_options *options, const int64_t *model_ids,
                            const lc_record *golden_record, lc_case *result, lc_error *error) {
    lc_vision_ids *vision = &result->vision;
    if (options->mask_id_count)
        return use_ids(vision, "mask-ids", options->mask_ids, options->mask_id_count, error);
    if (options->model)
        return use_ids(vision, "model", model_ids, LC_VISION_TOKEN_COUNT, error);
    const char *list = golden_record ? lc_record_metadata(golden_record, "vision_token_ids") : NULL;
    if (list && *list)
        return use_metadata(vision, list, error);
    const lc_tensor *tensor =
        golden_record ? lc_record_tensor(golden_record, "vision_token_ids") : NULL;
    if (tensor)
        return use_tensor(vision, tensor, error);
    const lc_preset *preset = recognise_qwen(result);
    if (preset)
        return use_ids(vision, "tokens", preset->vision_ids, LC_VISION_TOKEN_COUNT, error);
    return LC_OK;
}

static bool is_vision_id(const lc_vision_ids *vision, int64_t token) {
    for (size_t i = 0; i < vision->count; i++)
        if (vision->ids[i] == token)
            return true;
    return false;
}

lc_status lc_mark_vision_rows(const lc_compare_options *options, const int64_t *model_ids,
                              const lc_record *golden_record, lc_case *result,
                              lc_messages *warnings, lc_error *error) {
    LC_TRY(choose_ids(options, model_ids, golden_record, result, error));
    lc_segment text = LC_TEXT_BEFORE;
    bool has_tokens = false;
    for (lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        const bool is_vision = is_vision_id(&result->vision, row->token);
        row->segment = is_vision ? LC_IMAGE : text;
        row->masked = is_vision && !options->no_mask;
        if (is_vision)
            text = LC_TEXT_AFTER;
        has_tokens |= row->token >= 0;
    }
    if (options->no_mask) {
        result->vision.source = "none";
        result->vision.count = 0;
    }
    if (result->vision.count && !has_tokens)
        lc_add_message(warnings, "no row was masked because the inputs hold no tokens; "
                                 "give them with --tokens");
    return LC_OK;
}

void lc_limit_ports_mask(lc_case *result, lc_messages *warnings) {
    int64_t masked = 0, unmasked = 0;
    bool gated_row_follows = false;
    for (int64_t i = result->row_count - 1; i >= 0; i--) {
        lc_row *row = &result->rows[i];
        if (row->port_row < 0)
            continue;
        gated_row_follows |= !row->masked;
        unmasked += !gated_row_follows;
        row->masked &= gated_row_follows;
        masked += row->masked;
    }
    if (masked)
        lc_add_message(warnings, "the golden holds no tokens, so the port's own decided which rows "
                                 "are masked; --tokens would check them");
    if (unmasked)
        lc_add_message(warnings,
                       "only the port says that the last rows are vision rows, so they were gated "
                       "(%" PRId64 " of them); --tokens would mask them",
                       unmasked);
}
