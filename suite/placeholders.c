#include "suite/case_reader.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool starts_with_placeholder(const char *text, const char *word) {
    const size_t length = strlen(word);
    return text[0] == '{' && strncmp(text + 1, word, length) == 0 && text[length + 1] == '}';
}

/* A shell's ${word} is not ours. */
static bool follows_dollar(const char *text, const char *at) {
    return at > text && at[-1] == '$';
}

bool lc_names_axis(const char *text, const char *axis) {
    const char *at = text;
    while (*at && (!starts_with_placeholder(at, axis) || follows_dollar(text, at)))
        at++;
    return *at != '\0';
}

/* The length of the {word} that starts `text`, or 0. */
static size_t braced_word_length(const char *text) {
    if (text[0] != '{' || !strspn(text + 1, LETTERS))
        return 0;
    const size_t end = 1 + strspn(text + 1, LETTERS "0123456789-");
    return text[end] == '}' ? end + 1 : 0;
}

/* Both append what the start of `text` stands for, and return the length that they took, or 0. */
static size_t take_escape(const char *text, lc_text *out) {
    const size_t length = text[0] == '{' ? braced_word_length(text + 1) : 0;
    if (!length || text[1 + length] != '}')
        return 0;
    lc_text_append(out, text + 1, length);
    return length + 2;
}

static size_t take_placeholder(const char *text, const char *word, const char *value,
                               lc_text *out) {
    if (!value || !starts_with_placeholder(text, word))
        return 0;
    lc_text_add(out, value);
    return strlen(word) + 2;
}

char *lc_expand_case_text(const lc_case_source *source, const char *name, const char *text,
                          const yaml_node_t *node) {
    lc_text expanded = {0};
    for (const char *at = text; *at;) {
        size_t taken = take_escape(at, &expanded);
        const bool is_ours = !follows_dollar(text, at);
        if (!taken && is_ours)
            taken = take_placeholder(at, "name", name, &expanded);
        for (size_t i = 0; i < source->axis_count && !taken && is_ours; i++)
            taken = take_placeholder(at, source->axes[i], source->values[i], &expanded);
        const int unknown = taken || !is_ours ? 0 : (int)braced_word_length(at);
        if (unknown)
            lc_yaml_refuse(source->yaml, node,
                           "unknown placeholder %.*s; write {%.*s} to keep it as text", unknown, at,
                           unknown, at);
        if (!taken)
            lc_text_append(&expanded, at++, 1);
        at += taken;
    }
    char *result = NULL;
    lc_text_finish(&expanded, &result, &source->yaml->refusal);
    return result;
}
