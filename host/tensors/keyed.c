#include "host/tensors/keyed.h"

#include "golden/cases.h"
#include "golden/reader.h"
#include "host/arrays.h"
#include "host/tensor_reading.h"

#include <stdio.h>
#include <stdlib.h>

static lc_status add_key(lc_keyed_set *set, const char *prefix, const lc_tensor *tensor,
                         lc_error *error) {
    lc_keyed *items = lc_grow(set->items, set->count, sizeof *items);
    if (!items)
        return lc_out_of_memory(error);
    set->items = items;
    lc_keyed *item = &items[set->count++];
    lc_text key = {0};
    lc_text_printf(&key, "%s%s", prefix, tensor->name);
    item->tensor = tensor;
    return lc_text_finish(&key, &item->key, error);
}

lc_status lc_add_keys(const lc_record *record, lc_keyed_set *set, lc_error *error) {
    for (size_t i = 0; i < record->tensor_count; i++)
        LC_TRY(add_key(set, "", &record->tensors[i], error));
    return LC_OK;
}

lc_status lc_list_keys(lc_keyed_set *set, lc_error *error) {
    if (!set->dump)
        return lc_add_keys(&set->arrays, set, error);
    for (size_t i = 0; i < set->dump->record_count; i++) {
        const lc_record *record = &set->dump->records[i];
        char prefix[32] = "";
        if (set->dump->record_count > 1)
            snprintf(prefix, sizeof prefix, LC_CASE_PREFIX "%zu/", i);
        const lc_tensor *tensors;
        size_t count;
        LC_TRY(lc_selected_tensors(set->dump, record, &tensors, &count, error));
        for (size_t t = 0; t < count; t++)
            LC_TRY(add_key(set, prefix, &tensors[t], error));
    }
    return LC_OK;
}

lc_status lc_open_tensors(lc_context *context, const lc_tensor_set *given, const char *label,
                          void *stream, lc_keyed_set *set, lc_error *error) {
    lc_tensor_set input = lc_file_tensors(NULL);
    LC_TRY(lc_adopt_struct(&input, sizeof input, given, "lc_tensor_set", error));
    set->gpu = LC_NO_GPU;
    set->label = input.path ? input.path : label;
    const lc_read_options options = lc_context_read_options(context);
    if (input.path)
        return lc_dump_open(set->label, &options, &set->dump, error);
    const lc_status status =
        lc_borrow_arrays(input.arrays, input.array_count, stream, &set->arrays, &set->gpu, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", label);
    return status;
}

lc_status lc_open_keyed_set(lc_context *context, const lc_tensor_set *given, const char *label,
                            void *stream, lc_keyed_set *set, lc_error *error) {
    LC_TRY(lc_open_tensors(context, given, label, stream, set, error));
    return lc_list_keys(set, error);
}

void lc_close_keyed_set(lc_keyed_set *set) {
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i].key);
    free(set->items);
    lc_record_free(&set->arrays);
    lc_record_free(&set->decoding.parts);
    lc_dump_close(set->dump);
}

int lc_compare_keys(const char *a, const char *b) {
    return strverscmp(a, b);
}

static int compare_items(const void *a, const void *b) {
    return lc_compare_keys(((const lc_keyed *)a)->key, ((const lc_keyed *)b)->key);
}

lc_status lc_settle_keys(const lc_tensor_rules *rules, bool is_port, lc_keyed_set *set,
                         lc_error *error) {
    for (size_t i = set->count; i-- > 0;) {
        lc_keyed *item = &set->items[i];
        bool is_ignored = lc_is_ignored(rules, item->key);
        if (is_port) {
            char *renamed;
            LC_TRY(lc_rename_key(rules, item->key, &renamed, error));
            free(item->key);
            item->key = renamed;
            is_ignored |= lc_is_ignored(rules, renamed);
        }
        if (is_ignored) {
            free(item->key);
            *item = set->items[--set->count];
            set->ignored_count++;
        }
    }
    if (set->count)
        qsort(set->items, set->count, sizeof *set->items, compare_items);
    for (size_t i = 1; i < set->count; i++)
        if (strcmp(set->items[i - 1].key, set->items[i].key) == 0)
            return lc_fail(error, LC_ERROR_ARGUMENT, "%s: '%s' and '%s' both have the key '%s'",
                           set->label, set->items[i - 1].tensor->name, set->items[i].tensor->name,
                           set->items[i].key);
    return LC_OK;
}

lc_keyed *lc_find_key(const lc_keyed_set *set, const char *key) {
    const lc_keyed wanted = {.key = (char *)key};
    return set->count ? bsearch(&wanted, set->items, set->count, sizeof wanted, compare_items)
                      : NULL;
}
