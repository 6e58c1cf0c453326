#include "suite/selection.h"

#include "core/decimal.h"
#include "core/memory.h"

#include <fnmatch.h>
#include <string.h>

bool lc_matches_any(lc_words patterns, const char *name) {
    for (size_t i = 0; i < patterns.count; i++)
        if (strcmp(patterns.items[i], name) == 0 || fnmatch(patterns.items[i], name, 0) == 0)
            return true;
    return false;
}

bool lc_is_selected(const lc_selection *selection, const lc_suite_case *candidate) {
    bool has_tag = !selection->tags.count, fits = !selection->filters.count;
    for (size_t i = 0; i < candidate->tags.count; i++)
        has_tag |= lc_matches_any(selection->tags, candidate->tags.items[i]);
    for (size_t i = 0; i < selection->filters.count; i++)
        fits |= strstr(candidate->name, selection->filters.items[i]) != NULL;
    return has_tag && (fits || lc_matches_any(selection->filters, candidate->name));
}

uint64_t lc_hash_text(uint64_t hash, const char *text) {
    do
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
    while (*text++);
    return hash;
}

bool lc_is_in_shard(const lc_selection *selection, const lc_suite_case *candidate) {
    if (!selection->shard_count)
        return true;
    /* The low bits of FNV depend only on the low bits of each byte. */
    uint64_t hash = lc_hash_text(LC_HASH_START, candidate->name);
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U >> 32;
    return (int64_t)(hash % (uint64_t)selection->shard_count) == selection->shard - 1;
}

static uint64_t hash_list(uint64_t hash, const lc_messages *list) {
    for (size_t i = 0; i < list->count; i++)
        hash = lc_hash_text(hash, list->items[i]);
    return hash;
}

uint64_t lc_hash_case(uint64_t hash, const lc_suite_case *each) {
    hash = lc_hash_text(hash, each->check);
    hash = lc_hash_text(lc_hash_text(hash, each->golden ? each->golden : ""),
                        each->port ? each->port : "");
    const double numbers[] = {each->tolerance, each->kl_factor, (double)each->repeat};
    for (size_t i = 0; i < LC_COUNT_OF(numbers); i++)
        hash = lc_hash_text(hash, lc_format_double(numbers[i]).text);
    return hash_list(hash_list(hash_list(hash, &each->flags), &each->command), &each->env);
}

uint64_t lc_hash_selection(const lc_suite *suite, const lc_selection *selection, size_t *count) {
    uint64_t hash = LC_HASH_START;
    *count = 0;
    for (const lc_suite_case *each = suite->cases; each < suite->cases + suite->case_count;
         each++) {
        if (!lc_is_selected(selection, each))
            continue;
        ++*count;
        hash = lc_hash_case(lc_hash_text(hash, each->name), each);
    }
    return hash;
}
