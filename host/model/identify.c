#include "host/model/identify.h"

#include "preprocess/families/family.h"

#include <stdlib.h>
#include <string.h>

/* A model whose pixels we cannot make still has tokens, activations and logits, and we may know
 * its positions. No other model stands in for it. */
static void load_stated(const char *name, lc_model_use use, lc_model *model,
                        lc_messages *warnings) {
    lc_error cause;
    if (lc_load_model(name, use, model, &cause) == LC_OK)
        return;
    const bool has_positions = lc_load_model(name, LC_MODEL_FOR_POSITIONS, model, NULL) == LC_OK;
    if (!has_positions)
        *model = lc_unknown_model();
    model->lacks_pixel_rules = true;
    if (warnings)
        lc_add_message(warnings, "%s, so nothing is assumed about its pixels%s", cause.message,
                       has_positions ? "" : " or positions");
}

typedef struct contents {
    const lc_record *record;
    const lc_tensor *pixels; /* may be NULL */
    int64_t *tokens, token_count;
} contents;

/* 0 where the record does not show the preset. Pixels and ids together outrank either alone, since
 * presets that share the one may differ in the other. */
static int strength_of_evidence(const contents *dump, const lc_preset *preset,
                                const lc_pixel_rules *rules) {
    const lc_evidence evidence =
        dump->pixels ? preset->family->find_evidence(rules, dump->record, dump->pixels)
                     : LC_POSSIBLE;
    if (evidence == LC_RULED_OUT)
        return 0;
    return (evidence == LC_SHOWN) + lc_tokens_show_preset(preset, dump->tokens, dump->token_count);
}

/* Drops from the model whatever `other`, which is shown as well, does differently. */
static void keep_what_agrees(lc_model *model, const lc_preset *other) {
    lc_preset *own = &model->preset;
    if (own->family != other->family || own->image->merge != other->image->merge) {
        *model = lc_unknown_model();
        return;
    }
    own->name = own->family->name;
    if (memcmp(own->vision_ids, other->vision_ids, sizeof own->vision_ids) != 0)
        for (int token = 0; token < LC_VISION_TOKEN_COUNT; token++)
            own->vision_ids[token] = LC_NO_TOKEN;
    if (own->positions != other->positions || own->tokens_per_second != other->tokens_per_second) {
        const bool has_plain =
            own->positions == LC_POSITIONS_PLAIN || other->positions == LC_POSITIONS_PLAIN;
        own->positions = has_plain || own->positions == LC_POSITIONS_UNKNOWN
                             ? LC_POSITIONS_UNKNOWN
                             : LC_POSITIONS_IMAGES_ONLY;
    }
    model->lacks_pixel_rules |= own->image != other->image || own->video != other->video;
}

static void find_shown(const contents *dump, bool is_video, lc_model *model) {
    *model = lc_unknown_model();
    int strongest = 0;
    const lc_preset *preset;
    for (size_t i = 0; (preset = lc_preset_at(i)); i++) {
        const lc_pixel_rules *rules = is_video ? preset->video : preset->image;
        const int strength =
            rules && !preset->is_variant ? strength_of_evidence(dump, preset, rules) : 0;
        if (strength > strongest) {
            *model = (lc_model){.preset = *preset, .pixels = *rules};
            strongest = strength;
        } else if (strength && strength == strongest) {
            keep_what_agrees(model, preset);
        }
    }
}

static const lc_tensor *find_pixels(const lc_record *record, lc_name name) {
    const lc_tensor *pixels = lc_record_named(record, name);
    return pixels && lc_shape_count(&pixels->shape) ? pixels : NULL;
}

lc_status lc_identify_model(const char *given, const lc_record *record, lc_model_use use,
                            lc_model *model, lc_messages *warnings, lc_error *error) {
    const char *named = lc_record_metadata(record, "preset");
    if (given || (named && lc_find_preset(named))) {
        load_stated(given ? given : named, use, model, warnings);
        return LC_OK;
    }
    const bool is_video = use == LC_MODEL_FOR_VIDEO;
    const lc_tensor *images = find_pixels(record, LC_NAME_PIXELS),
                    *videos = find_pixels(record, LC_NAME_VIDEO_PIXELS);
    contents dump = {.record = record, .pixels = videos && (is_video || !images) ? videos : images};
    /* Tokens that are not whole numbers show nothing. Whoever needs them refuses them. */
    const lc_tensor *tokens = lc_record_named(record, LC_NAME_TOKENS);
    const lc_status status = tokens ? lc_tensor_read_integers(tokens, &dump.tokens, NULL) : LC_OK;
    if (status == LC_ERROR_MEMORY)
        return lc_out_of_memory(error);
    if (tokens && status == LC_OK)
        dump.token_count = lc_shape_count(&tokens->shape);
    find_shown(&dump, is_video, model);
    free(dump.tokens);
    return LC_OK;
}

lc_status lc_identify_pixel_model(const char *given, const lc_record *golden, const lc_record *port,
                                  bool is_video, lc_model *model, lc_error *error) {
    const lc_model_use use = is_video ? LC_MODEL_FOR_VIDEO : LC_MODEL_FOR_IMAGES;
    LC_TRY(lc_identify_model(given, golden ? golden : port, use, model, NULL, error));
    if (!model->lacks_pixel_rules || !golden || !port)
        return LC_OK;
    lc_model ports;
    LC_TRY(lc_identify_model(given, port, use, &ports, NULL, error));
    if (!ports.lacks_pixel_rules)
        *model = ports;
    return LC_OK;
}
