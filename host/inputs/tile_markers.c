#include "host/inputs/tile_markers.h"

#include "golden/json/tokenizer.h"

typedef struct writer {
    const lc_preset *preset;
    lc_tokenizer *tokenizer; /* NULL without a model folder that has one */
    int64_t **tokens;
    size_t *count;
} writer;

static lc_status append(const writer *self, int64_t token, lc_error *error) {
    int64_t *tokens = lc_grow(*self->tokens, *self->count, sizeof *tokens);
    if (!tokens)
        return lc_out_of_memory(error);
    tokens[(*self->count)++] = token;
    *self->tokens = tokens;
    return LC_OK;
}

static lc_status append_text(const writer *self, const char *text, lc_error *error) {
    const lc_preset *preset = self->preset;
    const int64_t id = !*text              ? preset->vision_ids[LC_VISION_IMAGE]
                       : self->tokenizer   ? lc_token_id(self->tokenizer, text)
                       : preset->marker_id ? preset->marker_id(text)
                                           : LC_NO_TOKEN;
    if (id >= 0)
        return append(self, id, error);
    return lc_fail(error, LC_ERROR_ARGUMENT,
                   "%s marks its tiles with text, and %s is %s: give the expanded tokens",
                   preset->name, *text == '\n' ? "a newline" : text,
                   self->tokenizer ? "not one token of its tokenizer"
                                   : "not known without the model's folder and its tokenizer.json");
}

static lc_status append_image(const writer *self, const lc_tiling *tiling, lc_error *error) {
    lc_messages texts = {0};
    self->preset->family->mark_tiles(tiling, &texts);
    lc_status status = texts.failed ? lc_out_of_memory(error) : LC_OK;
    for (size_t i = 0; i < texts.count && status == LC_OK; i++)
        status = append_text(self, texts.items[i], error);
    lc_messages_free(&texts);
    return status;
}

lc_status lc_mark_tiles(const lc_pixel_plan *plan, int64_t **marked, size_t *count,
                        lc_error *error) {
    const lc_preprocess_options *options = &plan->options;
    writer self = {&plan->model.preset, NULL, marked, NULL};
    self.count = count;
    const int64_t placeholder = self.preset->vision_ids[LC_VISION_IMAGE];
    size_t found = 0;
    for (size_t i = 0; i < options->token_count; i++)
        found += options->tokens[i] == placeholder;
    const bool are_bare = found == plan->visual_count && plan->model.pixels.soft_tokens > 1;
    /* A preset's markers are those of one tokenizer, which a folder of that type need not share. */
    lc_preset of_folder = *self.preset;
    if (are_bare && !lc_find_preset(options->model)) {
        of_folder.marker_id = NULL;
        self.preset = &of_folder;
        if (lc_folder_has(options->model, "tokenizer.json"))
            LC_TRY(lc_tokenizer_open(options->model, &self.tokenizer, error));
    }
    lc_status status = LC_OK;
    const lc_tiling *tiling = plan->tilings;
    for (size_t i = 0; i < options->token_count && status == LC_OK; i++)
        status = are_bare && options->tokens[i] == placeholder
                     ? append_image(&self, tiling++, error)
                     : append(&self, options->tokens[i], error);
    lc_tokenizer_close(self.tokenizer);
    return status;
}
