#include "golden/integer_list.h"

#include "core/decimal.h"
#include "golden/json/json_document.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACES " \t\r\n"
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

static void trim(const char **begin, const char **end) {
    while (*begin < *end && lc_is_json_space(**begin))
        ++*begin;
    while (*begin < *end && lc_is_json_space((*end)[-1]))
        --*end;
}

static lc_status parse_list(const char *at, const char *end, integer_list *list, lc_error *error) {
    for (trim(&at, &end); end - at >= 2 && *at == '[' && end[-1] == ']'; trim(&at, &end)) {
        at++;
        end--;
    }
    if (at == end)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the list is empty");
    for (;;) {
        int64_t value;
        const char *after = lc_parse_integer(at, end, &value);
        if (!after || (after < end && *after != ',' && !lc_is_json_space(*after)))
            return lc_fail(error, LC_ERROR_ARGUMENT, "entry %zu, '%.*s', is not a whole number",
                           list->count + 1,
                           (int)lc_min((int64_t)strcspn(at, "," SPACES), MAX_EXCERPT), at);
        LC_TRY(append(list, value, error));
        if (after == end)
            return LC_OK;
        at = after + strspn(after, SPACES);
        at += *at == ',';
        trim(&at, &end);
    }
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

/* Brackets and spaces, then a number, and no zero byte as in a safetensors header length. */
static bool starts_like_list(const char *text, size_t length) {
    const char *first = text + lc_byte_order_mark_length(text, length);
    first += strspn(first, "[" SPACES);
    return strlen(text) == length && *first && strchr("-0123456789", *first);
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
    const bool is_plain_list = argument[strspn(argument, "-0123456789,[]" SPACES)] == '\0';
    const bool is_mistyped_list = starts_like_list(argument, strlen(argument)) &&
                                  strchr(argument, ',') && access(argument, F_OK) != 0;
    if (is_plain_list || is_mistyped_list)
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
