#include "golden/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *text, *alias;
    lc_name_kind kind;
} names[LC_NAME_COUNT] = {
    [LC_NAME_LOGITS] = {"logits", NULL, LC_KIND_OUTPUT},
    [LC_NAME_HIDDEN_STATES] = {"hidden_states", NULL, LC_KIND_OUTPUT},
    [LC_NAME_TOP_LOGPROBS] = {"top_logprobs", NULL, LC_KIND_OUTPUT},
    [LC_NAME_TOP_IDS] = {"top_ids", NULL, LC_KIND_OUTPUT},
    [LC_NAME_TOKENS] = {"tokens", "input_ids", LC_KIND_PROMPT},
    [LC_NAME_ATTENTION_MASK] = {"attention_mask", NULL, LC_KIND_PROMPT},
    [LC_NAME_VISION_TOKEN_IDS] = {"vision_token_ids", NULL, LC_KIND_PROMPT},
    [LC_NAME_POSITION_IDS] = {"position_ids", NULL, LC_KIND_POSITION},
    [LC_NAME_ROPE_DELTA] = {"rope_delta", "rope_deltas", LC_KIND_POSITION},
    [LC_NAME_PIXELS] = {"pixel_values", NULL, LC_KIND_IMAGE},
    [LC_NAME_IMAGE_GRIDS] = {"image_grid_thw", NULL, LC_KIND_IMAGE},
    [LC_NAME_IMAGE_POSITION_IDS] = {"image_position_ids", NULL, LC_KIND_IMAGE},
    [LC_NAME_VIDEO_PIXELS] = {"pixel_values_videos", NULL, LC_KIND_VIDEO},
    [LC_NAME_VIDEO_GRIDS] = {"video_grid_thw", NULL, LC_KIND_VIDEO},
    [LC_NAME_SECONDS_PER_GRID] = {"second_per_grid_ts", NULL, LC_KIND_VIDEO},
};

const char *lc_name_text(lc_name name) {
    return names[name].text;
}

const char *lc_name_alias(lc_name name) {
    return names[name].alias;
}

lc_name lc_name_of(const char *text) {
    lc_name name = 0;
    while (name < LC_NAME_COUNT && strcmp(text, names[name].text) != 0 &&
           !(names[name].alias && strcmp(text, names[name].alias) == 0))
        name++;
    return name;
}

lc_name_kind lc_kind_of(const char *text) {
    const lc_name name = lc_name_of(text);
    return name < LC_NAME_COUNT ? names[name].kind : LC_KIND_ACTIVATION;
}

const lc_tensor *lc_record_named(const lc_record *record, lc_name name) {
    const lc_tensor *tensor = lc_record_tensor(record, names[name].text);
    return tensor || !names[name].alias ? tensor : lc_record_tensor(record, names[name].alias);
}

double lc_printing_error(const lc_record *record) {
    enum {
        FEWEST_DIGITS = 6 /* trtexec's. A file may not claim fewer, and so loosen its own check. */
    };
    const char *digits = lc_record_metadata(record, LC_PRINTED_DIGITS_KEY);
    return digits ? 5 * pow(10, -(double)lc_max(strtol(digits, NULL, 10), FEWEST_DIGITS)) : 0;
}
