#include "golden/json/json_document.h"

#include "core/error.h"
#include "core/memory.h"
#include "golden/io/file.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t lc_byte_order_mark_length(const char *text, size_t length) {
    return length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

bool lc_json_count(const cJSON *item, int64_t *count) {
    if (!item || !cJSON_IsNumber(item))
        return false;
    const double value = item->valuedouble;
    if (!(value >= 0 && value < 0x1p53 && value == floor(value)))
        return false;
    *count = (int64_t)value;
    return true;
}

const char *lc_skip_json_string(const char *quote, const char *end) {
    for (const char *at = quote + 1; at < end; at += *at == '\\' && at + 1 < end ? 2 : 1)
        if (*at == '"')
            return at + 1;
    return end;
}

lc_json_extent lc_measure_json(const char *text, size_t length) {
    const char *at = text, *const end = text + length;
    int64_t depth = 0, deepest = 0;
    while (at < end) {
        const char byte = *at;
        at = byte == '"' ? lc_skip_json_string(at, end) : at + 1;
        if (byte == '[' || byte == '{')
            deepest = lc_max(deepest, ++depth);
        else if ((byte == ']' || byte == '}') && --depth <= 0)
            break;
    }
    return (lc_json_extent){(size_t)(at - text), deepest};
}

lc_status lc_check_json_escapes(const char *text, size_t length, lc_error *error) {
    for (size_t i = 0; i + 1 < length; i++) {
        if (text[i] != '\\' || text[++i] != 'u')
            continue;
        for (size_t digit = i + 1; digit <= i + 4; digit++)
            if (digit >= length || !isxdigit((uint8_t)text[digit]))
                return lc_fail(error, LC_ERROR_FORMAT, "a string has an invalid escape");
        if (memcmp(text + i, "u0000", 5) == 0)
            return lc_fail(error, LC_ERROR_FORMAT, "\\u0000 inside a string is not supported");
    }
    return LC_OK;
}

static void locate_error(const char *text, const char *place, const char *cause, lc_error *error) {
    size_t line = 1;
    const char *line_start = text;
    for (const char *at = text; at < place; at++) {
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    lc_set_error(error, LC_ERROR_FORMAT, "%s at line %zu, column %td", cause, line,
                 place - line_start + 1);
}

/* The values that are neither strings nor containers: numbers, true, false and null. */
typedef struct bare_words {
    const char *start, *after, *end;
} bare_words;

static bool is_in_word(char byte) {
    return isalnum((uint8_t)byte) || byte == '-' || byte == '+' || byte == '.';
}

static bool next_word(bare_words *words) {
    const char *at = words->after;
    while (at < words->end && !is_in_word(*at))
        at = *at == '"' ? lc_skip_json_string(at, words->end) : at + 1;
    words->start = at;
    while (at < words->end && is_in_word(*at))
        at++;
    words->after = at;
    return at > words->start;
}

/* What Python's json module means by the word, or 0 when it is not one of its constants. */
static double constant_of(const bare_words *words) {
    static const struct {
        const char *text;
        double value;
    } constants[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    const size_t length = (size_t)(words->after - words->start);
    for (size_t i = 0; i < LC_COUNT_OF(constants); i++)
        if (strlen(constants[i].text) == length && !memcmp(words->start, constants[i].text, length))
            return constants[i].value;
    return 0;
}

static void restore_constants(cJSON *item, bare_words *words) {
    for (; item; item = item->next)
        if (cJSON_IsArray(item) || cJSON_IsObject(item))
            restore_constants(item->child, words);
        else if (!cJSON_IsString(item) && next_word(words) && constant_of(words) != 0)
            item->valuedouble = constant_of(words);
}

/* cJSON knows no NaN or Infinity. It gets a copy with a 0 for each, padded so that an error keeps
 * its column. The tree has its values in the order of the text, which then gives those back. */
static cJSON *parse_with_constants(const char *text, size_t length, const char **stop) {
    char *copy = malloc(length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    for (bare_words words = {text, text, text + length}; next_word(&words);) {
        if (constant_of(&words) != 0) {
            memset(copy + (words.start - text), ' ', (size_t)(words.after - words.start));
            copy[words.start - text] = '0';
        }
    }
    const char *copy_stop = copy;
    cJSON *parsed = cJSON_ParseWithLengthOpts(copy, length, &copy_stop, false);
    *stop = text + (copy_stop - copy);
    free(copy);
    restore_constants(parsed, &(bare_words){text, text, text + length});
    return parsed;
}

lc_status lc_parse_json(const char *text, size_t length, cJSON **document, lc_error *error) {
    *document = NULL;
    if (length > LC_MAX_HEADER_BYTES)
        return lc_fail(error, LC_ERROR_LIMIT, "the JSON exceeds the header limit of 100 MB");
    /* cJSON recurses, and its own limit is deep enough to overflow a small thread stack. */
    if (lc_measure_json(text, length).depth > LC_MAX_NESTING)
        return lc_fail(error, LC_ERROR_LIMIT, "the JSON exceeds the nesting limit of %d",
                       LC_MAX_NESTING);
    const char *const end = text + length;
    text += lc_byte_order_mark_length(text, length);
    const char *stop = text;
    errno = 0; /* cJSON reports a failed allocation as a syntax error. */
    cJSON *parsed = cJSON_ParseWithLengthOpts(text, (size_t)(end - text), &stop, false);
    if (!parsed && errno != ENOMEM)
        parsed = parse_with_constants(text, (size_t)(end - text), &stop);
    if (!parsed && errno == ENOMEM)
        return lc_out_of_memory(error);
    while (parsed && stop < end && lc_is_json_space(*stop))
        stop++;
    if (!parsed || stop != end) {
        locate_error(text, stop, parsed ? "trailing text after the JSON" : "invalid JSON", error);
        cJSON_Delete(parsed);
        return LC_ERROR_FORMAT;
    }
    *document = parsed;
    return LC_OK;
}

lc_status lc_load_json(const char *path, cJSON **document, lc_error *error) {
    *document = NULL;
    lc_file *file;
    char *text = NULL;
    lc_status status = lc_file_open(path, &file, error);
    if (status == LC_OK)
        status = lc_file_read_text(file, 0, file->size, &text, error);
    if (status == LC_OK)
        status = lc_parse_json(text, (size_t)file->size, document, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", path);
    free(text);
    lc_file_close(file);
    return status;
}
