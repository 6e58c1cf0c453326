/* NumPy's .npy: a magic string, a version, a header length, a Python dict, then the elements. */
#include "golden/numpy/npy.h"
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/io/output.h"
#include "golden/json/json_document.h"
#include "golden/reader.h"
#include "golden/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2,
    DATA_ALIGNMENT = 64
};

/* NumPy has no bfloat16, and saves that of ml_dtypes as two raw bytes. */
static const char *const type_codes[] = {
    [LC_DTYPE_F32] = "f4", [LC_DTYPE_BF16] = "V2",     [LC_DTYPE_F16] = "f2",
    [LC_DTYPE_F64] = "f8", [LC_DTYPE_BOOL] = "b1",     [LC_DTYPE_U8] = "u1",
    [LC_DTYPE_I8] = "i1",  [LC_DTYPE_U16] = "u2",      [LC_DTYPE_I16] = "i2",
    [LC_DTYPE_U32] = "u4", [LC_DTYPE_I32] = "i4",      [LC_DTYPE_U64] = "u8",
    [LC_DTYPE_I64] = "i8", [LC_DTYPE_C64_PARTS] = "c8"};

typedef struct npy_header {
    lc_stored_array array;
    bool is_fortran_order, is_unsupported, may_be_python_2;
} npy_header;

bool lc_find_numpy_dtype(const char *code, lc_dtype *dtype) {
    for (size_t i = 0; i < LC_COUNT_OF(type_codes); i++) {
        if (type_codes[i] && strcmp(code, type_codes[i]) == 0) {
            *dtype = (lc_dtype)i;
            return true;
        }
    }
    return false;
}

/* NumPy writes only the codes, but reads whatever numpy.dtype() takes. */
static const struct {
    const char *letters, *name, *code;
} other_spellings[] = {{"e", "float16", "f2"},   {"f", "float32", "f4"}, {"d", "float64", "f8"},
                       {"F", "complex64", "c8"}, {"?", "bool", "b1"},    {"B", "uint8", "u1"},
                       {"b", "int8", "i1"},      {"H", "uint16", "u2"},  {"h", "int16", "i2"},
                       {"I", "uint32", "u4"},    {"i", "int32", "i4"},   {"LQ", "uint64", "u8"},
                       {"lq", "int64", "i8"}};

static const char *type_code_of(const char *descr) {
    const char *code = descr + (strchr("<>|=", descr[0]) != NULL);
    for (size_t i = 0; i < LC_COUNT_OF(other_spellings); i++)
        if (strcmp(descr, other_spellings[i].name) == 0 ||
            (strlen(code) == 1 && strchr(other_spellings[i].letters, code[0])))
            return other_spellings[i].code;
    return code;
}

static bool recognises(const lc_file_head *head) {
    return memcmp(head->bytes, MAGIC, MAGIC_BYTES) == 0;
}

/* Skips white space, and then `word` if that comes next. */
static bool take(const char **cursor, const char *word) {
    while (lc_is_json_space(**cursor))
        ++*cursor;
    const bool found = strncmp(*cursor, word, strlen(word)) == 0;
    if (found)
        *cursor += strlen(word);
    return found;
}

static bool take_string(const char **cursor, char *string, size_t capacity) {
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    const char *close = strchr(*cursor, (*cursor)[-1]);
    if (!close || (size_t)(close - *cursor) >= capacity)
        return false;
    snprintf(string, capacity, "%.*s", (int)(close - *cursor), *cursor);
    *cursor = close + 1;
    return true;
}

#define malformed(error, what) lc_fail(error, LC_ERROR_FORMAT, "bad .npy header: %s", what)

static lc_status parse_descr(const char **cursor, npy_header *header, lc_error *error) {
    char descr[32];
    header->is_unsupported = take(cursor, "[");
    if (header->is_unsupported)
        return lc_fail(error, LC_ERROR_FORMAT, "structured arrays are not supported");
    if (!take_string(cursor, descr, sizeof descr) || !descr[0])
        return malformed(error, "'descr' is not a dtype");
    header->array.is_big_endian = descr[0] == '>';
    const char *code = type_code_of(descr);
    if (lc_find_numpy_dtype(code, &header->array.dtype))
        return LC_OK;
    header->is_unsupported = true;
    if (strcmp(code, "V1") == 0 || strcmp(code, "f1") == 0)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "dtype '%s' does not say which 8-bit or 4-bit type it is; save the array as "
                       "safetensors or in a pickle",
                       descr);
    return lc_fail(error, LC_ERROR_FORMAT, "dtype '%s'%s is not supported", descr,
                   code[0] == 'O' ? " (pickled Python objects)" : "");
}

static lc_status parse_order(const char **cursor, npy_header *header, lc_error *error) {
    header->is_fortran_order = take(cursor, "True");
    if (!header->is_fortran_order && !take(cursor, "False"))
        return malformed(error, "'fortran_order' is neither True nor False");
    return LC_OK;
}

static lc_status parse_shape(const char **cursor, npy_header *header, lc_error *error) {
    if (!take(cursor, "("))
        return malformed(error, "'shape' is not a tuple");
    bool may_continue = true;
    for (; !take(cursor, ")"); may_continue = take(cursor, ",")) {
        int64_t size;
        const char *after = lc_parse_integer(*cursor, *cursor + strlen(*cursor), &size);
        if (!may_continue || !after || size < 0 || (size > 0 && **cursor == '0'))
            return malformed(error, "'shape' holds something that is not a size");
        *cursor =
            after + (header->may_be_python_2 && *after == 'L'); /* its mark of a long integer */
        LC_TRY(lc_add_axis(&header->array.shape, size, error));
    }
    const bool is_bare_number = header->array.shape.rank == 1 && !may_continue;
    return is_bare_number ? malformed(error, "'shape' is not a tuple") : LC_OK;
}

static const struct {
    const char *key;
    lc_status (*parse)(const char **cursor, npy_header *header, lc_error *error);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static lc_status parse_dict(const char *text, size_t length, npy_header *header, lc_error *error) {
    const char *cursor = text;
    if (!take(&cursor, "{"))
        return malformed(error, "it is not a dict");
    unsigned seen = 0;
    for (bool may_continue = true; !take(&cursor, "}"); may_continue = take(&cursor, ",")) {
        char key[32];
        if (!may_continue || !take_string(&cursor, key, sizeof key) || !take(&cursor, ":"))
            return malformed(error, "expected a key");
        size_t field = 0;
        while (field < LC_COUNT_OF(fields) && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == LC_COUNT_OF(fields) || (seen & 1U << field))
            return malformed(error, "an unknown or repeated key");
        seen |= 1U << field;
        LC_TRY(fields[field].parse(&cursor, header, error));
    }
    if (seen != (1U << LC_COUNT_OF(fields)) - 1)
        return malformed(error, "it needs 'descr', 'fortran_order' and 'shape'");
    take(&cursor, "");
    return cursor == text + length ? LC_OK : malformed(error, "text after the dict");
}

static lc_status read_header(const lc_file_range *range, npy_header *header, lc_error *error) {
    uint8_t head[LENGTH_OFFSET + sizeof(uint32_t)] = {0};
    LC_TRY(lc_file_read(range->file, range->offset, (size_t)lc_min(range->size, sizeof head), head,
                        error));
    if (memcmp(head, MAGIC, MAGIC_BYTES) != 0)
        return malformed(error, "the magic string is missing");
    const uint8_t major = head[MAGIC_BYTES], minor = head[MAGIC_BYTES + 1];
    if (range->size >= LENGTH_OFFSET && (major < 1 || major > 3 || minor != 0))
        return lc_fail(error, LC_ERROR_FORMAT, ".npy version %d.%d is not supported", major, minor);
    header->may_be_python_2 = major < 3;
    const int length_bytes = major == 1 ? 2 : 4;
    uint32_t length = 0;
    memcpy(&length, head + LENGTH_OFFSET, (size_t)length_bytes);
    const int64_t start = LENGTH_OFFSET + length_bytes, end = start + length;
    if (end > range->size)
        return lc_fail(error, LC_ERROR_FORMAT, "truncated in the .npy header, at byte %" PRId64,
                       range->size);
    header->array.storage = (lc_file_range){range->file, range->offset + end, range->size - end};
    char *text;
    LC_TRY(lc_file_read_text(range->file, range->offset + start, length, &text, error));
    const lc_status status = parse_dict(text, length, header, error);
    free(text);
    return status;
}

lc_status lc_parse_npy(const lc_file_range *range, lc_stored_array *array, bool *is_unsupported,
                       lc_error *error) {
    npy_header header = {0};
    const lc_status status = read_header(range, &header, error);
    *array = header.array;
    *is_unsupported = header.is_unsupported;
    return status == LC_OK ? lc_set_dense_strides(array, header.is_fortran_order, error) : status;
}

static lc_status read_npy(lc_dump *dump, lc_file *file, const lc_read_options *options,
                          lc_error *error) {
    lc_loader loader = {dump, options->map_files, NULL};
    lc_stored_array array;
    bool is_unsupported;
    lc_record *record;
    LC_TRY(lc_parse_npy(&(lc_file_range){file, 0, file->size}, &array, &is_unsupported, error));
    LC_TRY(lc_dump_add_record(dump, &record, error));
    return lc_add_stored_array(&loader, LC_UNNAMED, &array, error);
}

const lc_reader lc_npy_reader = {recognises, read_npy};

static lc_status write_header(lc_output *output, const lc_tensor *tensor, lc_error *error) {
    const lc_dtype dtype = tensor->source.dtype;
    lc_shape axes = tensor->shape;
    const bool is_complex = dtype == LC_DTYPE_C64_PARTS;
    if ((size_t)dtype >= LC_COUNT_OF(type_codes) || !type_codes[dtype] ||
        (is_complex && (axes.rank == 0 || axes.sizes[axes.rank - 1] != 2)))
        return lc_fail(error, LC_ERROR_ARGUMENT, ".npy has no dtype for %s; write safetensors",
                       lc_dtype_name(dtype));
    axes.rank -= is_complex;
    const lc_shape_text shape = lc_describe_shape(&axes);
    char bytes[8 * DATA_ALIGNMENT] = MAGIC "\x01";
    const int start = LENGTH_OFFSET + sizeof(uint16_t);
    const int written =
        snprintf(bytes + start, sizeof bytes - start,
                 "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                 lc_dtype_size(dtype) == 1 ? '|' : '<', type_codes[dtype],
                 (int)strlen(shape.text) - 2, shape.text + 1, axes.rank == 1 ? "," : "");
    const size_t total = (size_t)lc_divide_up(start + written + 1, DATA_ALIGNMENT) * DATA_ALIGNMENT;
    memset(bytes + start + written, ' ', total - start - written);
    bytes[total - 1] = '\n';
    const uint16_t length = (uint16_t)(total - start);
    memcpy(bytes + LENGTH_OFFSET, &length, sizeof length);
    return lc_output_write(output, bytes, total, error);
}

lc_status lc_write_npy(const char *path, const lc_tensor *tensor, lc_error *error) {
    lc_output *output;
    LC_TRY(lc_output_open(path, &output, error));
    lc_status status = write_header(output, tensor, error);
    if (status == LC_OK)
        status = lc_output_write_tensor(output, tensor, error);
    return lc_output_close(output, status, error);
}
