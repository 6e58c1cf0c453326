#include "golden/name_index.h"

#include <stdlib.h>
#include <string.h>

static int compare_tensors(const void *a, const void *b) {
    return strcmp((*(lc_tensor *const *)a)->name, (*(lc_tensor *const *)b)->name);
}

lc_status lc_index_names(const lc_record *record, lc_name_index *index, lc_error *error) {
    index->count = record ? record->tensor_count : 0;
    index->sorted = lc_allocate((int64_t)index->count, sizeof(lc_tensor *));
    if (!index->sorted)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < index->count; i++)
        index->sorted[i] = &record->tensors[i];
    qsort(index->sorted, index->count, sizeof(lc_tensor *), compare_tensors);
    return LC_OK;
}

lc_tensor *lc_find_name(const lc_name_index *index, const char *format, ...) {
    char name[4096];
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(name, sizeof name, format, arguments);
    va_end(arguments);
    const lc_tensor wanted = {.name = name}, *key = &wanted;
    lc_tensor *const *found =
        bsearch(&key, index->sorted, index->count, sizeof(lc_tensor *), compare_tensors);
    return found ? *found : NULL;
}
