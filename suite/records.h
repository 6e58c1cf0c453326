/* The baseline and the history: the two files that outlive a run. */
#ifndef LC_SUITE_RECORDS_H
#define LC_SUITE_RECORDS_H

#include "suite/selection.h"

#include <cJSON.h>

#define LC_BASELINE_VERSION 1
#define LC_HISTORY_VERSION 1

/* Gives an empty baseline for a missing file that `may_be_absent`. */
lc_status lc_load_baseline(const char *path, bool may_be_absent, cJSON **baseline, lc_error *error);

/* Records the report's passing cases and forgets the `removed` ones. It reads the file again under
 * a lock, so shards can update one baseline at the same time. */
lc_status lc_update_baseline(const char *path, const cJSON *report, lc_words accepted,
                             const lc_messages *removed, lc_error *error);

/* A list of entries, the last few hundred; empty for a missing file. A line that an interrupted
 * writer left unfinished is passed over. */
lc_status lc_load_history(const char *path, cJSON **entries, lc_error *error);

/* Fails as loading would, and warns of the first such lines. */
lc_status lc_check_history(const char *path, lc_messages *warnings, lc_error *error);

lc_status lc_append_history(const char *path, const cJSON *report, lc_error *error);

#endif
