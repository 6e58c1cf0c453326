/* Names the edits between the two prompts. */
#include "core/decimal.h"
#include "host/diagnose/token_edits.h"

#include <inttypes.h>
#include <stdlib.h>

/* From a timestamp's number to its frame, as over " seconds", ">" and the vision start. */
#define MAX_TOKENS_TO_FRAME 4

static bool follows_first(lc_token_list longer, lc_token_list shorter) {
    return longer.count == shorter.count + 1 &&
           memcmp(longer.ids + 1, shorter.ids, (size_t)shorter.count * sizeof *shorter.ids) == 0;
}

static bool is_marker(const lc_walk *walk, int64_t token) {
    return lc_kind_of_token(&walk->alignment->vision, token) == LC_MARKER_ROW;
}

static bool has_bos_edit(const lc_token_pair *pair) {
    lc_diagnosis *result = pair->walk->result;
    const bool port_is_longer = follows_first(pair->port, pair->golden);
    const lc_token_list longer = port_is_longer ? pair->port : pair->golden;
    if ((!port_is_longer && !follows_first(pair->golden, pair->port)) ||
        is_marker(pair->walk, longer.ids[0]) || lc_is_placeholder(pair->walk, longer.ids[0]))
        return false;
    if (longer.count > 1 && longer.ids[0] == longer.ids[1])
        return lc_add_cause(result, LC_CAUSE("bos-duplicated", (double)longer.ids[0]),
                            "the %s starts with token %" PRId64 " twice, and is otherwise equal",
                            port_is_longer ? "port" : "golden", longer.ids[0]);
    const lc_cause cause = port_is_longer ? LC_CAUSE("bos-added", (double)longer.ids[0])
                                          : LC_CAUSE("bos-missing", (double)longer.ids[0]);
    return lc_add_cause(result, cause,
                        "only the %s starts with token %" PRId64 "; all others are equal",
                        port_is_longer ? "port" : "golden", longer.ids[0]);
}

static bool repeats_placeholder(const lc_walk *walk, lc_token_list list, int64_t at) {
    return at > 0 && list.ids[at] == list.ids[at - 1] && lc_is_placeholder(walk, list.ids[at]);
}

static bool is_marker_at(const lc_walk *walk, lc_token_list list, int64_t at) {
    return is_marker(walk, list.ids[at]);
}

/* Whether the lists are equal without the tokens that `is_skipped` picks, which it counts. */
static bool equal_without(const lc_token_pair *pair,
                          bool (*is_skipped)(const lc_walk *, lc_token_list, int64_t),
                          int64_t skipped[LC_ROLE_COUNT]) {
    const lc_token_list lists[] = {pair->golden, pair->port};
    int64_t at[LC_ROLE_COUNT] = {0};
    for (;; at[LC_GOLDEN]++, at[LC_PORT]++) {
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            for (; at[role] < lists[role].count && is_skipped(pair->walk, lists[role], at[role]);
                 at[role]++)
                skipped[role]++;
        if (at[LC_GOLDEN] == lists[LC_GOLDEN].count || at[LC_PORT] == lists[LC_PORT].count)
            return at[LC_GOLDEN] == lists[LC_GOLDEN].count && at[LC_PORT] == lists[LC_PORT].count;
        if (lists[LC_GOLDEN].ids[at[LC_GOLDEN]] != lists[LC_PORT].ids[at[LC_PORT]])
            return false;
    }
}

static void blame_grids(const lc_token_pair *pair) {
    const lc_prompt *golden = &pair->walk->prompt, *port = pair->walk->port_grids;
    for (size_t i = 0; i < golden->image_count && i < port->image_count; i++) {
        const lc_grid a = golden->image_grids[i], b = port->image_grids[i];
        if (a.h != b.h || a.w != b.w) {
            lc_add_cause(pair->walk->result, LC_CAUSE("target-size", NAN),
                         "image %zu has a grid of %d x %d in the golden, but %d x %d in the port",
                         i, (int)a.h, (int)a.w, (int)b.h, (int)b.w);
            return;
        }
    }
}

static bool has_other_placeholder_count(const lc_token_pair *pair) {
    int64_t repeats[LC_ROLE_COUNT] = {0}, counts[LC_ROLE_COUNT] = {0};
    if (!equal_without(pair, repeats_placeholder, repeats))
        return false;
    for (int64_t i = 0; i < pair->golden.count; i++)
        counts[LC_GOLDEN] += lc_is_placeholder(pair->walk, pair->golden.ids[i]);
    counts[LC_PORT] = counts[LC_GOLDEN] + repeats[LC_PORT] - repeats[LC_GOLDEN];
    lc_add_cause(pair->walk->result, LC_CAUSE("placeholder-count", (double)counts[LC_PORT]),
                 "only the runs of placeholders differ: %" PRId64 " in the golden, %" PRId64
                 " in the port",
                 counts[LC_GOLDEN], counts[LC_PORT]);
    blame_grids(pair);
    return true;
}

static bool has_other_markers(const lc_token_pair *pair) {
    int64_t markers[LC_ROLE_COUNT] = {0};
    return equal_without(pair, is_marker_at, markers) &&
           lc_add_cause(pair->walk->result,
                        LC_CAUSE(markers[LC_PORT] < markers[LC_GOLDEN] ? "vision-markers-missing"
                                                                       : "vision-markers",
                                 NAN),
                        "only the vision markers differ: %" PRId64 " in the golden, %" PRId64
                        " in the port",
                        markers[LC_GOLDEN], markers[LC_PORT]);
}

static void drop_white_space(lc_text *text) {
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++)
        if (!text->data[i] || !strchr(" \t\r\n", text->data[i]))
            text->data[kept++] = text->data[i];
    text->length = kept;
}

static bool are_equal(const lc_text *golden, const lc_text *port) {
    return !golden->failed && !port->failed && golden->length == port->length &&
           (!golden->length || memcmp(golden->data, port->data, golden->length) == 0);
}

static bool has_same_words(const lc_token_pair *pair) {
    if (!pair->tokenizer)
        return false;
    lc_diagnosis *result = pair->walk->result;
    lc_text golden = {0}, port = {0};
    lc_spell_tokens(pair->tokenizer, pair->golden, &golden);
    lc_spell_tokens(pair->tokenizer, pair->port, &port);
    const bool has_same_text = are_equal(&golden, &port);
    const int64_t more_spaces = (int64_t)port.length - (int64_t)golden.length;
    drop_white_space(&golden);
    drop_white_space(&port);
    if (has_same_text)
        lc_add_cause(result, LC_CAUSE("token-boundaries", NAN),
                     "both spell the same text, in %" PRId64 " tokens in the golden and %" PRId64
                     " in the port",
                     pair->golden.count, pair->port.count);
    else if (are_equal(&golden, &port))
        lc_add_cause(result, LC_CAUSE("template-whitespace", (double)more_spaces),
                     "only white space differs: the port has %" PRId64 " %s spaces and newlines",
                     more_spaces < 0 ? -more_spaces : more_spaces,
                     more_spaces < 0 ? "fewer" : "more");
    result->is_out_of_memory |= golden.failed || port.failed;
    lc_text_free(&golden);
    lc_text_free(&port);
    return result->cause_count > 0;
}

static bool precedes_frame(const lc_token_pair *pair, const lc_token_edit *edit) {
    const int64_t end = edit->positions[LC_GOLDEN] + edit->tokens[LC_GOLDEN].count;
    for (int64_t i = end; i < lc_min(end + MAX_TOKENS_TO_FRAME, pair->golden.count); i++)
        if (pair->golden.ids[i] == pair->walk->alignment->vision.slots[LC_VISION_VIDEO])
            return true;
    return false;
}

typedef struct range {
    double low, high;
} range;

/* What a printed number may have been before it was rounded. False for other text. */
static bool read_rounded(const lc_text *text, range *number) {
    double value = 0;
    if (!text->length || text->data[0] < '0' || text->data[0] > '9' ||
        lc_parse_double(text->data, text->data + text->length, &value) != text->data + text->length)
        return false;
    const char *point = strchr(text->data, '.');
    const double half_step = 0.500001 * pow(10, point ? -(double)strlen(point + 1) : 0);
    *number = (range){fmax(value - half_step, 0), value + half_step};
    return true;
}

/* The one with the fewest digits, since frame rates are round; NaN where the range has none. */
static double roundest_in(range factors) {
    const double middle = (factors.low + factors.high) / 2;
    for (int digits = 0; digits < 8 && isfinite(middle); digits++) {
        const double step = pow(10, floor(log10(middle)) - digits),
                     rounded = step * round(middle / step);
        if (rounded >= factors.low && rounded <= factors.high)
            return rounded;
    }
    return NAN;
}

static bool has_other_timestamps(const lc_token_pair *pair) {
    lc_diagnosis *result = pair->walk->result;
    range factors = {0, INFINITY}, golden, port;
    for (const lc_token_edit *edit = result->edits; edit < result->edits + result->edit_count;
         edit++) {
        if (!precedes_frame(pair, edit) || !read_rounded(&edit->texts[LC_GOLDEN], &golden) ||
            !read_rounded(&edit->texts[LC_PORT], &port))
            return false;
        factors.low = fmax(factors.low, port.low / golden.high);
        factors.high = fmin(factors.high, port.high / golden.low);
    }
    /* Any one number is some factor times another, and a factor of 1 is only other rounding. */
    const double factor = result->edit_count > 1 ? roundest_in(factors) : NAN;
    if (isnan(factor) || factor == 1)
        return lc_add_cause(
            result, LC_PROBABLE_CAUSE("video-timestamps", NAN),
            "only timestamps before the frames differ; other frames may have been sampled");
    return lc_add_cause(result, LC_CAUSE("video-timestamps", factor),
                        "only the timestamps before the frames differ, all by a factor of %g",
                        factor);
}

/* The text comes first, or a newline before the prompt would be taken for a BOS token. */
static bool (*const detectors[])(const lc_token_pair *pair) = {
    has_same_words, has_bos_edit, has_other_placeholder_count, has_other_markers,
    has_other_timestamps};

static int64_t id_at(lc_token_list list, int64_t position) {
    return position < list.count ? list.ids[position] : -1;
}

static void blame_edits(const lc_token_pair *pair) {
    lc_diagnosis *result = pair->walk->result;
    const lc_token_edit *first = result->edits;
    const int64_t at = first->positions[LC_GOLDEN];
    if (result->edit_count > 1)
        lc_blame_stage(result, "tokens",
                       "%zu separate edits, from position %" PRId64
                       " on, turn the golden's %" PRId64 " tokens into the port's %" PRId64,
                       result->edit_count, at, pair->golden.count, pair->port.count);
    else
        lc_blame_stage(result, "tokens",
                       "at position %" PRId64 ", %" PRId64
                       " of the golden's tokens (from id %" PRId64 ") became %" PRId64
                       " in the port (from id %" PRId64 ")",
                       at, first->tokens[LC_GOLDEN].count, id_at(pair->golden, at),
                       first->tokens[LC_PORT].count, id_at(pair->port, at));
}

/* The first `head` tokens are equal. */
static void explain_lists(const lc_token_pair *pair, int64_t head) {
    lc_diagnosis *result = pair->walk->result;
    const int64_t shorter = lc_min(pair->golden.count, pair->port.count);
    lc_find_token_edits(pair);
    if (result->is_out_of_memory)
        return;
    blame_edits(pair);
    for (size_t i = 0; i < LC_COUNT_OF(detectors); i++)
        if (detectors[i](pair))
            return;
    lc_add_message(&result->candidates, "%s",
                   head == shorter
                       ? "one prompt is cut short, or only one has the generation prompt"
                       : "another chat template, tokenizer or timestamp text");
    if (head == pair->port.count)
        lc_add_message(&result->candidates,
                       "a port that is meant to stop there: --token-size %" PRId64 " says so",
                       pair->walk->alignment->reached_rows);
    const int64_t prefill_rows = pair->walk->alignment->prefill_rows;
    if (prefill_rows && head >= prefill_rows && head < shorter)
        lc_add_message(&result->candidates,
                       "each side decoded its own tokens: feed the port the golden's");
    result->next_dump =
        pair->tokenizer
            ? "the formatted prompt as text, on both sides"
            : "the formatted prompt as text, on both sides; --tokenizer spells the edits";
}

lc_status lc_diagnose_tokens(const lc_walk *walk, lc_error *error) {
    lc_diagnosis *result = walk->result;
    const lc_token_list golden = walk->alignment->tokens[LC_GOLDEN],
                        port = walk->alignment->tokens[LC_PORT];
    if (!golden.ids) {
        lc_add_message(&result->untested, "tokens");
        return LC_OK;
    }
    int64_t head = 0;
    while (head < lc_min(golden.count, port.count) && golden.ids[head] == port.ids[head])
        head++;
    if (head == golden.count && head == port.count) {
        lc_add_message(&result->matched, "tokens: all %" PRId64 " are equal", head);
        return LC_OK;
    }
    const char *path = walk->options->compare->tokenizer;
    lc_tokenizer *own = NULL;
    if (path && !result->logits)
        LC_TRY(lc_tokenizer_open(path, &own, error));
    explain_lists(
        &(lc_token_pair){walk, golden, port, result->logits ? result->logits->tokenizer : own},
        head);
    lc_tokenizer_close(own);
    return result->is_out_of_memory ? lc_out_of_memory(error) : LC_OK;
}
