/* Reads JSON trees that may come from any file: a node may be NULL or of the wrong type. */
#ifndef LC_SUITE_MEMBERS_H
#define LC_SUITE_MEMBERS_H

#include <cJSON.h>
#include <stdbool.h>

const cJSON *lc_member(const cJSON *object, const char *key);

/* "" for anything but a string. */
const char *lc_member_text(const cJSON *object, const char *key);
const char *lc_node_text(const cJSON *node);

/* NaN for anything but a number, "inf" and "-inf". */
double lc_member_number(const cJSON *object, const char *key);

/* NULL for anything but a list. */
const cJSON *lc_member_list(const cJSON *object, const char *key);

/* Finds the members of a large object by their keys, which cJSON does one after another. */
typedef struct lc_member_index {
    cJSON **sorted; /* for free() */
    size_t count;
} lc_member_index;

/* False without memory. The index knows nothing of later changes to the object. */
bool lc_index_members(const cJSON *object, lc_member_index *index);

/* Its place in `sorted`, or NULL. */
cJSON **lc_find_member(const lc_member_index *index, const char *key);

#endif
