/* MaxText's JSONL. A golden file is one object a prompt. A port file is one list of objects a
 * run, and only the last run is current. Line breaks are plain white space, so that
 * pretty-printed files read the same. */
#include "golden/json/json_array.h"
#include "golden/json/json_values.h"
#include "golden/json/readers.h"
#include "golden/json/trtexec.h"
#include "golden/names.h"

#include <stdlib.h>
#include <string.h>

/* Each member repeats its object's name, which would let a small file fill the memory. */
#define MAX_PARENT_NAME 512

/* The first byte that follows the opening brackets at the cursor, which stays where it is. */
static int peek_first_element(lc_json_cursor *cursor) {
    const int64_t start = lc_json_offset(cursor);
    while (lc_json_take(cursor, '['))
        continue;
    const int byte = lc_json_peek(cursor);
    lc_json_seek(cursor, start);
    return byte;
}

static bool holds_logits(const char *key) {
    return lc_has_suffix(key, lc_name_text(LC_NAME_LOGITS));
}

static lc_status read_tensor(lc_json_cursor *cursor, lc_record *record, const char *key,
                             lc_error *error) {
    lc_json_index index;
    const lc_status status = strcmp(key, "values") == 0 && lc_skip_trtexec_remark(cursor)
                                 ? lc_index_opened_json_list(cursor, &index, error)
                                 : lc_index_json_array(cursor, &index, error);
    if (status != LC_OK) {
        free(index.marks);
        return status;
    }
    if (holds_logits(key))
        index.dtype = LC_DTYPE_F32;
    lc_source source;
    LC_TRY(lc_open_json_source(cursor->file, key, &index, &source, error));
    return lc_record_add_tensor(record, key, &index.shape, &source, error);
}

static lc_status read_metadata(lc_json_cursor *cursor, lc_record *record, const char *key,
                               lc_error *error) {
    char *value;
    LC_TRY(lc_json_read_string(cursor, &value, error));
    const lc_status status = lc_record_add_metadata(record, key, value, error);
    free(value);
    return status;
}

/* A record that is being read. Nested objects add to it, with their names joined by dots. */
typedef struct record_reader {
    lc_json_cursor *cursor;
    lc_dump *dump;
    lc_record *record;
    lc_messages names;
    int depth;
    bool has_named_failure;
} record_reader;

static lc_status read_object(record_reader *self, const char *parent, lc_error *error);

static lc_status leave_out(record_reader *self, const char *name, lc_error *error) {
    lc_dump_leave_out(self->dump, name, "it is not an array of numbers");
    return lc_json_skip_container(self->cursor, error);
}

/* Nested objects are often settings, whose ragged or mixed lists must not spoil the file. */
static lc_status read_nested_list(record_reader *self, const char *name, lc_error *error) {
    const int64_t start = lc_json_offset(self->cursor);
    const lc_status status = read_tensor(self->cursor, self->record, name, error);
    if (status != LC_ERROR_FORMAT)
        return status;
    lc_json_seek(self->cursor, start);
    return leave_out(self, name, error);
}

static lc_status read_value(record_reader *self, const char *name, lc_error *error) {
    lc_json_cursor *cursor = self->cursor;
    const int byte = lc_json_peek(cursor);
    const int element = peek_first_element(cursor);
    if (byte != 'n' && element != '"' && element != '{')
        return self->depth > 1 && byte == '[' ? read_nested_list(self, name, error)
                                              : read_tensor(cursor, self->record, name, error);
    if (lc_name_of(name) == LC_NAME_LOGITS)
        return lc_fail(error, LC_ERROR_FORMAT, "expected an array of numbers, found %s",
                       byte == 'n'      ? "null"
                       : element == '"' ? "a string"
                                        : "an object");
    self->dump->null_count += byte == 'n';
    if (byte == 'n')
        return lc_json_take_null(cursor) ? LC_OK : lc_json_unexpected(cursor, "a value", error);
    if (byte == '"')
        return read_metadata(cursor, self->record, name, error);
    if (!lc_must_be_array(name) && lc_json_take(cursor, '{'))
        return read_object(self, name, error);
    return leave_out(self, name, error);
}

static lc_status read_member(record_reader *self, const char *parent, const char *key,
                             lc_error *error) {
    if (parent && strlen(parent) > MAX_PARENT_NAME)
        return lc_fail(error, LC_ERROR_LIMIT, "exceeds the object name limit of %d bytes",
                       MAX_PARENT_NAME);
    lc_add_message(&self->names, "%s%s%s", parent ? parent : "", parent ? "." : "", key);
    if (self->names.failed)
        return lc_out_of_memory(error);
    if (!lc_json_take(self->cursor, ':'))
        return lc_json_unexpected(self->cursor, "':'", error);
    return read_value(self, self->names.items[self->names.count - 1], error);
}

/* From just after the opening brace. */
static lc_status read_object(record_reader *self, const char *parent, lc_error *error) {
    lc_json_cursor *cursor = self->cursor;
    if (self->depth == LC_MAX_NESTING)
        return lc_fail(error, LC_ERROR_LIMIT, "exceeds the nesting limit of %d", LC_MAX_NESTING);
    if (lc_json_take(cursor, '}'))
        return LC_OK;
    self->depth++;
    do {
        char *key;
        LC_TRY(lc_json_read_string(cursor, &key, error));
        const lc_status status = read_member(self, parent, key, error);
        /* Once only: a prefix for each level would push the cause out of the message. */
        if (status != LC_OK && !self->has_named_failure)
            lc_prefix_error(error, "'%.100s%s%.100s'", parent ? parent : "", parent ? "." : "",
                            key);
        self->has_named_failure = status != LC_OK;
        free(key);
        LC_TRY(status);
    } while (lc_json_take(cursor, ','));
    self->depth--;
    return lc_json_take(cursor, '}') ? LC_OK : lc_json_unexpected(cursor, "',' or '}'", error);
}

static lc_status read_record(lc_json_cursor *cursor, lc_dump *dump, lc_error *error) {
    if (!lc_json_take(cursor, '{'))
        return lc_json_unexpected(cursor, "a record", error);
    record_reader self = {.cursor = cursor, .dump = dump};
    LC_TRY(lc_dump_add_record(dump, &self.record, error));
    lc_status status = read_object(&self, NULL, error);
    if (status == LC_OK)
        status = lc_check_unique_names((const char **)self.names.items, self.names.count, error);
    lc_messages_free(&self.names);
    return status;
}

static lc_status read_run(lc_json_cursor *cursor, lc_dump *dump, lc_error *error) {
    if (!lc_json_take(cursor, '['))
        return lc_json_unexpected(cursor, "another list of records", error);
    if (lc_json_take(cursor, ']'))
        return LC_OK;
    do
        LC_TRY(read_record(cursor, dump, error));
    while (lc_json_take(cursor, ','));
    return lc_json_take(cursor, ']') ? LC_OK : lc_json_unexpected(cursor, "',' or ']'", error);
}

static lc_status read_last_run(lc_json_cursor *cursor, lc_dump *dump, lc_error *error) {
    size_t runs = 0;
    for (; lc_json_peek(cursor) != LC_JSON_END; runs++) {
        lc_dump_clear_records(dump);
        LC_TRY(read_run(cursor, dump, error));
    }
    if (dump->record_count == 0)
        return lc_fail(error, LC_ERROR_FORMAT, "the last list of records is empty");
    if (runs > 1)
        lc_add_message(&dump->notes, "%s holds %zu runs, one a line; using the last line",
                       dump->path, runs);
    return lc_join_trtexec_outputs(dump, error);
}

static lc_status read_bare_array(lc_json_cursor *cursor, lc_dump *dump, lc_error *error) {
    lc_record *record;
    LC_TRY(lc_dump_add_record(dump, &record, error));
    LC_TRY(read_tensor(cursor, record, LC_UNNAMED, error));
    if (lc_json_peek(cursor) != LC_JSON_END)
        return lc_json_unexpected(cursor, "the end of the file", error);
    return LC_OK;
}

lc_status lc_read_jsonl(lc_json_cursor *cursor, void *user, lc_error *error) {
    lc_dump *dump = user;
    if (lc_json_peek(cursor) == '[') {
        const int element = peek_first_element(cursor);
        return element == '{' || element == ']' ? read_last_run(cursor, dump, error)
                                                : read_bare_array(cursor, dump, error);
    }
    do
        LC_TRY(read_record(cursor, dump, error));
    while (lc_json_peek(cursor) != LC_JSON_END);
    return LC_OK;
}
