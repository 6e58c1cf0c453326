/* ONNX's TensorProto, as onnx.save_tensor() writes it: a protobuf message with no magic. */
#include "core/dtype.h"
#include "golden/archive/stored_array.h"
#include "golden/io/stream.h"

#include <inttypes.h>
#include <stdlib.h>

enum field {
    DIMS = 1,
    DATA_TYPE = 2,
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    INT64_DATA = 7,
    NAME = 8,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11,
    EXTERNAL_DATA = 13
};

enum wire_type {
    VARINT = 0,
    BYTES = 2
};

#define TAG(field, wire_type) ((field) << 3 | (wire_type))
#define UNSUPPORTED (-1)

static const struct {
    const char *name;
    int dtype;
} types[] = {{"UNDEFINED", UNSUPPORTED},
             {"FLOAT", LC_DTYPE_F32},
             {"UINT8", LC_DTYPE_U8},
             {"INT8", LC_DTYPE_I8},
             {"UINT16", LC_DTYPE_U16},
             {"INT16", LC_DTYPE_I16},
             {"INT32", LC_DTYPE_I32},
             {"INT64", LC_DTYPE_I64},
             {"STRING", UNSUPPORTED},
             {"BOOL", LC_DTYPE_BOOL},
             {"FLOAT16", LC_DTYPE_F16},
             {"DOUBLE", LC_DTYPE_F64},
             {"UINT32", LC_DTYPE_U32},
             {"UINT64", LC_DTYPE_U64},
             {"COMPLEX64", LC_DTYPE_C64_PARTS},
             {"COMPLEX128", UNSUPPORTED},
             {"BFLOAT16", LC_DTYPE_BF16},
             {"FLOAT8E4M3FN", LC_DTYPE_F8_E4M3},
             {"FLOAT8E4M3FNUZ", LC_DTYPE_F8_E4M3FNUZ},
             {"FLOAT8E5M2", LC_DTYPE_F8_E5M2},
             {"FLOAT8E5M2FNUZ", LC_DTYPE_F8_E5M2FNUZ},
             {"UINT4", UNSUPPORTED},
             {"INT4", UNSUPPORTED},
             {"FLOAT4E2M1", UNSUPPORTED},
             {"FLOAT8E8M0", LC_DTYPE_F8_E8M0}};

typedef struct tensor_proto {
    lc_stream stream;
    lc_stored_array array;
    uint64_t type;
    char *name;
    bool has_varints; /* in place of the values' own bytes */
} tensor_proto;

/* A model starts with its version, and then the name of its producer or its graph. */
static bool is_model(const lc_file_head *head) {
    const uint8_t *bytes = (const uint8_t *)head->bytes;
    return bytes[0] == TAG(1, VARINT) && bytes[1] < 32 &&
           (bytes[2] == TAG(2, BYTES) || bytes[2] == TAG(7, BYTES));
}

/* Fields come in the order of their numbers: the sizes, the type, and then one that has a length.
 */
static bool recognises(const lc_file_head *head) {
    const uint8_t *at = (const uint8_t *)head->bytes, *const end = at + sizeof head->bytes - 4;
    if (*at == TAG(DIMS, BYTES) && at[1] < 128)
        at += 2 + at[1];
    while (at < end && *at == TAG(DIMS, VARINT))
        for (at++; at < end && *at++ >= 128;)
            continue;
    const bool ends = at + 2 == (const uint8_t *)head->bytes + head->length;
    return is_model(head) || (at[0] == TAG(DATA_TYPE, VARINT) && at[1] > 0 && at[1] < 32 &&
                              (ends || (at[2] & 7) == BYTES));
}

static lc_status take_varint(lc_stream *stream, uint64_t *number, lc_error *error) {
    *number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte;
        LC_TRY(lc_stream_take(stream, 1, &byte, error));
        *number |= (byte & 127) << shift;
        if (byte < 128)
            return LC_OK;
    }
    return lc_fail(error, LC_ERROR_FORMAT, "bad ONNX tensor: a number does not end");
}

static lc_status add_size(tensor_proto *self, uint64_t size, lc_error *error) {
    return lc_add_axis(&self->array.shape, size > INT64_MAX ? -1 : (int64_t)size, error);
}

static lc_status read_bytes_field(tensor_proto *self, uint64_t field, uint64_t length,
                                  lc_file *file, lc_error *error) {
    lc_stream *stream = &self->stream;
    const int64_t start = stream->at;
    if (field == NAME && !self->name)
        return lc_stream_take_text(stream, length, &self->name, error);
    if (field == EXTERNAL_DATA)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "an ONNX tensor with external data is not supported");
    for (uint64_t size; field == DIMS && (uint64_t)(stream->at - start) < length;) {
        LC_TRY(take_varint(stream, &size, error));
        LC_TRY(add_size(self, size, error));
    }
    stream->at = start;
    LC_TRY(lc_stream_skip(stream, length, error));
    const bool has_varints = field == INT32_DATA || field == INT64_DATA || field == UINT64_DATA;
    if (!has_varints && field != RAW_DATA && field != FLOAT_DATA && field != DOUBLE_DATA)
        return LC_OK;
    if (self->array.storage.size)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the ONNX tensor has its data twice; are these two files in one?");
    self->array.storage = (lc_file_range){file, start, (int64_t)length};
    self->has_varints = has_varints;
    return LC_OK;
}

static lc_status read_fields(tensor_proto *self, lc_file *file, lc_error *error) {
    while (self->stream.at < file->size) {
        uint64_t tag, number;
        LC_TRY(take_varint(&self->stream, &tag, error));
        if ((tag & 7) != VARINT && (tag & 7) != BYTES)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "bad ONNX tensor: field %" PRIu64 " is not packed", tag >> 3);
        LC_TRY(take_varint(&self->stream, &number, error));
        if ((tag & 7) == BYTES)
            LC_TRY(read_bytes_field(self, tag >> 3, number, file, error));
        else if (tag == TAG(DIMS, VARINT))
            LC_TRY(add_size(self, number, error));
        else if (tag == TAG(DATA_TYPE, VARINT))
            self->type = number;
    }
    return LC_OK;
}

/* Narrow integers and floats are held as their bits, so the low bytes are the value. */
static lc_status unpack_varints(tensor_proto *self, lc_loader *loader, lc_error *error) {
    const lc_file_range packed = self->array.storage;
    const size_t size = lc_dtype_size(self->array.dtype);
    char buffer[1 << 14];
    LC_TRY(lc_start_scratch_range(loader, &self->array.storage, error));
    for (self->stream.at = packed.offset; self->stream.at < packed.offset + packed.size;) {
        size_t used = 0;
        for (; used < sizeof buffer && self->stream.at < packed.offset + packed.size;
             used += size) {
            uint64_t bits;
            LC_TRY(take_varint(&self->stream, &bits, error));
            memcpy(buffer + used, &bits, size);
        }
        LC_TRY(lc_extend_scratch_range(&self->array.storage, buffer, used, error));
    }
    return LC_OK;
}

static lc_status add_tensor(tensor_proto *self, lc_loader *loader, lc_file *file, lc_error *error) {
    lc_file_head head;
    LC_TRY(lc_read_file_head(file, &head, error));
    if (is_model(&head))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the file is an ONNX model, not a tensor; `logitcheck record --engine "
                       "onnx:FILE` runs it");
    LC_TRY(read_fields(self, file, error));
    if (self->type >= LC_COUNT_OF(types) || types[self->type].dtype == UNSUPPORTED)
        return lc_fail(error, LC_ERROR_FORMAT, "the ONNX type %s (%" PRIu64 ") is not supported",
                       self->type < LC_COUNT_OF(types) ? types[self->type].name : "of this tensor",
                       self->type);
    self->array.dtype = (lc_dtype)types[self->type].dtype;
    if (self->has_varints)
        LC_TRY(unpack_varints(self, loader, error));
    LC_TRY(lc_set_dense_strides(&self->array, false, error));
    lc_record *record;
    LC_TRY(lc_dump_add_record(loader->dump, &record, error));
    return lc_add_stored_array(loader, self->name && *self->name ? self->name : LC_UNNAMED,
                               &self->array, error);
}

static lc_status read_tensor(lc_dump *dump, lc_file *file, const lc_read_options *options,
                             lc_error *error) {
    tensor_proto self = {.stream.file = file, .array.storage.file = file};
    const lc_status status =
        add_tensor(&self, &(lc_loader){dump, options->map_files, NULL}, file, error);
    free(self.name);
    return status;
}

const lc_reader lc_onnx_reader = {recognises, read_tensor};
