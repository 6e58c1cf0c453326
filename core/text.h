/* Growing text, and lists of messages. A failed allocation sticks, so a run of appends needs
 * one check at its end. Start both zeroed. Numbers print the same in every locale. */
#ifndef LC_CORE_TEXT_H
#define LC_CORE_TEXT_H

#include "core/error.h"

#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lc_text {
    char *data; /* NULL until the first append; then ends in a NUL */
    size_t length, capacity;
    bool failed;
} lc_text;

void lc_text_append(lc_text *text, const char *bytes, size_t length);
void lc_text_add(lc_text *text, const char *string);
void lc_text_printf(lc_text *text, const char *format, ...) LC_PRINTF(2);

/* As vsnprintf, but the same in every locale. */
__attribute__((format(printf, 3, 0))) void lc_format_into(char *buffer, size_t size,
                                                          const char *format, va_list arguments);

/* Appends untrusted bytes so that a terminal shows them and obeys none: control characters,
 * direction overrides and invalid UTF-8 become escapes such as \n, \x1b and \u202e. */
void lc_text_add_visible(lc_text *text, const char *bytes, size_t length);

/* Hands the string to the caller, for free(), and leaves `text` empty. */
lc_status lc_text_finish(lc_text *text, char **string, lc_error *error);
void lc_text_free(lc_text *text);

/* The length of the valid UTF-8 sequence at `bytes`, or 0 when there is none. */
size_t lc_utf8_decode(const char *bytes, size_t available, uint32_t *code_point);

bool lc_is_utf8(const char *bytes, size_t length);

/* Whether `string` ends in `suffix`, in either letter case. */
bool lc_has_suffix(const char *string, const char *suffix);

typedef struct lc_messages {
    char **items;
    size_t count;
    bool failed;
} lc_messages;

void lc_add_message(lc_messages *messages, const char *format, ...) LC_PRINTF(2);
/* Adds a copy of each of `more`, after `prefix`. */
void lc_add_messages(lc_messages *messages, const char *prefix, const lc_messages *more);
void lc_messages_free(lc_messages *messages);

#ifdef __cplusplus
}
#endif
#endif
