#include "host/diagnose/renaming.h"

#include "host/tensors/keyed.h"

#include <stdlib.h>

static lc_status take_keys(lc_keyed_set *keys, lc_record *record, lc_error *error) {
    for (size_t i = 0; i < record->tensor_count; i++)
        *(char *)record->tensors[i].name = '\0';
    for (lc_keyed *item = keys->items; item < keys->items + keys->count; item++) {
        char *name = strdup(item->key);
        if (!name)
            return lc_out_of_memory(error);
        free((void *)item->tensor->name);
        record->tensors[item->tensor - record->tensors].name = name;
    }
    return LC_OK;
}

static lc_status rename_side(const lc_tensor_rules *rules, lc_side *side, bool is_port,
                             lc_error *error) {
    lc_status status = LC_OK;
    for (size_t i = 0; lc_side_is_open(side) && i < side->dump->record_count && status == LC_OK;
         i++) {
        lc_record *record = &side->dump->records[i];
        lc_keyed_set keys = {.label = side->dump->path};
        status = lc_add_keys(record, &keys, error);
        status = status == LC_OK ? lc_settle_keys(rules, is_port, &keys, error) : status;
        status = status == LC_OK ? take_keys(&keys, record, error) : status;
        lc_close_keyed_set(&keys);
    }
    return status;
}

static lc_status keep_names(const lc_dump *port, lc_stored_names *stored, lc_error *error) {
    if (!(stored->records = lc_allocate((int64_t)port->record_count, sizeof *stored->records)))
        return lc_out_of_memory(error);
    stored->record_count = port->record_count;
    for (size_t i = 0; i < port->record_count; i++) {
        for (size_t t = 0; t < port->records[i].tensor_count; t++)
            lc_add_message(&stored->records[i], "%s", port->records[i].tensors[t].name);
        if (stored->records[i].failed)
            return lc_out_of_memory(error);
    }
    return LC_OK;
}

static lc_status apply_rules(lc_tensor_rules *rules, lc_sides *sides, lc_messages *warnings,
                             lc_error *error) {
    if (rules->rules.count)
        lc_add_message(warnings, "%s: only `rename` and `ignore` apply here", rules->path);
    for (size_t i = 0; i < rules->rules.count; i++)
        rules->rules.items[i].was_matched = true;
    LC_TRY(rename_side(rules, &sides->golden, false, error));
    LC_TRY(rename_side(rules, &sides->port, true, error));
    LC_TRY(lc_check_patterns_used(rules, error));
    return rename_side(rules, &sides->floor, false, error);
}

lc_status lc_apply_name_rules(const char *path, lc_sides *sides, lc_stored_names *stored,
                              lc_messages *warnings, lc_error *error) {
    if (!path)
        return LC_OK;
    LC_TRY(keep_names(sides->port.dump, stored, error));
    lc_tensor_rules rules = {0};
    lc_status status = lc_load_tensor_rules(path, &rules, error);
    if (status == LC_OK)
        status = apply_rules(&rules, sides, warnings, error);
    lc_free_tensor_rules(&rules);
    return status;
}

void lc_free_stored_names(lc_stored_names *stored) {
    for (size_t i = 0; i < stored->record_count; i++)
        lc_messages_free(&stored->records[i]);
    free(stored->records);
}
