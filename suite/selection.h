/* Which cases of a suite this run takes. */
#ifndef LC_SUITE_SELECTION_H
#define LC_SUITE_SELECTION_H

#include "suite/suite.h"

#define LC_MAX_SHARDS 100000

typedef struct lc_words {
    const char *const *items;
    size_t count;
} lc_words;

typedef struct lc_selection {
    lc_words filters, tags;
    int64_t shard, shard_count; /* both 0 for no sharding; shards count from 1 */
} lc_selection;

/* Whether a name is, or fits, one of the shell patterns. */
bool lc_matches_any(lc_words patterns, const char *name);

/* Before sharding. */
bool lc_is_selected(const lc_selection *selection, const lc_suite_case *candidate);
bool lc_is_in_shard(const lc_selection *selection, const lc_suite_case *candidate);

/* FNV-1a. Shards depend on it, so it must never change. */
#define LC_HASH_START 0xcbf29ce484222325U
uint64_t lc_hash_text(uint64_t hash, const char *text);

/* Equal for runs of the same cases with the same settings, whatever their shard. */
uint64_t lc_hash_selection(const lc_suite *suite, const lc_selection *selection, size_t *count);

/* Of what the case runs and checks, without its name. */
uint64_t lc_hash_case(uint64_t hash, const lc_suite_case *each);

#endif
