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

static inline int64_t lc_json_offset(const lc_json_cursor *cursor) {
    return cursor->end_offset - (cursor->end - cursor->next);
}

void lc_json_seek(lc_json_cursor *cursor, int64_t offset);

/* Makes sure that the buffer has something unread. False at the end of the file. */
bool lc_json_fill(lc_json_cursor *cursor);

/* Makes the buffer hold the next `length` bytes, or all that the file has left. */
static inline void lc_json_look_ahead(lc_json_cursor *cursor, int length) {
    if (cursor->end - cursor->next >= length || cursor->end_offset >= cursor->file->size)
        return;
    cursor->end_offset = lc_json_offset(cursor);
    cursor->next = cursor->end = cursor->buffer;
    lc_json_fill(cursor);
}

int lc_json_skip_space(lc_json_cursor *cursor);

/* Skips white space and returns the next byte without taking it, or LC_JSON_END. */
static inline int lc_json_peek(lc_json_cursor *cursor) {
    return cursor->next<cursor->end && * cursor->next> ' ' ? *cursor->next
                                                           : lc_json_skip_space(cursor);
}

/* Skips white space, and then `byte` if that comes next. */
static inline bool lc_json_take(lc_json_cursor *cursor, char byte) {
    const bool found = lc_json_peek(cursor) == byte;
    cursor->next += found;
    return found;
}

/* Reports that the next byte, or the end of the file, is not what was `expected`. */
void lc_json_set_unexpected(lc_json_cursor *cursor, const char *expected, lc_error *error);
#define lc_json_unexpected(cursor, expected, error)                                                \
    (lc_json_set_unexpected(cursor, expected, error), LC_ERROR_FORMAT)

/* Reads a string and resolves its escapes, for free(). */
lc_status lc_json_read_string(lc_json_cursor *cursor, char **string, lc_error *error);

/* Skips an object or an array, checking only that its brackets and quotes pair up. */
lc_status lc_json_skip_container(lc_json_cursor *cursor, lc_error *error);

/* Passes over a string from just after its opening quote. */
lc_status lc_json_skip_string(lc_json_cursor *cursor, lc_error *error);

/* Runs `read` on a cursor of its own, and adds the place to the message of a syntax error. */
lc_status lc_json_walk(const lc_file *file,
                       lc_status (*read)(lc_json_cursor *cursor, void *user, lc_error *error),
                       void *user, lc_error *error);

/* Puts "line L, byte B: " before the message. It rereads the file up to `offset`, so that
 * nothing has to count lines while all goes well. */
void lc_json_prefix_place(const lc_file *file, int64_t offset, lc_error *error);

#endif
