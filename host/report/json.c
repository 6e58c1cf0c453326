#include "host/report/json.h"

#include "core/decimal.h"
#include "core/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static lc_json add(lc_json parent, const char *key, cJSON *item) {
    const bool is_added = item && parent.node &&
                          (key ? cJSON_AddItemToObject(parent.node, key, item)
                               : cJSON_AddItemToArray(parent.node, item));
    if (!is_added) {
        cJSON_Delete(item);
        *parent.failed = true;
    }
    return (lc_json){is_added ? item : NULL, parent.failed};
}

lc_json lc_json_start(bool passed, bool *failed) {
    *failed = false;
    const lc_json root = {cJSON_CreateObject(), failed};
    lc_json_integer(root, "schema", LC_REPORT_SCHEMA);
    lc_json_bool(root, "passed", passed);
    return root;
}

/* cJSON passes on all bytes but C0 controls, and a terminal obeys more than those. */
static void add_as_ascii(lc_text *out, const char *json) {
    for (size_t left = strlen(json); left;) {
        size_t used = 0;
        while (used < left && (uint8_t)json[used] < 0x7f)
            used++;
        lc_text_append(out, json, used);
        if (used == 0) {
            uint32_t code_point = 0xfffd;
            used = (size_t)lc_max((int64_t)lc_utf8_decode(json, left, &code_point), 1);
            if (code_point > 0xffff)
                lc_text_printf(out, "\\u%04x\\u%04x", 0xd800 + ((code_point - 0x10000) >> 10),
                               0xdc00 + (code_point & 0x3ff));
            else
                lc_text_printf(out, "\\u%04x", code_point);
        }
        json += used;
        left -= used;
    }
}

/* Frees `printed`. */
static lc_status finish_printed(char *printed, char **text, lc_error *error) {
    lc_text whole = {.failed = !printed};
    if (printed)
        add_as_ascii(&whole, printed);
    lc_text_add(&whole, "\n");
    cJSON_free(printed);
    return lc_text_finish(&whole, text, error);
}

lc_status lc_json_print(const cJSON *tree, lc_json_layout layout, char **text, lc_error *error) {
    return finish_printed(
        layout == LC_JSON_INDENTED ? cJSON_Print(tree) : cJSON_PrintUnformatted(tree), text, error);
}

lc_status lc_json_finish(lc_json root, char **text, lc_error *error) {
    char *printed = *root.failed ? NULL : cJSON_Print(root.node);
    cJSON_Delete(root.node);
    return finish_printed(printed, text, error);
}

lc_json lc_json_object(lc_json parent, const char *key) {
    return add(parent, key, cJSON_CreateObject());
}

lc_json lc_json_list(lc_json parent, const char *key) {
    return add(parent, key, cJSON_CreateArray());
}

void lc_json_null(lc_json parent, const char *key) {
    add(parent, key, cJSON_CreateNull());
}

void lc_json_bool(lc_json parent, const char *key, bool value) {
    add(parent, key, cJSON_CreateBool(value));
}

/* Numbers go in as raw text: cJSON's own printing drops digits and follows the locale. */
void lc_json_digits(lc_json parent, const char *key, const char *digits) {
    add(parent, key, cJSON_CreateRaw(digits));
}

void lc_json_integer(lc_json parent, const char *key, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    lc_json_digits(parent, key, digits);
}

void lc_json_number(lc_json parent, const char *key, double value) {
    const lc_number_text number = lc_format_double(value);
    add(parent, key,
        isfinite(value) ? cJSON_CreateRaw(number.text) : cJSON_CreateString(number.text));
}

/* As one piece of text, since a node for each number would take five times the memory. */
void lc_json_numbers(lc_json parent, const char *key, double (*at)(const void *, int64_t),
                     const void *values, int64_t count) {
    lc_text list = {0};
    lc_text_add(&list, "[");
    for (int64_t i = 0; i < count; i++) {
        const double value = at(values, i);
        const char *quote = isfinite(value) ? "" : "\"";
        lc_text_printf(&list, "%s%s%s%s", i ? ", " : "", quote, lc_format_double(value).text,
                       quote);
    }
    lc_text_add(&list, "]");
    add(parent, key, list.failed ? NULL : cJSON_CreateRaw(list.data));
    lc_text_free(&list);
}

void lc_json_integers(lc_json parent, const char *key, const int64_t *values, size_t count) {
    const lc_json list = lc_json_list(parent, key);
    for (size_t i = 0; i < count; i++)
        lc_json_integer(list, NULL, values[i]);
}

void lc_json_messages(lc_json parent, const char *key, const lc_messages *messages) {
    const lc_json list = lc_json_list(parent, key);
    for (size_t i = 0; i < messages->count; i++)
        lc_json_string(list, NULL, messages->items[i]);
}

void lc_json_index(lc_json parent, const char *key, int64_t index) {
    if (index < 0)
        lc_json_null(parent, key);
    else
        lc_json_integer(parent, key, index);
}

void lc_json_string(lc_json parent, const char *key, const char *string) {
    lc_json_bytes(parent, key, string, string ? strlen(string) : 0);
}

void lc_json_bytes(lc_json parent, const char *key, const char *bytes, size_t length) {
    if (!bytes) {
        lc_json_null(parent, key);
        return;
    }
    lc_text string = {0};
    lc_text_append(&string, bytes, length);
    for (size_t i = 0; i < string.length; i++)
        if (string.data[i] == '\0') /* which would end it for cJSON */
            string.data[i] = '\xff';
    add(parent, key, string.failed ? NULL : cJSON_CreateString(string.data));
    lc_text_free(&string);
}
