#include "golden/raw/raw.h"

#include "core/dtype.h"
#include "golden/io/binary_source.h"
#include "golden/json/json_document.h"
#include "golden/names.h"
#include "golden/raw/binding_name.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define TOKENS_SUFFIX "-tokens.bin"
/* Fewer bytes of numbers can all be printable by chance. */
#define CONVINCING_TEXT_BYTES 64

static const lc_shape any_length = {1, {-1}};

static bool find_tokens_beside(const lc_file *file, char path[PATH_MAX]) {
    static const char *const spellings[] = {TOKENS_SUFFIX, "-tokens.BIN", "-TOKENS.BIN"};
    for (size_t i = 0; i < LC_COUNT_OF(spellings) && lc_has_suffix(file->path, ".bin"); i++)
        if (snprintf(path, PATH_MAX, "%.*s%s", (int)(strlen(file->path) - strlen(".bin")),
                     file->path, spellings[i]) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    return false;
}

static bool is_text(const lc_file_head *head) {
    /* The head may end inside a character. */
    for (size_t at = 0, used = 0; at < head->length; at += used) {
        uint32_t code_point = 0;
        used = lc_utf8_decode(head->bytes + at, head->length - at, &code_point);
        if (!used)
            return at + 4 > head->length;
        if (code_point < ' ' && !lc_is_json_space((int)code_point))
            return false;
    }
    return true;
}

static bool has_long_signature(const lc_file_head *head, char last_byte) {
    static const char *const signatures[] = {"\x93NUMPY",
                                             "PK\x03\x04",
                                             "_logits_",
                                             "GGUF",
                                             "version https://git-lfs",
                                             "\x1f\x8b\x08",
                                             "\x28\xb5\x2f\xfd",
                                             "\x80\x02\x8a\x0a",
                                             "<!DOCTYPE",
                                             "<html"};
    const char *bytes = head->bytes;
    for (size_t i = 0; i < LC_COUNT_OF(signatures); i++)
        if (strncmp(bytes, signatures[i], strlen(signatures[i])) == 0)
            return true;
    const bool is_safetensors = memcmp(bytes + 4, "\0\0\0\0{\"", 6) == 0;
    const bool is_pickle = bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5 && last_byte == '.';
    return is_safetensors || is_pickle;
}

lc_status lc_judge_rawness(const lc_file *file, const lc_read_options *options, lc_rawness *rawness,
                           lc_error *error) {
    char path[PATH_MAX];
    lc_binding binding;
    *rawness = lc_parse_binding_name(file->path, &binding) ? LC_RAW_SURELY : LC_RAW_NEVER;
    if (*rawness == LC_RAW_SURELY || file->size == 0 ||
        !(options->raw_shape.rank || lc_has_suffix(file->path, TOKENS_SUFFIX) ||
          find_tokens_beside(file, path)))
        return LC_OK;
    lc_file_head head;
    char last_byte;
    LC_TRY(lc_read_file_head(file, &head, error));
    LC_TRY(lc_file_read(file, file->size - 1, 1, &last_byte, error));
    if (has_long_signature(&head, last_byte))
        return LC_OK;
    if (!lc_json_reader.recognises(&head))
        *rawness = LC_RAW_PERHAPS;
    else if (!is_text(&head))
        *rawness = LC_RAW_SURELY;
    else
        *rawness = head.length < CONVINCING_TEXT_BYTES ? LC_RAW_PERHAPS : LC_RAW_NEVER;
    return LC_OK;
}

/* Fills in a size of -1. */
static lc_status fit_shape(const lc_file *file, lc_dtype dtype, lc_shape *shape, lc_error *error) {
    const lc_shape_text given = lc_describe_shape(shape);
    int64_t *open_size = NULL;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] == -1)
            open_size = &shape->sizes[axis];
    if (open_size)
        *open_size = 1;
    if (!lc_shape_is_valid(shape, dtype))
        return lc_fail(error, LC_ERROR_FORMAT, "shape %s is too large", given.text);
    const int64_t bytes = lc_shape_count(shape) * (int64_t)lc_dtype_size(dtype);
    if (bytes == 0 || file->size < bytes ||
        (open_size ? file->size % bytes != 0 : file->size != bytes))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "raw %s %s needs %s%" PRId64 " bytes, but the file has %" PRId64,
                       lc_dtype_name(dtype), given.text, open_size ? "a multiple of " : "", bytes,
                       file->size);
    if (open_size)
        *open_size = file->size / bytes;
    return LC_OK;
}

static bool fits_binding(const lc_file *file, lc_binding binding) {
    return !binding.unsupported_type &&
           fit_shape(file, binding.dtype, &binding.shape, NULL) == LC_OK;
}

static lc_status add_file_as(lc_record *record, const char *name, lc_file *file, lc_dtype dtype,
                             lc_shape shape, bool map, lc_error *error) {
    LC_TRY(fit_shape(file, dtype, &shape, error));
    const lc_binary_layout layout = {.file = file, .dtype = dtype};
    lc_source source;
    LC_TRY(lc_open_binary_source(&layout, map, &source, error));
    return lc_record_add_tensor(record, name, &shape, &source, error);
}

static lc_status add_tokens(lc_dump *dump, const char *path, lc_error *error) {
    lc_file *file;
    LC_TRY(lc_file_open(path, &file, error));
    LC_TRY(lc_dump_add_file(dump, file, error));
    LC_TRY(add_file_as(dump->records, lc_name_text(LC_NAME_TOKENS), file, LC_DTYPE_I32, any_length,
                       false, error));
    const lc_shape *logits = &dump->records->tensors[0].shape;
    dump->format = lc_format_name(LC_FORMAT_LLAMA_LOGITS);
    dump->is_last_row_dump = lc_shape_count(logits) == logits->sizes[logits->rank - 1];
    if (dump->is_last_row_dump)
        lc_add_message(&dump->notes,
                       "%s holds only the last row: the prediction after the %" PRId64
                       " tokens of %s",
                       dump->path, file->size / (int64_t)sizeof(int32_t), path);
    return LC_OK;
}

lc_status lc_read_raw(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    lc_file *file = dump->files[0];
    lc_record *record;
    LC_TRY(lc_dump_add_record(dump, &record, error));
    dump->format = lc_format_name(LC_FORMAT_RAW);
    lc_binding binding;
    /* The flags may be meant for the other side, so a name that fits the file outranks them. */
    if (lc_parse_binding_name(file->path, &binding) &&
        (!options->raw_shape.rank || fits_binding(file, binding)))
        return binding.unsupported_type ? lc_fail(error, LC_ERROR_FORMAT,
                                                  "trtexec's type %s is not supported; --dtype "
                                                  "uint8 --shape=-1 reads its bytes",
                                                  binding.unsupported_type)
                                        : add_file_as(record, binding.name, file, binding.dtype,
                                                      binding.shape, options->map_files, error);
    char tokens_path[PATH_MAX];
    const bool is_described = options->raw_shape.rank > 0;
    const bool has_tokens = find_tokens_beside(file, tokens_path);
    if (!is_described && !has_tokens)
        return add_file_as(record, lc_name_text(LC_NAME_TOKENS), file, LC_DTYPE_I32, any_length,
                           false, error);
    const lc_dtype dtype = is_described ? options->raw_dtype : LC_DTYPE_F32;
    LC_TRY(add_file_as(record, has_tokens ? lc_name_text(LC_NAME_LOGITS) : LC_UNNAMED, file, dtype,
                       is_described ? options->raw_shape : any_length, options->map_files, error));
    lc_add_message(&dump->notes, "%s was read as raw %s %s", dump->path, lc_dtype_name(dtype),
                   lc_describe_shape(&record->tensors[0].shape).text);
    const lc_status status = has_tokens ? add_tokens(dump, tokens_path, error) : LC_OK;
    if (status != LC_OK)
        lc_prefix_error(error, "%s", tokens_path);
    return status;
}
