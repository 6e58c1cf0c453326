/* Which files of a folder hold its tensors. */
#ifndef LC_GOLDEN_FOLDER_LISTING_H
#define LC_GOLDEN_FOLDER_LISTING_H

#include "golden/dump.h"

#include <limits.h>

/* What an index says about one tensor. */
typedef struct lc_placement {
    const char *tensor, *file;
    bool was_found;
} lc_placement;

typedef struct lc_listing {
    lc_messages entries; /* all that is in the folder, sorted */
    const char **files;  /* those to read, sorted */
    size_t file_count;
    const char *index_name; /* NULL when there is no index */
    struct cJSON *index;
    lc_placement *placements; /* sorted by tensor */
    size_t placement_count;
} lc_listing;

/* Lists dump->path, and notes what it passes over. `listing` starts zeroed. Free it whatever
 * this returns. */
lc_status lc_list_folder(lc_dump *dump, lc_listing *listing, lc_error *error);
void lc_listing_free(lc_listing *listing);

/* NULL when the index does not list the tensor. */
lc_placement *lc_find_placement(const lc_listing *listing, const char *tensor);

lc_status lc_join_path(const char *folder, const char *name, char path[PATH_MAX], lc_error *error);

#endif
