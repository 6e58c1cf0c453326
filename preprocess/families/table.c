/* The one list of families, and searches through their presets. */
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <ctype.h>
#include <string.h>

extern const lc_family lc_qwen_family, lc_gemma3_family, lc_gemma4_family, lc_idefics3_family,
    lc_internvl_family, lc_clip_family, lc_siglip_family;

static const lc_family *const families[] = {
    &lc_qwen_family,     &lc_gemma3_family, &lc_gemma4_family, &lc_idefics3_family,
    &lc_internvl_family, &lc_clip_family,   &lc_siglip_family, &lc_unknown_family};

const lc_preset *lc_preset_at(size_t index) {
    for (size_t i = 0; i < LC_COUNT_OF(families); index -= families[i++]->preset_count)
        if (index < families[i]->preset_count)
            return &families[i]->presets[index];
    return NULL;
}

static bool names_match(const char *given, const char *known) {
    for (;; given++, known++) {
        given += strspn(given, "-_.");
        known += strspn(known, "-_.");
        if (tolower((unsigned char)*given) != *known)
            return false;
        if (!*known)
            return true;
    }
}

const lc_preset *lc_find_preset(const char *name) {
    size_t i = 0;
    while (lc_preset_at(i) && !names_match(name, lc_preset_at(i)->name))
        i++;
    return lc_preset_at(i);
}

static bool is_placeholder(const lc_preset *preset, int64_t token) {
    const int64_t *ids = preset->vision_ids;
    return token >= 0 && !preset->family->has_common_ids &&
           (token == ids[LC_VISION_IMAGE] || token == ids[LC_VISION_VIDEO]);
}

bool lc_may_be_placeholder(int64_t token) {
    for (size_t i = 0; lc_preset_at(i); i++)
        if (is_placeholder(lc_preset_at(i), token))
            return true;
    return false;
}

bool lc_tokens_show_preset(const lc_preset *preset, const int64_t *tokens, int64_t count) {
    for (int64_t at = 1; at < count; at++)
        if (tokens[at - 1] == preset->vision_ids[LC_VISION_START] &&
            is_placeholder(preset, tokens[at]))
            return true;
    return false;
}

const lc_preset *lc_preset_in_tokens(const int64_t *tokens, int64_t count) {
    const lc_preset *preset;
    for (size_t i = 0; (preset = lc_preset_at(i)); i++)
        if (preset->family->masks_by_tokens && lc_tokens_show_preset(preset, tokens, count))
            break;
    return preset;
}
