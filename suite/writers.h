/* Which case's command writes a file, however the suite spells its path. */
#ifndef LC_SUITE_WRITERS_H
#define LC_SUITE_WRITERS_H

#include "suite/suite.h"

typedef struct lc_writers {
    const lc_suite *suite;
    struct lc_writer *sorted; /* each resolved port that a command writes, by path and case */
    size_t count;
} lc_writers;

/* Free `writers` whatever this returns. */
lc_status lc_list_writers(const lc_suite *suite, lc_writers *writers, lc_error *error);
void lc_free_writers(lc_writers *writers);

/* The absolute path of a location of the suite's, without links or :NAME, for free(). The file need
 * not exist yet. */
lc_status lc_resolve_location(const lc_suite *suite, const char *location, char **file,
                              lc_error *error);

/* The latest case up to `reader` that writes a resolved file or a folder above it; failing that,
 * the first one after `reader`; failing that, NULL. */
const lc_suite_case *lc_find_writer(const lc_writers *writers, const lc_suite_case *reader,
                                    const char *file);

/* The paths of the tensor files that are read from a folder; none for anything else. Whatever is
 * wrong with the folder is for its check to say. */
lc_status lc_list_member_paths(const char *folder, lc_messages *paths, lc_error *error);

/* The resolved files that a check of a resolved folder depends on, and how a message spells each.
 * They are those that it would read now, which may be links or lie deeper. A port also depends on
 * what any case writes directly into it: a file that a failed command never made is in no listing.
 * Free both lists whatever this returns. */
lc_status lc_list_folder_inputs(const lc_writers *writers, const char *folder, bool is_port,
                                lc_messages *files, lc_messages *spellings, lc_error *error);

#endif
