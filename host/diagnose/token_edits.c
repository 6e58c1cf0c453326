#include "host/diagnose/token_edits.h"

#include <inttypes.h>
#include <stdlib.h>

/* Words removed and added. The search needs memory for the square of this. */
#define MAX_DISTANCE 512

/* Of each side of an edit, in its sentence. */
#define SHOWN_TOKENS 8

/* A prompt, cut into words: a run of placeholders, a number, or any other token alone. A word
 * changes as a whole, so that 1.2 and 18.8 do not match in their "1" and their ".". */
typedef struct words {
    const int64_t *ids;
    int64_t *starts; /* count + 1 of them */
    int64_t count;
} words;

void lc_spell_tokens(const lc_tokenizer *tokenizer, lc_token_list tokens, lc_text *text) {
    lc_text_add(text, "");
    for (int64_t i = 0; i < tokens.count; i++) {
        size_t length = 0;
        const char *bytes = lc_token_bytes(tokenizer, tokens.ids[i], &length);
        if (bytes)
            lc_text_append(text, bytes, length);
        else
            lc_text_printf(text, "<%" PRId64 ">", tokens.ids[i]);
    }
}

static bool is_part_of_number(const lc_tokenizer *tokenizer, int64_t id) {
    size_t length = 0;
    const char *bytes = tokenizer ? lc_token_bytes(tokenizer, id, &length) : NULL;
    for (size_t i = 0; bytes && i < length; i++)
        if (bytes[i] != '.' && (bytes[i] < '0' || bytes[i] > '9'))
            return false;
    return bytes && length;
}

static words cut_into_words(const lc_token_pair *pair, lc_token_list list) {
    words cut = {list.ids, lc_allocate(list.count + 1, sizeof *cut.starts), 0};
    if (!cut.starts)
        return cut;
    for (int64_t i = 0; i < list.count; i++) {
        const int64_t id = list.ids[i];
        const bool goes_on =
            i > 0 && (lc_is_placeholder(pair->walk, id)
                          ? id == list.ids[i - 1]
                          : is_part_of_number(pair->tokenizer, id) &&
                                is_part_of_number(pair->tokenizer, list.ids[i - 1]));
        if (!goes_on)
            cut.starts[cut.count++] = i;
    }
    cut.starts[cut.count] = list.count;
    return cut;
}

static bool are_equal(const words sides[LC_ROLE_COUNT], int64_t x, int64_t y) {
    const words *golden = &sides[LC_GOLDEN], *port = &sides[LC_PORT];
    if (x >= golden->count || y >= port->count)
        return false;
    const int64_t length = golden->starts[x + 1] - golden->starts[x];
    return length == port->starts[y + 1] - port->starts[y] &&
           memcmp(golden->ids + golden->starts[x], port->ids + port->starts[y],
                  (size_t)length * sizeof *golden->ids) == 0;
}

/* Myers' search. For each distance d and each count of added words up to d, `reach` holds how many
 * of the golden's words the best such path has passed. */
static int64_t *reach_at(int64_t *reach, int64_t distance) {
    return reach + distance * (distance + 1) / 2;
}

static bool ends_by_adding(int64_t *reach, int64_t distance, int64_t added) {
    const int64_t *before = reach_at(reach, distance - 1);
    return added == distance || (added > 0 && before[added - 1] > before[added]);
}

/* The distance, or -1 where it is too large. */
static int64_t search(const words sides[LC_ROLE_COUNT], int64_t *reach, int64_t *all_added) {
    for (int64_t distance = 0; distance <= MAX_DISTANCE; distance++) {
        for (int64_t added = 0; added <= distance; added++) {
            int64_t x = 0;
            if (distance)
                x = ends_by_adding(reach, distance, added)
                        ? reach_at(reach, distance - 1)[added - 1]
                        : reach_at(reach, distance - 1)[added] + 1;
            const int64_t lead = 2 * added - distance;
            while (are_equal(sides, x, x + lead))
                x++;
            reach_at(reach, distance)[added] = x;
            *all_added = added;
            if (x == sides[LC_GOLDEN].count && x + lead == sides[LC_PORT].count)
                return distance;
        }
    }
    return -1;
}

/* Walks the path back, and joins steps that touch. The edits count words, and come last first. */
static size_t trace_back(int64_t *reach, int64_t distance, int64_t added, lc_token_edit *edits) {
    size_t count = 0;
    for (; distance > 0; distance--) {
        const bool adds = ends_by_adding(reach, distance, added);
        added -= adds;
        const int64_t x = reach_at(reach, distance - 1)[added], y = x + 2 * added - (distance - 1);
        if (!count || edits[count - 1].positions[LC_GOLDEN] != x + !adds)
            count++;
        lc_token_edit *edit = &edits[count - 1];
        edit->positions[LC_GOLDEN] = x;
        edit->positions[LC_PORT] = y;
        edit->tokens[adds ? LC_PORT : LC_GOLDEN].count++;
    }
    return count;
}

static lc_token_edit span_all_changes(const words sides[LC_ROLE_COUNT]) {
    int64_t head = 0, x = sides[LC_GOLDEN].count, y = sides[LC_PORT].count;
    while (are_equal(sides, head, head))
        head++;
    for (; x > head && y > head && are_equal(sides, x - 1, y - 1); y--)
        x--;
    return (lc_token_edit){{head, head}, .tokens = {{NULL, x - head}, {NULL, y - head}}};
}

static void describe_side(const lc_token_pair *pair, lc_token_list tokens, lc_text *sentence) {
    int64_t equal = 1;
    while (equal < tokens.count && tokens.ids[equal] == tokens.ids[0])
        equal++;
    const bool is_run =
        equal == tokens.count && equal > 1 && lc_is_placeholder(pair->walk, *tokens.ids);
    const lc_token_list shown = {tokens.ids, is_run ? 1 : lc_min(tokens.count, SHOWN_TOKENS)};
    if (is_run)
        lc_text_printf(sentence, "%" PRId64 " x ", tokens.count);
    if (pair->tokenizer) {
        lc_text raw = {0};
        lc_spell_tokens(pair->tokenizer, shown, &raw);
        lc_text_add(sentence, "\"");
        lc_text_add_visible(sentence, raw.data, raw.length);
        lc_text_add(sentence, "\" ");
        sentence->failed |= raw.failed;
        lc_text_free(&raw);
    }
    for (int64_t i = 0; i < shown.count; i++)
        lc_text_printf(sentence, "%s%" PRId64, i ? ", " : "[", shown.ids[i]);
    lc_text_add(sentence, "]");
    if (!is_run && shown.count < tokens.count)
        lc_text_printf(sentence, " and %" PRId64 " more", tokens.count - shown.count);
}

static void add_sentence(const lc_token_pair *pair, const lc_token_edit *edit) {
    const lc_token_list golden = edit->tokens[LC_GOLDEN], port = edit->tokens[LC_PORT];
    lc_messages *sentences = &pair->walk->result->edit_sentences;
    lc_text text = {0};
    lc_text_printf(&text, "at %" PRId64 ", %s", edit->positions[LC_GOLDEN],
                   !golden.count ? "the port adds "
                   : !port.count ? "the port lacks "
                                 : "");
    if (golden.count)
        describe_side(pair, golden, &text);
    if (golden.count && port.count)
        lc_text_add(&text, " became ");
    if (port.count)
        describe_side(pair, port, &text);
    if (!text.failed)
        lc_add_message(sentences, "%s", text.data);
    sentences->failed |= text.failed;
    lc_text_free(&text);
}

/* Turns an edit that counts words into one that owns its tokens and their text. */
static bool fill_edit(const lc_token_pair *pair, const words sides[LC_ROLE_COUNT],
                      lc_token_edit *edit) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const int64_t *starts = sides[role].starts + edit->positions[role];
        lc_token_list *tokens = &edit->tokens[role];
        edit->positions[role] = starts[0];
        tokens->count = starts[tokens->count] - starts[0];
        if (!(tokens->ids = lc_allocate(tokens->count + 1, sizeof *tokens->ids)))
            return false;
        memcpy(tokens->ids, sides[role].ids + starts[0],
               (size_t)tokens->count * sizeof *tokens->ids);
        if (pair->tokenizer)
            lc_spell_tokens(pair->tokenizer, *tokens, &edit->texts[role]);
        if (edit->texts[role].failed)
            return false;
    }
    add_sentence(pair, edit);
    return !pair->walk->result->edit_sentences.failed;
}

static bool list_edits(const lc_token_pair *pair, const words sides[LC_ROLE_COUNT],
                       int64_t *reach) {
    lc_diagnosis *result = pair->walk->result;
    int64_t added = 0;
    const int64_t distance = search(sides, reach, &added);
    lc_token_edit *edits = result->edits = lc_allocate(lc_max(distance, 1), sizeof *edits);
    if (!edits)
        return false;
    if (distance < 0)
        *edits = span_all_changes(sides);
    const size_t count = result->edit_count =
        distance < 0 ? 1 : trace_back(reach, distance, added, edits);
    for (size_t i = 0; i < count / 2; i++) {
        const lc_token_edit later = edits[i];
        edits[i] = edits[count - 1 - i];
        edits[count - 1 - i] = later;
    }
    for (size_t i = 0; i < count; i++)
        if (!fill_edit(pair, sides, &edits[i]))
            return false;
    return true;
}

void lc_find_token_edits(const lc_token_pair *pair) {
    const words sides[] = {cut_into_words(pair, pair->golden), cut_into_words(pair, pair->port)};
    int64_t *reach = lc_allocate((MAX_DISTANCE + 1) * (MAX_DISTANCE + 2) / 2, sizeof *reach);
    if (!reach || !sides[LC_GOLDEN].starts || !sides[LC_PORT].starts ||
        !list_edits(pair, sides, reach))
        pair->walk->result->is_out_of_memory = true;
    free(reach);
    free(sides[LC_GOLDEN].starts);
    free(sides[LC_PORT].starts);
}
