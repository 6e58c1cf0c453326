#include "suite/members.h"

#include "core/memory.h"

#include <math.h>
#include <stdlib.h>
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

static int by_key(const void *left, const void *right) {
    return strcmp((*(cJSON *const *)left)->string, (*(cJSON *const *)right)->string);
}

bool lc_index_members(const cJSON *object, lc_member_index *index) {
    const cJSON *members = cJSON_IsObject(object) ? object : NULL;
    *index =
        (lc_member_index){(cJSON **)lc_allocate(cJSON_GetArraySize(members), sizeof(cJSON *)), 0};
    if (!index->sorted)
        return false;
    cJSON *member;
    cJSON_ArrayForEach(member, members) {
        index->sorted[index->count++] = member;
    }
    qsort((void *)index->sorted, index->count, sizeof(cJSON *), by_key);
    return true;
}

cJSON **lc_find_member(const lc_member_index *index, const char *key) {
    const cJSON *wanted = &(cJSON){.string = (char *)key};
    return (cJSON **)bsearch((const void *)&wanted, (void *)index->sorted, index->count,
                             sizeof(cJSON *), by_key);
}
