/* Builds a JSON report. A failed allocation sticks, so only the end needs a check. */
#ifndef LC_HOST_REPORT_JSON_H
#define LC_HOST_REPORT_JSON_H

#include "core/text.h"

#include <cJSON.h>

#define LC_REPORT_SCHEMA 1

/* An object or a list inside a report. */
typedef struct lc_json {
    cJSON *node;
    bool *failed;
} lc_json;

/* The root object, with "schema" and "passed". `failed` must outlive it. */
lc_json lc_json_start(bool passed, bool *failed);

typedef enum lc_json_layout {
    LC_JSON_INDENTED,
    LC_JSON_ONE_LINE
} lc_json_layout;

/* ASCII that ends in a line break, for free(). Invalid UTF-8 becomes U+FFFD. A NULL tree stands for
 * one that could not be allocated. */
lc_status lc_json_print(const cJSON *tree, lc_json_layout layout, char **text, lc_error *error);

/* Frees the tree and gives its text, for free(). */
lc_status lc_json_finish(lc_json root, char **text, lc_error *error);

/* Each adds to `parent` under `key`, which is NULL when the parent is a list. */
lc_json lc_json_object(lc_json parent, const char *key);
lc_json lc_json_list(lc_json parent, const char *key);
void lc_json_null(lc_json parent, const char *key);
void lc_json_bool(lc_json parent, const char *key, bool value);
void lc_json_integer(lc_json parent, const char *key, int64_t value);
void lc_json_integers(lc_json parent, const char *key, const int64_t *values, size_t count);
void lc_json_messages(lc_json parent, const char *key, const lc_messages *messages);

/* A whole number of any size. */
void lc_json_digits(lc_json parent, const char *key, const char *digits);

/* null when negative. */
void lc_json_index(lc_json parent, const char *key, int64_t index);

/* Non-finite numbers become the strings "nan", "inf" and "-inf". */
void lc_json_number(lc_json parent, const char *key, double value);

/* A list of such numbers, which may be millions. */
void lc_json_numbers(lc_json parent, const char *key, double (*at)(const void *, int64_t),
                     const void *values, int64_t count);

/* null for NULL. A NUL is printed as U+FFFD. */
void lc_json_string(lc_json parent, const char *key, const char *string);
void lc_json_bytes(lc_json parent, const char *key, const char *bytes, size_t length);

#endif
