#include "golden/json/json_cursor.h"

#include "core/memory.h"
#include "core/text.h"
#include "golden/json/json_document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Small enough to stay in the second-level cache between the read and the scan. */
#define BUFFER_BYTES (128 << 10)

static lc_status open_cursor(lc_json_cursor *cursor, const lc_file *file, lc_error *error) {
    *cursor = (lc_json_cursor){.file = file, .buffer = malloc(BUFFER_BYTES)};
    if (!cursor->buffer)
        return lc_out_of_memory(error);
    cursor->next = cursor->end = cursor->buffer;
    if (lc_json_fill(cursor))
        cursor->next +=
            lc_byte_order_mark_length(cursor->next, (size_t)(cursor->end - cursor->next));
    return LC_OK;
}

lc_status lc_json_walk(const lc_file *file,
                       lc_status (*read)(lc_json_cursor *cursor, void *user, lc_error *error),
                       void *user, lc_error *error) {
    lc_json_cursor cursor;
    LC_TRY(open_cursor(&cursor, file, error));
    lc_status status = read(&cursor, user, error);
    if (cursor.read_failure.status != LC_OK)
        status = lc_fail(error, cursor.read_failure.status, "%s", cursor.read_failure.message);
    else if (status == LC_ERROR_FORMAT || status == LC_ERROR_LIMIT)
        lc_json_prefix_place(file, lc_json_offset(&cursor), error);
    free(cursor.buffer);
    return status;
}

void lc_json_seek(lc_json_cursor *cursor, int64_t offset) {
    const int64_t before_end = cursor->end_offset - offset;
    if (before_end >= 0 && before_end <= cursor->end - cursor->buffer) {
        cursor->next = cursor->end - before_end;
    } else {
        cursor->next = cursor->end = cursor->buffer;
        cursor->end_offset = offset;
    }
}

bool lc_json_fill(lc_json_cursor *cursor) {
    if (cursor->next < cursor->end)
        return true;
    const int64_t size = lc_min(BUFFER_BYTES, cursor->file->size - cursor->end_offset);
    if (size <= 0 || cursor->read_failure.status != LC_OK ||
        lc_file_read(cursor->file, cursor->end_offset, (size_t)size, cursor->buffer,
                     &cursor->read_failure) != LC_OK)
        return false;
    cursor->next = cursor->buffer;
    cursor->end = cursor->buffer + size;
    cursor->end_offset += size;
    return true;
}

int lc_json_skip_space(lc_json_cursor *cursor) {
    for (; lc_json_fill(cursor); cursor->next++)
        if (!lc_is_json_space(*cursor->next))
            return (uint8_t)*cursor->next;
    return LC_JSON_END;
}

void lc_json_set_unexpected(lc_json_cursor *cursor, const char *expected, lc_error *error) {
    const int byte = lc_json_peek(cursor);
    if (byte == LC_JSON_END)
        lc_set_error(error, LC_ERROR_FORMAT, "truncated: the file ends where %s should follow",
                     expected);
    else if (byte > ' ' && byte <= '~')
        lc_set_error(error, LC_ERROR_FORMAT, "expected %s, found '%c'", expected, byte);
    else
        lc_set_error(error, LC_ERROR_FORMAT, "expected %s, found byte 0x%02x", expected, byte);
}

lc_status lc_json_skip_string(lc_json_cursor *cursor, lc_error *error) {
    bool is_escaped = false;
    while (cursor->next < cursor->end || lc_json_fill(cursor)) {
        const char byte = *cursor->next;
        if (byte == '\n')
            return lc_fail(error, LC_ERROR_FORMAT, "truncated: the line ends inside a string");
        if (byte == '\0')
            return lc_fail(error, LC_ERROR_FORMAT, "a NUL byte inside a string");
        cursor->next++;
        if (byte == '"' && !is_escaped)
            return LC_OK;
        is_escaped = byte == '\\' && !is_escaped;
    }
    return lc_json_unexpected(cursor, "the rest of a string", error);
}

static lc_status decode_string(const char *quoted, size_t length, char **string, lc_error *error) {
    LC_TRY(lc_check_json_escapes(quoted, length, error));
    cJSON *parsed;
    const lc_status status = lc_parse_json(quoted, length, &parsed, error);
    if (status != LC_OK)
        return status == LC_ERROR_FORMAT ? lc_fail(error, status, "a string has an invalid escape")
                                         : status;
    *string = strdup(parsed->valuestring);
    cJSON_Delete(parsed);
    return *string ? LC_OK : lc_out_of_memory(error);
}

lc_status lc_json_read_string(lc_json_cursor *cursor, char **string, lc_error *error) {
    if (!lc_json_take(cursor, '"'))
        return lc_json_unexpected(cursor, "a string", error);
    const int64_t start = lc_json_offset(cursor) - 1;
    LC_TRY(lc_json_skip_string(cursor, error));
    const int64_t length = lc_json_offset(cursor) - start;
    char *quoted;
    LC_TRY(lc_file_read_text(cursor->file, start, length, &quoted, error));
    const lc_status status = quoted[0] == '"'
                                 ? decode_string(quoted, (size_t)length, string, error)
                                 : lc_fail(error, LC_ERROR_IO, "changed while it was being read");
    free(quoted);
    return status;
}

lc_status lc_json_skip_container(lc_json_cursor *cursor, lc_error *error) {
    char closers[LC_MAX_NESTING];
    int depth = 0;
    do {
        const int byte = lc_json_peek(cursor);
        const bool closes = byte == ']' || byte == '}';
        if (byte == LC_JSON_END || (closes && (depth == 0 || byte != closers[--depth])))
            return lc_json_unexpected(cursor, "a matching bracket", error);
        cursor->next++;
        if (byte == '"') {
            LC_TRY(lc_json_skip_string(cursor, error));
        } else if (byte == '[' || byte == '{') {
            if (depth == LC_MAX_NESTING)
                return lc_fail(error, LC_ERROR_LIMIT, "exceeds the nesting limit of %d", depth);
            closers[depth++] = byte == '[' ? ']' : '}';
        }
    } while (depth > 0);
    return LC_OK;
}

void lc_json_prefix_place(const lc_file *file, int64_t offset, lc_error *error) {
    char buffer[1 << 16];
    int64_t line = 1;
    for (int64_t done = 0; done < offset; done += sizeof buffer) {
        const size_t size = (size_t)lc_min(sizeof buffer, offset - done);
        if (lc_file_read(file, done, size, buffer, NULL) != LC_OK)
            break;
        for (size_t i = 0; i < size; i++)
            line += buffer[i] == '\n';
    }
    lc_prefix_error(error, "line %" PRId64 ", byte %" PRId64, line, offset);
}
