#include "host/model/model.h"

#include "core/text.h"
#include "host/model/processor.h"

#include <string.h>

/* Qwen's spelling, then Gemma's two. */
static const char *const id_keys[LC_VISION_TOKEN_COUNT][3] = {
    [LC_VISION_START] = {"vision_start_token_id", "boi_token_id", "boi_token_index"},
    [LC_VISION_END] = {"vision_end_token_id", "eoi_token_id", "eoi_token_index"},
    [LC_VISION_IMAGE] = {"image_token_id", "image_token_index"},
    [LC_VISION_VIDEO] = {"video_token_id", "video_token_index"},
};

/* Models that join several, such as Qwen's Omni, keep the ids in the config of one part. That is
 * the section itself if it has a placeholder's id, else the first inside it that has. */
static const cJSON *find_section_with_ids(const cJSON *section) {
    for (int token = LC_VISION_IMAGE; token <= LC_VISION_VIDEO; token++) {
        int64_t id;
        for (int spelling = 0; spelling < 3 && id_keys[token][spelling]; spelling++)
            if (lc_json_count(cJSON_GetObjectItemCaseSensitive(section, id_keys[token][spelling]),
                              &id))
                return section;
    }
    const cJSON *found = NULL;
    for (const cJSON *part = section->child; part && !found; part = part->next)
        found = cJSON_IsObject(part) ? find_section_with_ids(part) : NULL;
    return found;
}

static void read_section_ids(lc_settings *config, const cJSON *section, int64_t *ids) {
    config->section = section;
    for (int token = 0; token < LC_VISION_TOKEN_COUNT; token++)
        for (int spelling = 2; spelling >= 0; spelling--)
            if (id_keys[token][spelling])
                lc_setting_integer(config, id_keys[token][spelling], 0, INT32_MAX, &ids[token]);
}

/* The top level is read last, so that its ids win. */
static void read_vision_ids(lc_settings *config, int64_t *ids) {
    read_section_ids(config, find_section_with_ids(config->document), ids);
    read_section_ids(config, config->document, ids);
}

static lc_status check_is_folder(const char *model, lc_error *error) {
    if (lc_is_folder(model))
        return LC_OK;
    lc_text names = {0};
    for (size_t i = 0; lc_preset_at(i); i++)
        lc_text_printf(&names, "%s%s", i ? ", " : "", lc_preset_at(i)->name);
    lc_set_error(error, LC_ERROR_ARGUMENT, "model '%s' is neither a folder nor a preset (%s)",
                 model, names.data ? names.data : "");
    lc_text_free(&names);
    return LC_ERROR_ARGUMENT;
}

lc_status lc_load_vision_ids(const char *model, int64_t *ids, lc_error *error) {
    const lc_preset *preset = lc_find_preset(model);
    for (int token = 0; token < LC_VISION_TOKEN_COUNT; token++)
        ids[token] = preset ? preset->vision_ids[token] : LC_NO_TOKEN;
    if (preset)
        return LC_OK;
    LC_TRY(check_is_folder(model, error));
    lc_settings config;
    LC_TRY(lc_open_settings(model, "config.json", &config, error));
    read_vision_ids(&config, ids);
    return lc_close_settings(&config, error);
}

/* "qwen3_vl_moe" is a qwen3_vl, but "gemma3n" is no gemma3. */
static const lc_preset *preset_of_type(const char *type) {
    const lc_preset *preset;
    for (size_t i = 0; (preset = lc_preset_at(i)); i++) {
        const size_t length = strlen(preset->model_type);
        if (strncmp(type, preset->model_type, length) == 0 &&
            (!type[length] || strcmp(type + length, "_moe") == 0))
            break;
    }
    return preset;
}

static lc_status start_from_preset(const lc_preset *preset, lc_model_use use, lc_model *model,
                                   lc_error *error) {
    if (use == LC_MODEL_FOR_VIDEO && !preset->video)
        return lc_fail(error, LC_ERROR_ARGUMENT, "video is not supported for %s", preset->name);
    *model = (lc_model){.preset = *preset,
                        .pixels = use == LC_MODEL_FOR_VIDEO ? *preset->video : *preset->image};
    return LC_OK;
}

static lc_status apply_config(lc_settings *config, lc_model_use use, lc_model *model,
                              int64_t *merge, lc_error *error) {
    const char *type = lc_setting_text(config, "model_type");
    const lc_preset *preset = type ? preset_of_type(type) : NULL;
    if (!preset)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s: the preprocessing of model_type '%s' is not supported", config->path,
                       type ? type : "");
    LC_TRY(start_from_preset(preset, use, model, error));
    read_vision_ids(config, model->preset.vision_ids);
    const cJSON *part = find_section_with_ids(config->document);
    config->section = lc_setting(config, "vision_config") || !part ? config->document : part;
    if (preset->family->read_config)
        preset->family->read_config(config, &model->pixels);
    model->preset.tokens_per_second = 4; /* the config class's default */
    lc_setting_number(config, "vision_config.tokens_per_second", 0, 1e3,
                      &model->preset.tokens_per_second);
    lc_setting_integer(config, "vision_config.spatial_merge_size", 1, LC_MAX_PATCH_FACTOR, merge);
    return LC_OK;
}

static lc_status load_folder(const char *folder, lc_model_use use, lc_model *model,
                             lc_error *error) {
    lc_settings config;
    LC_TRY(lc_open_settings(folder, "config.json", &config, error));
    int64_t merge = 0;
    const lc_status status = apply_config(&config, use, model, &merge, error);
    LC_TRY(lc_close_settings(&config, error));
    LC_TRY(status);
    if (merge)
        model->pixels.merge = merge;
    if (use == LC_MODEL_FOR_POSITIONS)
        return LC_OK;
    LC_TRY(lc_apply_processor_config(folder, use == LC_MODEL_FOR_VIDEO, model, error));
    if (merge && merge != model->pixels.merge)
        return lc_fail(
            error, LC_ERROR_FORMAT,
            "%s: the processor's merge_size is %d, but the model's spatial_merge_size is %d",
            folder, (int)model->pixels.merge, (int)merge);
    return LC_OK;
}

lc_status lc_load_model(const char *name, lc_model_use use, lc_model *model, lc_error *error) {
    name = name ? name : LC_DEFAULT_PRESET;
    const lc_preset *preset = lc_find_preset(name);
    if (preset)
        return start_from_preset(preset, use, model, error);
    LC_TRY(check_is_folder(name, error));
    return load_folder(name, use, model, error);
}
