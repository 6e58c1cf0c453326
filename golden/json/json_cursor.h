/* Walks once through a JSON file of any size, holding only a small buffer of it. */
#ifndef LC_GOLDEN_JSON_JSON_CURSOR_H
#define LC_GOLDEN_JSON_JSON_CURSOR_H

#include "core/error.h"
#include "golden/io/file.h"

#define LC_JSON_END (-1)

typedef struct lc_json_cursor {
    const lc_file *file;
    char *buffer;
    const char *next, *end; /* the unread part of the buffer */
    int64_t end_offset;     /* where `end` is in the file */
    /* A failed read looks like the end of the file. Check this before reporting anything else. */
    lc_error read_failure;
} lc_json_cursor;

/* Starts after any byte-order mark. Close the cursor even when this fails. */
lc_status lc_json_cursor_open(lc_json_cursor *cursor, const lc_file *file, lc_error *error);
void lc_json_cursor_close(lc_json_cursor *cursor);

static inline int64_t lc_json_offset(const lc_json_cursor *cursor) {
    return cursor->end_offset - (cursor->end - cursor->next);
}

void lc_json_seek(lc_json_cursor *cursor, int64_t offset);

/* Makes sure that the buffer has something unread. False at the end of the file. */
bool lc_json_fill(lc_json_cursor *cursor);

/* Skips white space and returns the next byte without taking it, or LC_JSON_END. */
int lc_json_peek(lc_json_cursor *cursor);

/* Skips white space, and then `byte` if that comes next. */
bool lc_json_take(lc_json_cursor *cursor, char byte);

/* Reports that the next byte, or the end of the file, is not what was `expected`. */
void lc_json_set_unexpected(lc_json_cursor *cursor, const char *expected, lc_error *error);
#define lc_json_unexpected(cursor, expected, error)                                                \
    (lc_json_set_unexpected(cursor, expected, error), LC_ERROR_FORMAT)

/* Reads a string and resolves its escapes, for free(). */
lc_status lc_json_read_string(lc_json_cursor *cursor, char **string, lc_error *error);

/* Skips an object or an array, checking only that its brackets and quotes pair up. */
lc_status lc_json_skip_container(lc_json_cursor *cursor, lc_error *error);

/* Puts "line L, byte B: " before the message. It rereads the file up to `offset`, so that
 * nothing has to count lines while all goes well. */
void lc_json_prefix_place(const lc_file *file, int64_t offset, lc_error *error);

#endif
