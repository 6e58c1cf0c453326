/* Names the edit between the two prompts. */
#include "host/diagnose/walk.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct token_pair {
    const lc_walk *walk;
    lc_token_list golden, port;
} token_pair;

static bool follows_first(lc_token_list longer, lc_token_list shorter) {
    return longer.count == shorter.count + 1 &&
           memcmp(longer.ids + 1, shorter.ids, (size_t)shorter.count * sizeof *shorter.ids) == 0;
}

static bool is_marker(const lc_walk *walk, int64_t token) {
    return lc_kind_of_token(&walk->alignment->vision, token) == LC_MARKER_ROW;
}

static bool has_bos_edit(const token_pair *pair) {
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
static bool equal_without(const token_pair *pair,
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

static void blame_grids(const token_pair *pair) {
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

static bool has_other_placeholder_count(const token_pair *pair) {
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

static bool has_other_markers(const token_pair *pair) {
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

static bool (*const detectors[])(const token_pair *pair) = {
    has_bos_edit, has_other_placeholder_count, has_other_markers};

static void compare_lists(const token_pair *pair) {
    lc_diagnosis *result = pair->walk->result;
    const lc_token_list golden = pair->golden, port = pair->port;
    const int64_t shorter = lc_min(golden.count, port.count);
    int64_t head = 0, tail = 0;
    while (head < shorter && golden.ids[head] == port.ids[head])
        head++;
    while (head + tail < shorter &&
           golden.ids[golden.count - 1 - tail] == port.ids[port.count - 1 - tail])
        tail++;
    if (head == golden.count && head == port.count) {
        lc_add_message(&result->matched, "tokens: all %" PRId64 " are equal", head);
        return;
    }
    const int64_t removed = golden.count - head - tail, added = port.count - head - tail;
    lc_blame_stage(result, "tokens",
                   "at position %" PRId64 ", %" PRId64 " of the golden's tokens (from id %" PRId64
                   ") became %" PRId64 " in the port (from id %" PRId64 ")",
                   head, removed, head < golden.count ? golden.ids[head] : -1, added,
                   head < port.count ? port.ids[head] : -1);
    for (size_t i = 0; i < LC_COUNT_OF(detectors); i++)
        if (detectors[i](pair))
            return;
    lc_add_message(&result->candidates, "%s",
                   head == shorter
                       ? "one prompt is cut short, or only one has the generation prompt"
                       : "another chat template, tokenizer or timestamp text");
    if (head == port.count)
        lc_add_message(&result->candidates,
                       "a port that is meant to stop there: --token-size %" PRId64 " says so",
                       pair->walk->alignment->reached_rows);
    const int64_t prefill_rows = pair->walk->alignment->prefill_rows;
    if (prefill_rows && head >= prefill_rows && head < shorter)
        lc_add_message(&result->candidates,
                       "each side decoded its own tokens: feed the port the golden's");
    result->next_dump = "the formatted prompt as text, on both sides";
}

void lc_diagnose_tokens(const lc_walk *walk) {
    const lc_token_list *lists = walk->alignment->tokens;
    if (lists->ids)
        compare_lists(&(token_pair){walk, lists[LC_GOLDEN], lists[LC_PORT]});
    else
        lc_add_message(&walk->result->untested, "tokens");
}
