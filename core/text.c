#include "core/text.h"

#include "core/memory.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void lc_text_append(lc_text *text, const char *bytes, size_t length) {
    if (text->failed)
        return;
    if (length >= text->capacity - text->length) {
        const size_t capacity = 2 * (text->length + length) + 64;
        char *data = realloc(text->data, capacity);
        if (!data) {
            text->failed = true;
            return;
        }
        text->data = data;
        text->capacity = capacity;
    }
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void lc_text_add(lc_text *text, const char *string) {
    lc_text_append(text, string, strlen(string));
}

/* The program that calls us may have set a locale with a decimal comma. */
__attribute__((format(printf, 1, 0))) static char *format_in_c_locale(const char *format,
                                                                      va_list arguments) {
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return NULL;
    locale_t callers_locale = uselocale(c_locale);
    char *string = NULL;
    if (vasprintf(&string, format, arguments) < 0)
        string = NULL;
    uselocale(callers_locale);
    freelocale(c_locale);
    return string;
}

void lc_text_printf(lc_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *string = format_in_c_locale(format, arguments);
    va_end(arguments);
    if (string)
        lc_text_add(text, string);
    else
        text->failed = true;
    free(string);
}

void lc_format_into(char *buffer, size_t size, const char *format, va_list arguments) {
    char *string = format_in_c_locale(format, arguments);
    snprintf(buffer, size, "%s", string ? string : "out of memory");
    free(string);
}

size_t lc_utf8_decode(const char *bytes, size_t available, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (available == 0)
        return 0;
    const uint8_t lead = (uint8_t)bytes[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > available)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

bool lc_is_utf8(const char *bytes, size_t length) {
    uint32_t code_point;
    for (size_t at = 0, used = 0; at < length; at += used) {
        used = lc_utf8_decode(bytes + at, length - at, &code_point);
        if (!used)
            return false;
    }
    return true;
}

static bool steers_the_terminal(uint32_t code_point) {
    return (code_point >= 0x80 && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void lc_text_add_visible(lc_text *text, const char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        const size_t used = lc_utf8_decode(bytes + at, length - at, &code_point);
        if (code_point == '\n')
            lc_text_add(text, "\\n");
        else if (code_point == '\t')
            lc_text_add(text, "\\t");
        else if (code_point < 0x20 || code_point == 0x7f)
            lc_text_printf(text, "\\x%02x", (uint8_t)bytes[at]);
        else if (steers_the_terminal(code_point))
            lc_text_printf(text, "\\u%04x", code_point);
        else
            lc_text_append(text, bytes + at, used);
        at += used ? used : 1;
    }
}

lc_status lc_text_finish(lc_text *text, char **string, lc_error *error) {
    lc_text_add(text, "");
    *string = text->failed ? NULL : text->data;
    if (*string)
        text->data = NULL;
    lc_text_free(text);
    return *string ? LC_OK : lc_out_of_memory(error);
}

void lc_text_free(lc_text *text) {
    free(text->data);
    *text = (lc_text){0};
}

bool lc_has_suffix(const char *string, const char *suffix) {
    const size_t length = strlen(string);
    const size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(string + length - suffix_length, suffix) == 0;
}

void lc_add_message(lc_messages *messages, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = format_in_c_locale(format, arguments);
    va_end(arguments);
    char **items = message ? lc_grow(messages->items, messages->count, sizeof *items) : NULL;
    if (!items) {
        free(message);
        messages->failed = true;
        return;
    }
    items[messages->count++] = message;
    messages->items = items;
}

void lc_add_messages(lc_messages *messages, const char *prefix, const lc_messages *more) {
    for (size_t i = 0; i < more->count; i++)
        lc_add_message(messages, "%s%s", prefix, more->items[i]);
    messages->failed |= more->failed;
}

void lc_messages_free(lc_messages *messages) {
    for (size_t i = 0; i < messages->count; i++)
        free(messages->items[i]);
    free(messages->items);
    *messages = (lc_messages){0};
}
