#include "host/case/markers.h"

#include "golden/integer_list.h"

#include <stdlib.h>
#include <string.h>

#define METADATA_KEY "marker_token_ids"

typedef struct finder {
    lc_place *places;
    int64_t length;
    int64_t *ids; /* from the metadata, or NULL */
    size_t id_count;
    const lc_tokenizer *tokenizer;
    int64_t wrapper; /* from the structure, or -1 */
} finder;

static bool is_kind(const finder *self, int64_t at, lc_row_kind kind) {
    return at >= 0 && at < self->length && self->places[at].kind == kind;
}

static bool is_image(const finder *self, int64_t at) {
    return is_kind(self, at, LC_IMAGE_ROW);
}

static bool has_token(const finder *self, int64_t at, int64_t token) {
    return token >= 0 && is_kind(self, at, LC_TEXT_ROW) && self->places[at].token == token;
}

/* The token that ends the last picture, if it also opens each run of placeholders, with at most a
 * tag between, and stands nowhere else. Words that merely lie beside a picture do not do that. */
static int64_t find_wrapper(const finder *self) {
    int64_t end = self->length;
    while (end > 0 && !is_image(self, end - 1))
        end--;
    const int64_t token = end && end < self->length ? self->places[end].token : -1;
    for (int64_t at = 0; at < self->length; at++) {
        if (is_image(self, at) && !is_image(self, at - 1) && !has_token(self, at - 1, token) &&
            !has_token(self, at - 2, token))
            return -1;
        if (has_token(self, at, token) && !is_image(self, at - 1) && !is_image(self, at + 1) &&
            !is_image(self, at + 2))
            return -1;
    }
    return token;
}

/* Such as <fake_token_around_image>, <row_1_col_2>, </img> and [IMG_BREAK]. */
static bool is_spelled_as_marker(const lc_tokenizer *tokenizer, int64_t token) {
    static const char *const words[] = {"image", "img", "vision", "video", "tile", "_col_"};
    size_t length = 0;
    const char *text = lc_token_bytes(tokenizer, token, &length);
    if (length < 3 || !strchr("<[", text[0]) || !strchr(">]", text[length - 1]))
        return false;
    for (size_t i = 0; i < LC_COUNT_OF(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

static bool has_marker_id(const finder *self, int64_t at) {
    if (!is_kind(self, at, LC_TEXT_ROW))
        return false;
    const int64_t token = self->places[at].token;
    for (size_t i = 0; i < self->id_count; i++)
        if (self->ids[i] == token)
            return true;
    if (self->tokenizer)
        return is_spelled_as_marker(self->tokenizer, token);
    return has_token(self, at, self->wrapper) ||
           (is_image(self, at + 1) && at > 0 && self->wrapper >= 0 &&
            self->places[at - 1].token == self->wrapper);
}

/* Goes outwards from a placeholder, for as long as there are markers. */
static void mark_from(const finder *self, int64_t image, int64_t step) {
    int64_t at = image + step;
    /* A line of tiles ends in a newline, which is as noisy as the marker after it. */
    if (step > 0 && is_kind(self, at, LC_TEXT_ROW) && has_marker_id(self, at + 1) &&
        (is_image(self, at + 2) || is_image(self, at + 3)) && !has_marker_id(self, at))
        self->places[at].kind = LC_MARKER_ROW;
    for (; has_marker_id(self, at) || is_kind(self, at, LC_MARKER_ROW); at += step)
        self->places[at].kind = LC_MARKER_ROW;
}

static const char *recorded_ids(const lc_alignment *alignment) {
    const char *list = lc_record_metadata(alignment->sides[LC_GOLDEN]->record, METADATA_KEY);
    return list && *list ? list : NULL;
}

static bool has_picture(const lc_alignment *alignment) {
    for (int64_t at = 0; at < alignment->lengths[LC_GOLDEN]; at++)
        if (alignment->places[at].kind == LC_IMAGE_ROW)
            return alignment->sides[LC_GOLDEN]->tokens != NULL;
    return false;
}

bool lc_markers_need_tokenizer(const lc_alignment *alignment) {
    /* A model with start and end ids has its markers masked. */
    const int64_t *slots = alignment->vision.slots;
    return has_picture(alignment) && !recorded_ids(alignment) &&
           (slots[LC_VISION_START] == LC_NO_TOKEN ||
            slots[LC_VISION_START] == slots[LC_VISION_IMAGE]);
}

lc_status lc_find_markers(const lc_tokenizer *tokenizer, lc_alignment *alignment, lc_error *error) {
    if (!has_picture(alignment))
        return LC_OK;
    finder self = {alignment->places, alignment->lengths[LC_GOLDEN], .wrapper = -1};
    const char *list = recorded_ids(alignment);
    if (list) {
        const lc_status status = lc_parse_integer_list(list, &self.ids, &self.id_count, error);
        if (status != LC_OK) {
            lc_prefix_error(error, "metadata '" METADATA_KEY "'");
            return status;
        }
    } else if (tokenizer) {
        self.tokenizer = tokenizer;
    } else {
        self.wrapper = find_wrapper(&self);
    }
    for (int64_t at = 0; at < self.length; at++) {
        if (is_image(&self, at)) {
            mark_from(&self, at, -1);
            mark_from(&self, at, 1);
        }
    }
    free(self.ids);
    return LC_OK;
}
