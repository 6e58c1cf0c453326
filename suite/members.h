/* Reads JSON trees that may come from any file: a node may be NULL or of the wrong type. */
#ifndef LC_SUITE_MEMBERS_H
#define LC_SUITE_MEMBERS_H

#include <cJSON.h>

const cJSON *lc_member(const cJSON *object, const char *key);

/* "" for anything but a string. */
const char *lc_member_text(const cJSON *object, const char *key);
const char *lc_node_text(const cJSON *node);

/* NaN for anything but a number, "inf" and "-inf". */
double lc_member_number(const cJSON *object, const char *key);

/* NULL for anything but a list. */
const cJSON *lc_member_list(const cJSON *object, const char *key);

#endif
