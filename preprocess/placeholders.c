#include "preprocess/placeholders.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <inttypes.h>

static size_t run_length(const int64_t *tokens, size_t count) {
    size_t length = 1;
    while (length < count && tokens[length] == tokens[0])
        length++;
    return length;
}

static int64_t *repeat(int64_t *out, int64_t token, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        *out++ = token;
    return out;
}

lc_status lc_expand_placeholders(const lc_preset *preset, const lc_expansion *plan,
                                 const int64_t *tokens, size_t count, int64_t **expanded,
                                 int64_t *expanded_count, lc_error *error) {
    const int64_t *ids = preset->vision_ids, placeholder = ids[plan->kind];
    const char *kind = plan->kind == LC_VISION_IMAGE ? "image" : "video";
    int64_t capacity = (int64_t)count;
    for (size_t i = 0; i < plan->count; i++)
        capacity += plan->needed[i] + 2;
    int64_t *out = *expanded = lc_allocate(capacity, sizeof *out);
    if (!out)
        return lc_out_of_memory(error);

    size_t seen = 0;
    for (size_t at = 0; at < count;) {
        if (tokens[at] != placeholder) {
            *out++ = tokens[at++];
            continue;
        }
        /* Where the template leaves the markers to the processor, bare ones may touch. */
        const bool lacks_markers =
            preset->family->adds_markers && (at == 0 || tokens[at - 1] != ids[LC_VISION_START]);
        const size_t found = lacks_markers ? 1 : run_length(tokens + at, count - at);
        if (seen < plan->count) {
            if (found != 1 && (int64_t)found != plan->needed[seen])
                return lc_fail(
                    error, LC_ERROR_INCOMPARABLE,
                    "%s %zu has %zu placeholders at token %zu, but its grid needs %" PRId64, kind,
                    seen + 1, found, at, plan->needed[seen]);
            out = repeat(out, ids[LC_VISION_START], lacks_markers);
            out = repeat(out, placeholder, plan->needed[seen]);
            out = repeat(out, ids[LC_VISION_END], lacks_markers);
        }
        seen++;
        at += found;
    }
    if (seen != plan->count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the tokens have placeholders (id %" PRId64
                       ") for %zu %ss, but %zu were given",
                       placeholder, seen, kind, plan->count);
    *expanded_count = out - *expanded;
    return LC_OK;
}
