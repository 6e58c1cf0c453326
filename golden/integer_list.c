#include "golden/integer_list.h"

#include "core/decimal.h"
#include "golden/json/json_document.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACES " \t\r\n"
#define SEPARATORS ",;"
#define DIGITS "0123456789"
#define MAX_EXCERPT 32

typedef struct integer_list {
    int64_t *values;
    size_t count;
} integer_list;

static lc_status append(integer_list *list, int64_t value, lc_error *error) {
    int64_t *values = lc_grow(list->values, list->count, sizeof *values);
    if (!values)
        return lc_out_of_memory(error);
    list->values = values;
    values[list->count++] = value;
    return LC_OK;
}

static lc_status hand_over(integer_list list, lc_status status, int64_t **values, size_t *count) {
    if (status != LC_OK) {
        free(list.values);
        list = (integer_list){0};
    }
    *values = list.values;
    *count = list.count;
    return status;
}

/* Passes over white space and # comments. */
static const char *skip_blanks(const char *at) {
    while (*(at += strspn(at, SPACES)) == '#')
        at += strcspn(at, "\r\n");
    return at;
}

/* What follows a name such as `torch.tensor`, or NULL when none starts here. */
static const char *skip_name(const char *at) {
    if (!isalpha((uint8_t)*at) && *at != '_')
        return NULL;
    while (isalnum((uint8_t)*at) || *at == '_' || *at == '.')
        at++;
    return at + strspn(at, " ");
}

/* Passes over all that may stand before the first entry, as in `ids = tensor([[`. */
static const char *skip_opening(const char *at, int64_t *depth) {
    for (;; at++) {
        at = skip_blanks(at);
        const char *after = skip_name(at);
        if (after && *after && strchr("(=:", *after))
            at = after;
        else if (*at != '[' && *at != '(')
            return at;
        *depth += *at == '[' || *at == '(';
    }
}

/* Passes over all that may follow the last entry, as in `]], device='cuda:0')`. */
static const char *skip_closing(const char *at, int64_t *depth) {
    for (at = skip_blanks(at); *depth > 0 && (*at == ']' || *at == ')'); --*depth) {
        at = skip_blanks(at + 1);
        const char *after = *at == ',' ? skip_name(skip_blanks(at + 1)) : NULL;
        if (after && *after == '=')
            at = after + strcspn(after, ")");
    }
    return at;
}

/* Also takes a whole number that is written as a real one, as np.savetxt does, unless digits were
 * rounded away: 1.5166e+05 stands for any of ten ids. */
static const char *parse_whole(const char *at, const char *end, int64_t *value) {
    const char *after = lc_parse_integer(at, end, value);
    if (!after || *after != '.')
        return after;
    const size_t decimals = strspn(after + 1, DIGITS);
    const char *exponent = after + 1 + decimals;
    const bool is_rounded =
        tolower((uint8_t)*exponent) == 'e' && strtol(exponent + 1, NULL, 10) > (long)decimals;
    double real;
    after = lc_parse_double(at, end, &real);
    if (!after || is_rounded || !(fabs(real) < 0x1p53) || real != floor(real))
        return NULL;
    *value = (int64_t)real;
    return after;
}

/* A list of scalars prints each in a call of its own, as in `np.int64(5)`. *depth counts it. */
static const char *parse_entry(const char *at, const char *end, int64_t *depth, int64_t *value) {
    const char *call = skip_name(at);
    const bool is_in_call = call && *call == '(';
    *depth += is_in_call;
    const char *after = parse_whole(is_in_call ? call + 1 : at, end, value);
    return after && (after == end || (*after && strchr(SEPARATORS "])#" SPACES, *after))) ? after
                                                                                          : NULL;
}

static lc_status refuse_entry(const char *at, size_t index, lc_error *error) {
    if (strncmp(at, "...", 3) == 0)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "entry %zu is '...', so the list was printed in part; print its tolist()",
                       index + 1);
    if (*at == '[')
        return lc_fail(error, LC_ERROR_ARGUMENT, "a second list starts at entry %zu", index + 1);
    return lc_fail(error, LC_ERROR_ARGUMENT, "entry %zu, '%.*s', is not a whole number", index + 1,
                   (int)lc_min((int64_t)strcspn(at, SEPARATORS SPACES), MAX_EXCERPT), at);
}

/* The text ends in a NUL, at `end`. A separator may follow the last entry, but not as the very last
 * byte: that is a list which the shell has split at a space, or a file that was cut short. */
static lc_status parse_list(const char *at, const char *end, integer_list *list, lc_error *error) {
    int64_t depth = 0;
    at = skip_opening(at, &depth);
    if (at == end || *at == ']' || *at == ')')
        return lc_fail(error, LC_ERROR_ARGUMENT, "the list is empty");
    for (bool is_closed = false; !is_closed && at != end;) {
        int64_t value;
        const char *after = parse_entry(at, end, &depth, &value);
        if (!after)
            return refuse_entry(at, list->count, error);
        LC_TRY(append(list, value, error));
        at = skip_blanks(after);
        if (*at == ')' && depth > 1) {
            depth--;
            at = skip_blanks(at + 1);
        }
        if (*at && strchr(SEPARATORS, *at) && at + 1 != end)
            at = skip_blanks(at + 1);
        is_closed = *at == ']' || *at == ')';
    }
    at = skip_closing(at, &depth);
    if (at != end)
        return refuse_entry(*at == ',' ? skip_blanks(at + 1) : skip_blanks(at), list->count, error);
    return depth ? lc_fail(error, LC_ERROR_ARGUMENT, "a bracket is not closed") : LC_OK;
}

lc_status lc_parse_integer_list(const char *text, int64_t **values, size_t *count,
                                lc_error *error) {
    integer_list list = {0};
    const lc_status status = parse_list(text, text + strlen(text), &list, error);
    return hand_over(list, status, values, count);
}

static lc_status read_text_file(const lc_file *file, integer_list *list, lc_error *error) {
    char *text;
    LC_TRY(lc_file_read_text(file, 0, file->size, &text, error));
    const size_t mark = lc_byte_order_mark_length(text, (size_t)file->size);
    const lc_status status = parse_list(text + mark, text + file->size, list, error);
    free(text);
    return status;
}

static lc_status append_record(const lc_dump *dump, const lc_record *record, integer_list *list,
                               lc_error *error) {
    const char *const token_names[] = {lc_name_text(LC_NAME_TOKENS), lc_name_alias(LC_NAME_TOKENS),
                                       NULL};
    const lc_tensor *tensor;
    LC_TRY(lc_dump_pick(dump, record, token_names, &tensor, error));
    int64_t *values;
    lc_status status = lc_tensor_read_integers(tensor, &values, error);
    lc_dump_name_failure(dump, status, error);
    const int64_t count = lc_shape_count(&tensor->shape);
    for (int64_t i = 0; i < count && status == LC_OK; i++)
        status = append(list, values[i], error);
    free(values);
    return status;
}

/* A list's opening, then a number, and no zero byte as in a safetensors header length. */
static bool starts_like_list(const char *text, size_t length) {
    int64_t depth = 0;
    const char *first = skip_opening(text + lc_byte_order_mark_length(text, length), &depth);
    return strlen(text) == length && *first && strchr("-" DIGITS, *first);
}

static lc_status read_token_file(lc_dump *dump, integer_list *list, lc_error *error) {
    lc_file_head head = {0};
    lc_status status = dump->file_count ? lc_read_file_head(dump->files[0], &head, error) : LC_OK;
    if (status != LC_OK || (!dump->selected && starts_like_list(head.bytes, head.length))) {
        if (status == LC_OK)
            status = read_text_file(dump->files[0], list, error);
        if (status != LC_OK)
            lc_prefix_error(error, "%s", dump->path);
        return status;
    }
    const lc_read_options options = {.threads = 1};
    LC_TRY(lc_dump_read_records(dump, &options, error));
    for (size_t i = 0; i < dump->record_count; i++)
        LC_TRY(append_record(dump, &dump->records[i], list, error));
    return list->count ? LC_OK : lc_fail(error, LC_ERROR_FORMAT, "%s: no tokens", dump->path);
}

lc_status lc_read_token_list(const char *argument, int64_t **tokens, size_t *count,
                             lc_error *error) {
    const bool is_plain_list = argument[strspn(argument, "-,[]" DIGITS SPACES)] == '\0';
    const bool is_other_list = starts_like_list(argument, strlen(argument)) &&
                               strpbrk(argument, SEPARATORS "[") && access(argument, F_OK) != 0;
    if (is_plain_list || is_other_list)
        return lc_parse_integer_list(argument, tokens, count, error);
    integer_list list = {0};
    lc_dump *dump;
    lc_status status = lc_dump_open_file(argument, &dump, error);
    if (status == LC_OK)
        status = read_token_file(dump, &list, error);
    if (status == LC_OK)
        status = lc_dump_check_unchanged(dump, error);
    lc_dump_close(dump);
    return hand_over(list, status, tokens, count);
}

bool lc_names_dump(const char *argument) {
    char *path = strndup(argument, lc_location_path_length(argument));
    struct stat info;
    /* Looking into a pipe would empty it. */
    const bool exists = path && stat(path, &info) == 0;
    bool is_dump = exists && S_ISDIR(info.st_mode);
    lc_file *file = NULL;
    lc_file_head head;
    if (exists && S_ISREG(info.st_mode) && lc_file_open(path, &file, NULL) == LC_OK &&
        lc_read_file_head(file, &head, NULL) == LC_OK)
        is_dump = !starts_like_list(head.bytes, head.length);
    lc_file_close(file);
    free(path);
    return is_dump;
}
