/* Small JSON documents, such as headers and model configs, as cJSON trees. Number arrays of
 * any size go through golden/dump.h instead. */
#ifndef LC_GOLDEN_JSON_JSON_DOCUMENT_H
#define LC_GOLDEN_JSON_JSON_DOCUMENT_H

#include <logitcheck/base.h>

#include <cJSON.h>

/* Both skip a byte-order mark, enforce the size and nesting limits, refuse trailing text and
 * say where a syntax error is. NaN, Infinity and -Infinity are numbers, as Python writes them.
 * The caller ends with cJSON_Delete(). */
lc_status lc_parse_json(const char *text, size_t length, cJSON **document, lc_error *error);
lc_status lc_load_json(const char *path, cJSON **document, lc_error *error);

/* cJSON cuts a string at \u0000 and at a malformed \u, which could make one name pass for another.
 * This fails when `text` has either. */
lc_status lc_check_json_escapes(const char *text, size_t length, lc_error *error);

/* Returns what follows the string that opens at `quote`, or `end` when it does not close. */
const char *lc_skip_json_string(const char *quote, const char *end);

typedef struct lc_json_extent {
    size_t length;
    int64_t depth;
} lc_json_extent;

/* Of the first object or array in `text`, by its brackets alone. */
lc_json_extent lc_measure_json(const char *text, size_t length);

/* False unless `item` is a whole number, from 0 to where a double stops being exact. */
bool lc_json_count(const cJSON *item, int64_t *count);

/* The length of the UTF-8 byte-order mark that `text` starts with, or 0. */
size_t lc_byte_order_mark_length(const char *text, size_t length);

static inline bool lc_is_json_space(int byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

#endif
