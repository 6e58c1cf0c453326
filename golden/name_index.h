/* Finds a record's tensors by name in logarithmic time: a checkpoint can have 100,000. */
#ifndef LC_GOLDEN_NAME_INDEX_H
#define LC_GOLDEN_NAME_INDEX_H

#include "core/error.h"
#include "golden/dump.h"

typedef struct lc_name_index {
    lc_tensor **sorted; /* for free() */
    size_t count;
} lc_name_index;

/* `record` may be NULL. The index is valid until a tensor is added to it. */
lc_status lc_index_names(const lc_record *record, lc_name_index *index, lc_error *error);

/* NULL when there is none. */
lc_tensor *lc_find_name(const lc_name_index *index, const char *format, ...) LC_PRINTF(2);

#endif
