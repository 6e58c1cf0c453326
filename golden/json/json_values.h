/* Reads JSON of a known layout value by value, without building a tree. */
#ifndef LC_GOLDEN_JSON_JSON_VALUES_H
#define LC_GOLDEN_JSON_JSON_VALUES_H

#include "golden/json/json_cursor.h"

#include <string.h>

/* A key or a name. One that is too long for it is read as the empty string. */
typedef struct lc_json_word {
    char text[256];
    size_t length;
} lc_json_word;

#define lc_json_word_is(word, literal)                                                             \
    ((word).length == sizeof(literal) - 1 && memcmp((word).text, literal, sizeof(literal) - 1) == 0)

lc_status lc_json_read_word(lc_json_cursor *cursor, lc_json_word *word, lc_error *error);

/* Skips a null if that comes next. */
bool lc_json_take_null(lc_json_cursor *cursor);

/* null gives NaN, since that is how servers write it. */
lc_status lc_json_read_number(lc_json_cursor *cursor, double *number, lc_error *error);

/* A whole number that is not negative. */
lc_status lc_json_read_count(lc_json_cursor *cursor, int64_t *count, lc_error *error);

lc_status lc_json_skip_value(lc_json_cursor *cursor, lc_error *error);

/* Goes through an object or a list. A null counts as an empty one.
 *
 *     lc_json_loop loop;
 *     for (lc_json_begin(&loop, cursor, '{'); lc_json_next(&loop, error);)
 *         LC_TRY(read the value of loop.key);
 *     return loop.status;
 */
typedef struct lc_json_loop {
    lc_json_cursor *cursor;
    char opener;
    int64_t index;
    lc_status status;
    lc_json_word key;
} lc_json_loop;

static inline void lc_json_begin(lc_json_loop *loop, lc_json_cursor *cursor, char opener) {
    /* The key is left unset: clearing it would take as long as reading a small object. */
    loop->cursor = cursor;
    loop->opener = opener;
    loop->index = -1;
    loop->status = LC_OK;
}

bool lc_json_next(lc_json_loop *loop, lc_error *error);

#endif
