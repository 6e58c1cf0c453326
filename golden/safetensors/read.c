#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/cases.h"
#include "golden/io/binary_source.h"
#include "golden/reader.h"
#include "golden/safetensors/header.h"
#include "golden/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct entry {
    const char *name, *dtype_name;
    bool is_supported;
    lc_dtype dtype;
    lc_shape shape;
    int64_t begin, end; /* from the start of the data */
} entry;

/* A text file can have a brace where the header starts, as JSON in a Markdown fence does. */
static bool starts_as_text(const lc_file_head *head) {
    for (int i = 0; i < LC_SAFETENSORS_LENGTH_BYTES; i++)
        if ((head->bytes[i] < ' ' || head->bytes[i] > '~') && !lc_is_json_space(head->bytes[i]))
            return false;
    return true;
}

static bool recognises(const lc_file_head *head) {
    if (starts_as_text(head))
        return false;
    const char first = head->bytes[LC_SAFETENSORS_LENGTH_BYTES];
    return first == '{' || (lc_is_json_space(first) && memcmp(head->bytes + 4, "\0\0\0", 4) == 0);
}

static lc_status check_version(const char *text, lc_error *error) {
    const char *const end = text + strlen(text);
    int64_t version;
    if (lc_parse_integer(text, end, &version) != end || version < 1)
        return lc_fail(error, LC_ERROR_FORMAT, LC_DUMP_VERSION_KEY " is '%s', not a version number",
                       text);
    if (version > LC_DUMP_FORMAT_VERSION)
        return lc_fail(error, LC_ERROR_FORMAT,
                       LC_DUMP_VERSION_KEY " is %" PRId64
                                           ", but this logitcheck reads up to %d; upgrade it",
                       version, LC_DUMP_FORMAT_VERSION);
    return LC_OK;
}

static lc_status read_metadata(const cJSON *object, lc_record *record, lc_error *error) {
    if (!object || cJSON_IsNull(object))
        return LC_OK;
    if (!cJSON_IsObject(object))
        return lc_fail(error, LC_ERROR_FORMAT, LC_SAFETENSORS_METADATA_KEY " is not an object");
    LC_TRY(lc_check_unique_keys(object, error));
    for (const cJSON *item = object->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return lc_fail(error, LC_ERROR_FORMAT, "metadata '%s' is not a string", item->string);
        LC_TRY(lc_record_add_metadata(record, item->string, item->valuestring, error));
    }
    const char *version = lc_record_metadata(record, LC_DUMP_VERSION_KEY);
    return version ? check_version(version, error) : LC_OK;
}

static lc_status parse_shape(const cJSON *sizes, lc_shape *shape, lc_error *error) {
    if (!cJSON_IsArray(sizes))
        return lc_fail(error, LC_ERROR_FORMAT, "no shape");
    for (const cJSON *item = sizes->child; item; item = item->next) {
        int64_t size;
        if (!lc_json_count(item, &size))
            return lc_fail(error, LC_ERROR_FORMAT, "the shape holds something that is not a size");
        LC_TRY(lc_add_axis(shape, size, error));
    }
    return LC_OK;
}

static lc_status check_entry_size(const entry *tensor, lc_error *error) {
    const lc_dtype dtype = tensor->dtype;
    const int64_t value_bits =
        lc_dtype_is_packed(dtype) ? lc_packed_bits(dtype) : 8 * lc_stored_element_size(dtype);
    int64_t bits;
    if (!lc_stored_shape_is_valid(&tensor->shape, dtype) ||
        !lc_checked_multiply(lc_shape_count(&tensor->shape), value_bits, &bits))
        return lc_fail(error, LC_ERROR_FORMAT, "shape %s is too large",
                       lc_describe_shape(&tensor->shape).text);
    if (bits % 8)
        return lc_fail(error, LC_ERROR_FORMAT, "%s %s ends inside a byte", tensor->dtype_name,
                       lc_describe_shape(&tensor->shape).text);
    if (bits / 8 != tensor->end - tensor->begin)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s %s needs %" PRId64 " bytes, but its data_offsets span %" PRId64,
                       tensor->dtype_name, lc_describe_shape(&tensor->shape).text, bits / 8,
                       tensor->end - tensor->begin);
    return LC_OK;
}

/* The header counts values, and we count stored bytes or the parts of complex numbers. */
static lc_status adopt_shape(entry *tensor, lc_error *error) {
    lc_shape *shape = &tensor->shape;
    LC_TRY(check_entry_size(tensor, error));
    if (lc_dtype_is_packed(tensor->dtype)) {
        const int64_t bits =
            (shape->rank ? shape->sizes[shape->rank - 1] : 1) * lc_packed_bits(tensor->dtype);
        if (bits % 8)
            return LC_OK;
        shape->sizes[shape->rank - 1] = bits / 8;
    } else if (tensor->dtype == LC_DTYPE_C64_PARTS) {
        LC_TRY(lc_add_axis(shape, 2, error));
    }
    tensor->is_supported = true;
    return LC_OK;
}

static lc_status parse_entry(const cJSON *item, entry *tensor, lc_error *error) {
    tensor->name = item->string;
    if (!cJSON_IsObject(item))
        return lc_fail(error, LC_ERROR_FORMAT, "not an object");
    LC_TRY(lc_check_unique_keys(item, error));
    tensor->dtype_name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(item, "dtype"));
    if (!tensor->dtype_name)
        return lc_fail(error, LC_ERROR_FORMAT, "no dtype");
    LC_TRY(parse_shape(cJSON_GetObjectItemCaseSensitive(item, "shape"), &tensor->shape, error));

    const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(item, "data_offsets");
    if (!cJSON_IsArray(offsets) || cJSON_GetArraySize(offsets) != 2 ||
        !lc_json_count(offsets->child, &tensor->begin) ||
        !lc_json_count(offsets->child->next, &tensor->end) || tensor->begin > tensor->end)
        return lc_fail(error, LC_ERROR_FORMAT, "data_offsets must be two ascending byte offsets");

    return lc_find_safetensors_dtype(tensor->dtype_name, &tensor->dtype)
               ? adopt_shape(tensor, error)
               : LC_OK;
}

static lc_status parse_entries(const cJSON *header, entry *entries, size_t *count,
                               lc_error *error) {
    for (const cJSON *item = header->child; item; item = item->next) {
        if (strcmp(item->string, LC_SAFETENSORS_METADATA_KEY) == 0)
            continue;
        const lc_status status = parse_entry(item, &entries[(*count)++], error);
        if (status != LC_OK) {
            lc_prefix_error(error, "tensor '%s'", item->string);
            return status;
        }
    }
    return LC_OK;
}

static int compare_places(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* Sorted entries must tile the data exactly. */
static lc_status check_coverage(const entry *entries, size_t count, int64_t data_size,
                                lc_error *error) {
    int64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        const entry *tensor = &entries[i];
        if (i > 0 && tensor->begin < covered)
            return lc_fail(error, LC_ERROR_FORMAT, "tensors '%s' and '%s' overlap",
                           entries[i - 1].name, tensor->name);
        if (tensor->begin > covered)
            return lc_fail(error, LC_ERROR_FORMAT, "a gap of %" PRId64 " bytes before tensor '%s'",
                           tensor->begin - covered, tensor->name);
        if (tensor->end > data_size)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "truncated: tensor '%s' ends at data byte %" PRId64 ", but only %" PRId64
                           " follow the header",
                           tensor->name, tensor->end, data_size);
        covered = tensor->end;
    }
    if (covered != data_size)
        return lc_fail(error, LC_ERROR_FORMAT, "%" PRId64 " extra bytes after the last tensor",
                       data_size - covered);
    return LC_OK;
}

/* `data` gives the file, and where its data starts. */
static lc_status add_entry(lc_dump *dump, const entry *tensor, lc_binary_layout data, bool map,
                           lc_error *error) {
    if (!tensor->is_supported) {
        char reason[64];
        snprintf(reason, sizeof reason, "dtype %.24s %s", tensor->dtype_name,
                 lc_dtype_is_packed(tensor->dtype) ? "has rows that end inside a byte"
                                                   : "is not supported");
        lc_dump_leave_out(dump, tensor->name, reason);
        return LC_OK;
    }
    data.offset += tensor->begin;
    data.dtype = tensor->dtype;
    lc_source source;
    LC_TRY(lc_open_binary_source(&data, map, &source, error));
    return lc_record_add_tensor(dump->records, tensor->name, &tensor->shape, &source, error);
}

static lc_status read_header(lc_dump *dump, const cJSON *header, lc_binary_layout data, bool map,
                             lc_error *error) {
    if (!cJSON_IsObject(header))
        return lc_fail(error, LC_ERROR_FORMAT, "the safetensors header is not an object");
    lc_record *record;
    LC_TRY(lc_check_unique_keys(header, error));
    LC_TRY(lc_dump_add_record(dump, &record, error));
    LC_TRY(read_metadata(cJSON_GetObjectItemCaseSensitive(header, LC_SAFETENSORS_METADATA_KEY),
                         record, error));

    entry *entries = lc_allocate(cJSON_GetArraySize(header), sizeof *entries);
    if (!entries)
        return lc_out_of_memory(error);
    size_t count = 0;
    lc_status status = parse_entries(header, entries, &count, error);
    if (status == LC_OK) {
        qsort(entries, count, sizeof *entries, compare_places);
        status = check_coverage(entries, count, data.file->size - data.offset, error);
    }
    for (size_t i = 0; i < count && status == LC_OK; i++)
        status = add_entry(dump, &entries[i], data, map, error);
    free(entries);
    return status == LC_OK ? lc_split_cases(dump, error) : status;
}

static lc_status read_safetensors(lc_dump *dump, lc_file *file, const lc_read_options *options,
                                  lc_error *error) {
    uint64_t length;
    LC_TRY(lc_file_read(file, 0, sizeof length, &length, error));
    if (length > LC_MAX_HEADER_BYTES)
        return lc_fail(
            error, LC_ERROR_LIMIT,
            "a safetensors header of %" PRIu64 " bytes exceeds the header limit of 100 MB", length);
    const lc_binary_layout data = {.file = file,
                                   .offset = LC_SAFETENSORS_LENGTH_BYTES + (int64_t)length};
    if (data.offset > file->size)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "truncated: the header needs %" PRIu64 " bytes, and %" PRId64 " remain",
                       length, file->size - LC_SAFETENSORS_LENGTH_BYTES);
    char *text;
    LC_TRY(lc_file_read_text(file, LC_SAFETENSORS_LENGTH_BYTES, (int64_t)length, &text, error));
    cJSON *header;
    lc_status status = lc_parse_json(text, length, &header, error);
    if (status == LC_OK)
        status = lc_check_header_text(text, length, error);
    free(text);
    if (status == LC_OK)
        status = read_header(dump, header, data, options->map_files, error);
    else
        lc_prefix_error(error, "safetensors header");
    cJSON_Delete(header);
    return status;
}

const lc_reader lc_safetensors_reader = {recognises, read_safetensors};
