/* Applies the `rename` and `ignore` of a rules file to open dumps, before anything reads a name. */
#ifndef LC_HOST_DIAGNOSE_RENAMING_H
#define LC_HOST_DIAGNOSE_RENAMING_H

#include "host/case/side.h"

/* For each of the port's records, the names that its tensors had in the file. */
typedef struct lc_stored_names {
    lc_messages *records; /* NULL without rules */
    size_t record_count;
} lc_stored_names;

/* An ignored tensor keeps its place, with an empty name. `path` may be NULL. `stored` starts
 * zeroed. Free it whatever this returns. */
lc_status lc_apply_name_rules(const char *path, lc_sides *sides, lc_stored_names *stored,
                              lc_messages *warnings, lc_error *error);
void lc_free_stored_names(lc_stored_names *stored);

#endif
