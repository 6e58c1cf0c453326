#include "golden/write.h"

#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/io/output.h"
#include "golden/safetensors/header.h"

#include <stdlib.h>

/* Written data starts on a cache line, so that vector loads from a mapping do not straddle two. */
#define DATA_ALIGNMENT 64

/* We count stored bytes or the parts of complex numbers, and the header counts values. */
static lc_status find_header_shape(const lc_tensor *tensor, lc_shape *shape, lc_error *error) {
    const lc_dtype dtype = tensor->source.dtype;
    *shape = tensor->shape;
    const int64_t last = shape->rank ? shape->sizes[shape->rank - 1] : 0;
    int64_t bits = 0;
    if (dtype == LC_DTYPE_C64_PARTS && last == 2)
        shape->rank--;
    else if (lc_dtype_is_packed(dtype) && shape->rank && lc_checked_multiply(last, 8, &bits) &&
             bits % lc_packed_bits(dtype) == 0)
        shape->sizes[shape->rank - 1] = bits / lc_packed_bits(dtype);
    else if (dtype == LC_DTYPE_C64_PARTS || lc_dtype_is_packed(dtype))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s': the last axis of %s %s does not hold whole values", tensor->name,
                       lc_dtype_name(dtype), lc_describe_shape(shape).text);
    return LC_OK;
}

/* cJSON would print a large number with an exponent. */
static bool add_integers(cJSON *object, const char *key, const int64_t *values, int count) {
    lc_shape list = {.rank = count};
    memcpy(list.sizes, values, (size_t)count * sizeof *values);
    return cJSON_AddRawToObject(object, key, lc_describe_shape(&list).text) != NULL;
}

static bool describe_metadata(cJSON *header, const lc_record *record) {
    cJSON *object = cJSON_AddObjectToObject(header, LC_SAFETENSORS_METADATA_KEY);
    bool added = cJSON_AddStringToObject(object, LC_DUMP_VERSION_KEY,
                                         lc_format_double(LC_DUMP_FORMAT_VERSION).text) != NULL;
    for (size_t i = 0; i < record->metadata_count && added; i++) {
        const lc_metadata *item = &record->metadata[i];
        if (strcmp(item->key, LC_DUMP_VERSION_KEY) != 0)
            added = cJSON_AddStringToObject(object, item->key, item->value) != NULL;
    }
    return added;
}

static lc_status describe_record(cJSON *header, const lc_record *record,
                                 const lc_tensor *const *order, lc_error *error) {
    if (!describe_metadata(header, record))
        return lc_out_of_memory(error);
    int64_t offsets[2] = {0, 0};
    for (size_t i = 0; i < record->tensor_count; i++) {
        const lc_tensor *tensor = order[i];
        const lc_dtype dtype = tensor->source.dtype;
        offsets[0] = offsets[1];
        offsets[1] += lc_shape_count(&tensor->shape) * (int64_t)lc_dtype_size(dtype);
        lc_shape shape;
        LC_TRY(find_header_shape(tensor, &shape, error));
        cJSON *item = cJSON_AddObjectToObject(header, tensor->name);
        if (!cJSON_AddStringToObject(item, "dtype", lc_safetensors_dtype_name(dtype)) ||
            !add_integers(item, "shape", shape.sizes, shape.rank) ||
            !add_integers(item, "data_offsets", offsets, 2))
            return lc_out_of_memory(error);
    }
    LC_TRY(lc_check_unique_keys(header->child, error));
    return lc_check_unique_keys(header, error);
}

static lc_status write_header(lc_output *output, const char *text, lc_error *error) {
    const size_t text_length = strlen(text);
    char spaces[DATA_ALIGNMENT];
    memset(spaces, ' ', sizeof spaces);
    const size_t padding = -(LC_SAFETENSORS_LENGTH_BYTES + text_length) % DATA_ALIGNMENT;
    const uint64_t length = text_length + padding;
    if (length > LC_MAX_HEADER_BYTES)
        return lc_fail(error, LC_ERROR_LIMIT, "the header would exceed the header limit of 100 MB");
    LC_TRY(lc_output_write(output, &length, sizeof length, error));
    LC_TRY(lc_output_write(output, text, text_length, error));
    return lc_output_write(output, spaces, padding, error);
}

static lc_status write_contents(const char *path, const char *header, const lc_tensor *const *order,
                                size_t count, const lc_dump *origin, lc_error *error) {
    if (lc_check_header_text(header, strlen(header), error) != LC_OK) {
        lc_prefix_error(error, "%s", path);
        return LC_ERROR_FORMAT;
    }
    lc_output *output;
    LC_TRY(lc_output_open(path, &output, error));
    lc_status status = write_header(output, header, error);
    for (size_t i = 0; i < count && status == LC_OK; i++)
        status = lc_output_write_tensor(output, order[i], error);
    if (status == LC_OK && origin)
        status = lc_dump_check_unchanged(origin, error);
    return lc_output_close(output, status, error);
}

/* Gaps are forbidden, so only putting the widest elements first keeps every tensor aligned. */
static const lc_tensor **order_by_element_size(const lc_record *record) {
    const lc_tensor **order = lc_allocate((int64_t)record->tensor_count, sizeof(lc_tensor *));
    size_t count = 0;
    for (size_t size = sizeof(int64_t); order && size > 0; size /= 2)
        for (size_t i = 0; i < record->tensor_count; i++)
            if (lc_dtype_size(record->tensors[i].source.dtype) == size)
                order[count++] = &record->tensors[i];
    return order;
}

lc_status lc_write_safetensors_from(const lc_dump *origin, const char *path,
                                    const lc_record *record, lc_error *error) {
    const lc_tensor **order = order_by_element_size(record);
    cJSON *header = cJSON_CreateObject();
    lc_status status =
        order && header ? describe_record(header, record, order, error) : lc_out_of_memory(error);
    if (status == LC_OK) {
        char *text = cJSON_PrintUnformatted(header);
        status = text ? write_contents(path, text, order, record->tensor_count, origin, error)
                      : lc_out_of_memory(error);
        cJSON_free(text);
    }
    cJSON_Delete(header);
    free(order);
    return status;
}

lc_status lc_write_safetensors(const char *path, const lc_record *record, lc_error *error) {
    return lc_write_safetensors_from(NULL, path, record, error);
}
