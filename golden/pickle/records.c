/* Flattens a pickle's data into records of named tensors and metadata. */
#include "golden/names.h"
#include "golden/pickle/stages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Roughly what a tensor costs, with its source, and what looking at a value costs. */
enum {
    ENTRY_BYTES = 400,
    ENTRY_STEPS = 8
};

#define NOT_RECTANGULAR "it is not one rectangular array of numbers"

typedef struct flattener {
    lc_pickle *pickle;
    const lc_storages *storages;
    lc_dump *dump;
    lc_record *record;
    int64_t step_count; /* of the record's `logits`, where those are a list */
    char name[4096];
} flattener;

static const char *name_of(const flattener *self) {
    return self->name[0] ? self->name : LC_UNNAMED;
}

static lc_status count_entry(flattener *self, size_t extra_bytes, lc_error *error) {
    return lc_pickle_use_memory(self->pickle, ENTRY_BYTES + strlen(self->name) + extra_bytes,
                                error);
}

static lc_status leave_out(flattener *self, const char *reason, lc_error *error) {
    LC_TRY(count_entry(self, 0, error));
    lc_dump_leave_out(self->dump, name_of(self), reason);
    return LC_OK;
}

static lc_status add_metadata(flattener *self, const char *text, lc_error *error) {
    LC_TRY(count_entry(self, strlen(text), error));
    return lc_record_add_metadata(self->record, name_of(self), text, error);
}

static lc_status add_text(flattener *self, lc_value string, lc_error *error) {
    const lc_file_range *range = &string.object->range;
    char *text;
    LC_TRY(lc_pickle_use_steps(self->pickle, range->size, error));
    LC_TRY(lc_file_read_text(range->file, range->offset, range->size, &text, error));
    lc_status status;
    if (strlen(text) != (size_t)range->size)
        status = leave_out(self, "its text holds a NUL", error);
    else if (string.kind == LC_VALUE_OLD_STRING && !lc_is_utf8(text, (size_t)range->size))
        status = leave_out(self, "it is raw bytes", error);
    else
        status = add_metadata(self, text, error);
    free(text);
    return status;
}

static lc_status find_storage(const flattener *self, lc_value key, lc_stored_array *array,
                              lc_error *error) {
    lc_word word;
    lc_file_range range = {0};
    LC_TRY(lc_read_word(key, &word, error));
    if (self->storages)
        LC_TRY(self->storages->find(self->storages->user, word.text, &range, error));
    if (!range.file)
        return lc_fail(error, LC_ERROR_FORMAT, "storage '%s' is not in the file", word.text);
    if (range.size != array->storage.size)
        return lc_fail(error, LC_ERROR_FORMAT, "storage '%s' has %" PRId64 " bytes, not %" PRId64,
                       word.text, range.size, array->storage.size);
    array->storage = range;
    array->is_big_endian = self->storages->is_big_endian;
    return LC_OK;
}

static lc_status add_stored(flattener *self, const lc_stored_array *array, lc_error *error) {
    LC_TRY(count_entry(self, 0, error));
    return lc_add_stored_array(self->pickle->loader, name_of(self), array, error);
}

static lc_status add_array(flattener *self, const lc_pickled_array *array, lc_error *error) {
    if (!array->is_complete)
        return lc_bad_pickle(error, "an array has no data");
    if (!array->type.is_supported) {
        char reason[96];
        snprintf(reason, sizeof reason, "dtype '%s' is not supported", array->type.name);
        return leave_out(self, reason, error);
    }
    lc_stored_array stored = array->stored;
    lc_status status = LC_OK;
    if (lc_is_string(array->storage_key))
        status = find_storage(self, array->storage_key, &stored, error);
    if (status == LC_OK)
        status = add_stored(self, &stored, error);
    if (status != LC_OK)
        lc_prefix_error(error, "'%s'", name_of(self));
    return status;
}

static lc_status add_number(flattener *self, lc_value number, lc_error *error) {
    lc_stored_array array;
    bool is_array;
    LC_TRY(lc_store_numbers(self->pickle, number, &array, &is_array, error));
    return add_stored(self, &array, error);
}

static lc_status add_value(flattener *self, lc_value value, int depth, lc_error *error);

static lc_status add_child(flattener *self, lc_value key, lc_value child, int depth,
                           lc_error *error) {
    lc_word word;
    if (key.kind == LC_VALUE_INTEGER || key.kind == LC_VALUE_BOOL)
        snprintf(word.text, sizeof word.text, "%" PRId64, key.integer);
    else if (lc_is_string(key))
        LC_TRY(lc_read_word(key, &word, error));
    else
        return lc_fail(error, LC_ERROR_FORMAT,
                       "a dict has a key that is not a string or an integer");
    const size_t length = strlen(self->name), room = sizeof self->name - length;
    if ((size_t)snprintf(self->name + length, room, "%s%s", depth ? "." : "", word.text) >= room)
        return lc_fail(error, LC_ERROR_LIMIT, "a joined name exceeds the limit of %zu bytes",
                       sizeof self->name - 1);
    const lc_status status = add_value(self, child, depth + 1, error);
    self->name[length] = '\0';
    return status;
}

static lc_status add_sequence(flattener *self, lc_value sequence, int depth, lc_error *error) {
    lc_stored_array array;
    bool is_array;
    LC_TRY(lc_store_numbers(self->pickle, sequence, &array, &is_array, error));
    if (is_array)
        return add_stored(self, &array, error);
    /* These may be the steps of generate(), which are joined once the record is whole. */
    if (lc_name_of(self->name) == LC_NAME_LOGITS)
        self->step_count = lc_max((int64_t)lc_item_count(sequence), 1);
    else if (lc_must_be_array(self->name))
        LC_TRY(leave_out(self, NOT_RECTANGULAR, error));
    LC_TRY(lc_pickle_use_steps(self->pickle, (int64_t)lc_item_count(sequence), error));
    for (size_t i = 0; i < lc_item_count(sequence); i++)
        if (lc_item(sequence, i).kind == LC_VALUE_RUN)
            return leave_out(self, "it mixes numbers with other things", error);
    for (size_t i = 0; i < lc_item_count(sequence); i++)
        LC_TRY(add_child(self, (lc_value){.kind = LC_VALUE_INTEGER, .integer = (int64_t)i},
                         lc_item(sequence, i), depth, error));
    return LC_OK;
}

static lc_status add_value(flattener *self, lc_value value, int depth, lc_error *error) {
    if (depth > LC_MAX_NESTING)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "the pickle contains itself or exceeds the nesting limit of %d",
                       LC_MAX_NESTING);
    LC_TRY(lc_pickle_use_steps(self->pickle, ENTRY_STEPS, error));
    if (value.kind == LC_VALUE_NONE)
        return LC_OK;
    if (value.kind == LC_VALUE_ARRAY || value.kind == LC_VALUE_STORAGE)
        return add_array(self, &value.object->array, error);
    if (lc_is_sequence(value))
        return add_sequence(self, value, depth, error);
    if (lc_must_be_array(self->name))
        LC_TRY(leave_out(self, "it is not an array", error));
    /* As metadata, a scale or a loss would never be compared. */
    if (lc_is_plain_number(value.kind))
        return lc_must_be_array(self->name) ? LC_OK : add_number(self, value, error);
    switch (value.kind) {
    case LC_VALUE_DICT:
        for (size_t i = 0; i < value.object->values.count; i += 2)
            LC_TRY(add_child(self, value.object->values.items[i], value.object->values.items[i + 1],
                             depth, error));
        return LC_OK;
    case LC_VALUE_TEXT:
    case LC_VALUE_OLD_STRING:
        return add_text(self, value, error);
    case LC_VALUE_DTYPE:
        return add_metadata(self, value.object->type.name, error);
    case LC_VALUE_OPAQUE:
        return leave_out(self, value.what, error);
    default:
        return leave_out(self, "it is raw bytes, a class or a function", error);
    }
}

static lc_status add_record(flattener *self, lc_value value, lc_error *error) {
    LC_TRY(count_entry(self, 0, error));
    LC_TRY(lc_dump_add_record(self->dump, &self->record, error));
    self->step_count = 0;
    LC_TRY(add_value(self, value, 0, error));
    if (self->step_count)
        LC_TRY(lc_join_steps(self->record, self->step_count, error));
    if (self->step_count && !lc_record_named(self->record, LC_NAME_LOGITS))
        lc_dump_leave_out(self->dump, lc_name_text(LC_NAME_LOGITS), NOT_RECTANGULAR);
    /* {"a.b": x, "a": {"b": y}} gives two entries one name. */
    return lc_check_record_names(self->record, error);
}

lc_status lc_add_pickled_records(lc_pickle *pickle, lc_value root, const lc_storages *storages,
                                 lc_error *error) {
    flattener self = {.pickle = pickle, .storages = storages, .dump = pickle->loader->dump};
    size_t dicts = 0;
    while (lc_item(root, dicts).kind == LC_VALUE_DICT)
        dicts++;
    if (dicts == 0 || dicts < lc_item_count(root))
        return add_record(&self, root, error);
    for (size_t i = 0; i < dicts; i++)
        LC_TRY(add_record(&self, lc_item(root, i), error));
    return LC_OK;
}
