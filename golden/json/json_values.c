#include "golden/json/json_values.h"

#include "core/decimal.h"

#include <math.h>
#include <stdlib.h>

#define MAX_NUMBER_LENGTH 400

lc_status lc_json_read_word(lc_json_cursor *cursor, lc_json_word *word, lc_error *error) {
    if (lc_json_peek(cursor) == '"') {
        lc_json_look_ahead(cursor, sizeof word->text);
        const char *const start = cursor->next + 1, *const end = cursor->end;
        for (size_t i = 0; i < sizeof word->text && start + i < end; i++) {
            if (start[i] == '"') {
                word->text[word->length = i] = '\0';
                cursor->next = start + i + 1;
                return LC_OK;
            }
            if (start[i] == '\\' || (uint8_t)start[i] < ' ')
                break;
            word->text[i] = start[i];
        }
    }
    char *text;
    LC_TRY(lc_json_read_string(cursor, &text, error));
    word->length = strlen(text) < sizeof word->text ? strlen(text) : 0;
    memcpy(word->text, text, word->length);
    word->text[word->length] = '\0';
    free(text);
    return LC_OK;
}

static bool take_literal(lc_json_cursor *cursor, const char *literal) {
    if (lc_json_peek(cursor) != *literal)
        return false;
    const int length = (int)strlen(literal);
    lc_json_look_ahead(cursor, length);
    const bool found =
        cursor->end - cursor->next >= length && memcmp(cursor->next, literal, (size_t)length) == 0;
    cursor->next += found ? length : 0;
    return found;
}

bool lc_json_take_null(lc_json_cursor *cursor) {
    return take_literal(cursor, "null");
}

lc_status lc_json_read_number(lc_json_cursor *cursor, double *number, lc_error *error) {
    *number = NAN;
    if (lc_json_take_null(cursor))
        return LC_OK;
    lc_json_look_ahead(cursor, MAX_NUMBER_LENGTH);
    const char *after = lc_parse_double(cursor->next, cursor->end, number);
    if (!after)
        return lc_json_unexpected(cursor, "a number", error);
    cursor->next = after;
    return LC_OK;
}

lc_status lc_json_read_count(lc_json_cursor *cursor, int64_t *count, lc_error *error) {
    const bool is_digit = lc_json_peek(cursor) >= '0' && lc_json_peek(cursor) <= '9';
    double number = NAN;
    if (is_digit)
        LC_TRY(lc_json_read_number(cursor, &number, error));
    if (!(number < 0x1p53) || number != (double)(int64_t)number)
        return lc_fail(error, LC_ERROR_FORMAT, "expected a token id or a count");
    *count = (int64_t)number;
    return LC_OK;
}

lc_status lc_json_skip_value(lc_json_cursor *cursor, lc_error *error) {
    const int byte = lc_json_peek(cursor);
    if (lc_json_take(cursor, '"'))
        return lc_json_skip_string(cursor, error);
    if (byte == '[' || byte == '{')
        return lc_json_skip_container(cursor, error);
    if (take_literal(cursor, "true") || take_literal(cursor, "false"))
        return LC_OK;
    double number;
    return lc_json_read_number(cursor, &number, error);
}

static lc_status step(lc_json_loop *loop, bool *has_more, lc_error *error) {
    lc_json_cursor *cursor = loop->cursor;
    const bool is_object = loop->opener == '{';
    const bool is_first = ++loop->index == 0;
    if (is_first && !lc_json_take(cursor, loop->opener))
        return lc_json_take_null(cursor)
                   ? LC_OK
                   : lc_json_unexpected(cursor, is_object ? "an object" : "a list", error);
    if (lc_json_take(cursor, is_object ? '}' : ']'))
        return LC_OK;
    if (!is_first && !lc_json_take(cursor, ','))
        return lc_json_unexpected(cursor, is_object ? "',' or '}'" : "',' or ']'", error);
    if (is_object) {
        LC_TRY(lc_json_read_word(cursor, &loop->key, error));
        if (!lc_json_take(cursor, ':'))
            return lc_json_unexpected(cursor, "':'", error);
    }
    *has_more = true;
    return LC_OK;
}

bool lc_json_next(lc_json_loop *loop, lc_error *error) {
    bool has_more = false;
    loop->status = step(loop, &has_more, error);
    return has_more;
}
