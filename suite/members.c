#include "suite/members.h"

#include <math.h>
#include <string.h>

const cJSON *lc_member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *lc_node_text(const cJSON *node) {
    const char *text = cJSON_GetStringValue(node);
    return text ? text : "";
}

const char *lc_member_text(const cJSON *object, const char *key) {
    return lc_node_text(lc_member(object, key));
}

double lc_member_number(const cJSON *object, const char *key) {
    const cJSON *node = lc_member(object, key);
    if (cJSON_IsNumber(node))
        return node->valuedouble;
    if (strcmp(lc_node_text(node), "inf") == 0)
        return INFINITY;
    return strcmp(lc_node_text(node), "-inf") == 0 ? -INFINITY : NAN;
}

const cJSON *lc_member_list(const cJSON *object, const char *key) {
    const cJSON *node = lc_member(object, key);
    return cJSON_IsArray(node) ? node : NULL;
}
