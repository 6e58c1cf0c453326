/* GGUF, versions 2 and 3: keys with values, a list of tensors, and then their data. Lone numbers
 * and strings become metadata. Arrays, which hold the tokenizer, are passed over. */
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/io/binary_source.h"
#include "golden/io/stream.h"
#include "golden/llama/blocks.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_ALIGNMENT 32
#define MAX_ENTRIES (1 << 20)
#define SHARD_SUFFIX "-%05d-of-%05d.gguf"
#define SHARD_SUFFIX_LENGTH 20

enum {
    STRING = 8,
    ARRAY = 9
};

static const lc_dtype value_types[] = {
    LC_DTYPE_U8,  LC_DTYPE_I8,   LC_DTYPE_U16,        LC_DTYPE_I16, LC_DTYPE_U32, LC_DTYPE_I32,
    LC_DTYPE_F32, LC_DTYPE_BOOL, [10] = LC_DTYPE_U64, LC_DTYPE_I64, LC_DTYPE_F64};

static const struct {
    uint32_t id;
    lc_dtype dtype;
} plain_types[] = {{0, LC_DTYPE_F32}, {1, LC_DTYPE_F16},  {30, LC_DTYPE_BF16}, {28, LC_DTYPE_F64},
                   {24, LC_DTYPE_I8}, {25, LC_DTYPE_I16}, {26, LC_DTYPE_I32},  {27, LC_DTYPE_I64}};

typedef struct entry {
    char *name;
    lc_shape shape;
    uint64_t type, offset;
} entry;

/* One file of the set. */
typedef struct shard {
    lc_dump *dump;
    lc_file *file;
    bool map;
    lc_stream stream;
    lc_record keys;
    entry *entries;
    size_t entry_count;
    int64_t data_start;
} shard;

static bool recognises(const lc_file_head *head) {
    return memcmp(head->bytes, "GGUF", 4) == 0;
}

static lc_status take_string(lc_stream *stream, char **text, lc_error *error) {
    uint64_t length;
    LC_TRY(lc_stream_take(stream, 8, &length, error));
    return lc_stream_take_text(stream, length, text, error);
}

static lc_status take_type(lc_stream *stream, uint64_t *type, lc_error *error) {
    LC_TRY(lc_stream_take(stream, 4, type, error));
    return *type < LC_COUNT_OF(value_types)
               ? LC_OK
               : lc_fail(error, LC_ERROR_FORMAT, "a value has the unknown type %" PRIu64, *type);
}

static lc_status skip_array(lc_stream *stream, int depth, lc_error *error) {
    uint64_t type, count, length;
    if (depth == LC_MAX_NESTING)
        return lc_fail(error, LC_ERROR_LIMIT, "exceeds the nesting limit of %d", depth);
    LC_TRY(take_type(stream, &type, error));
    LC_TRY(lc_stream_take(stream, 8, &count, error));
    if (type != STRING && type != ARRAY)
        return lc_stream_skip(
            stream, count > INT64_MAX / 8 ? count : count * lc_dtype_size(value_types[type]),
            error);
    for (; count > 0 && type == ARRAY; count--)
        LC_TRY(skip_array(stream, depth + 1, error));
    for (; count > 0; count--) {
        LC_TRY(lc_stream_take(stream, 8, &length, error));
        LC_TRY(lc_stream_skip(stream, length, error));
    }
    return LC_OK;
}

static lc_status read_value(shard *self, const char *key, lc_error *error) {
    uint64_t type, bits;
    LC_TRY(take_type(&self->stream, &type, error));
    if (type == ARRAY)
        return skip_array(&self->stream, 0, error);
    if (type == STRING) {
        char *text;
        LC_TRY(take_string(&self->stream, &text, error));
        const lc_status status = lc_record_add_metadata(&self->keys, key, text, error);
        free(text);
        return status;
    }
    const lc_dtype dtype = value_types[type];
    LC_TRY(lc_stream_take(&self->stream, (int)lc_dtype_size(dtype), &bits, error));
    const double number = lc_decode_element(dtype, bits).high;
    return lc_dtype_is_float(dtype) || fabs(number) > 0x1p53
               ? lc_record_add_metadata(&self->keys, key, lc_format_double(number).text, error)
               : lc_record_add_count(&self->keys, key, (int64_t)number, error);
}

static lc_status read_key(shard *self, lc_error *error) {
    char *key;
    LC_TRY(take_string(&self->stream, &key, error));
    const lc_status status = read_value(self, key, error);
    if (status != LC_OK)
        lc_prefix_error(error, "'%.100s'", key);
    free(key);
    return status;
}

static lc_status read_entry(shard *self, lc_error *error) {
    entry *entries = lc_grow(self->entries, self->entry_count, sizeof *entries);
    if (!entries)
        return lc_out_of_memory(error);
    self->entries = entries;
    entry *tensor = &entries[self->entry_count++];
    uint64_t rank, size;
    LC_TRY(take_string(&self->stream, &tensor->name, error));
    LC_TRY(lc_stream_take(&self->stream, 4, &rank, error));
    for (uint64_t axis = 0; axis < rank; axis++)
        LC_TRY(lc_add_axis(&tensor->shape, 0, error));
    for (int axis = tensor->shape.rank; axis-- > 0;) { /* The file has the fastest axis first. */
        LC_TRY(lc_stream_take(&self->stream, 8, &size, error));
        tensor->shape.sizes[axis] = size > INT64_MAX ? -1 : (int64_t)size;
    }
    LC_TRY(lc_stream_take(&self->stream, 4, &tensor->type, error));
    return lc_stream_take(&self->stream, 8, &tensor->offset, error);
}

static int64_t number_of(const lc_record *keys, const char *key, int64_t fallback) {
    const char *text = lc_record_metadata(keys, key);
    return text ? strtoll(text, NULL, 10) : fallback;
}

static lc_status read_header(shard *self, lc_error *error) {
    uint64_t magic, version, tensor_count, key_count;
    LC_TRY(lc_stream_take(&self->stream, 4, &magic, error));
    LC_TRY(lc_stream_take(&self->stream, 4, &version, error));
    if (memcmp(&magic, "GGUF", 4) != 0)
        return lc_fail(error, LC_ERROR_FORMAT, "it is not a GGUF file");
    if (version != 2 && version != 3)
        return version & 0xffff
                   ? lc_fail(error, LC_ERROR_FORMAT, "GGUF version %" PRIu64 " is not supported",
                             version)
                   : lc_fail(error, LC_ERROR_FORMAT, "big-endian GGUF is not supported");
    LC_TRY(lc_stream_take(&self->stream, 8, &tensor_count, error));
    LC_TRY(lc_stream_take(&self->stream, 8, &key_count, error));
    if (tensor_count > MAX_ENTRIES || key_count > MAX_ENTRIES)
        return lc_fail(error, LC_ERROR_LIMIT, "exceeds the GGUF limit of 2^20 keys or tensors");
    for (; key_count > 0; key_count--)
        LC_TRY(read_key(self, error));
    for (; tensor_count > 0; tensor_count--)
        LC_TRY(read_entry(self, error));
    const int64_t alignment = number_of(&self->keys, "general.alignment", DEFAULT_ALIGNMENT);
    if (alignment < 1 || alignment > INT32_MAX)
        return lc_fail(error, LC_ERROR_FORMAT, "general.alignment is %" PRId64, alignment);
    self->data_start = lc_divide_up(self->stream.at, alignment) * alignment;
    return LC_OK;
}

static lc_status check_fits(const shard *self, const entry *tensor, int64_t bytes,
                            lc_error *error) {
    const int64_t room = lc_max(self->file->size - self->data_start, 0);
    if (tensor->offset > (uint64_t)room || bytes > room - (int64_t)tensor->offset)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "truncated: the data of '%s' ends past the end of the file", tensor->name);
    return LC_OK;
}

static lc_status add_blocks(const shard *self, const entry *tensor, const lc_block_type *type,
                            lc_error *error) {
    const lc_shape *shape = &tensor->shape;
    const int64_t count = lc_shape_count(shape);
    if (!shape->rank || shape->sizes[shape->rank - 1] % type->values)
        return lc_fail(error, LC_ERROR_FORMAT, "the rows of '%s' are no whole blocks of %s",
                       tensor->name, type->encoding.name);
    LC_TRY(check_fits(self, tensor, count / type->values * type->bytes, error));
    lc_record *record = self->dump->records;
    const lc_method method =
        lc_record_metadata(record, "quantize.imatrix.file") ? LC_CALIBRATED : LC_ROUNDED;
    lc_source source;
    LC_TRY(lc_open_block_source(self->file, self->data_start + (int64_t)tensor->offset, count, type,
                                method, &source, error));
    return lc_record_add_tensor(record, tensor->name, shape, &source, error);
}

static lc_status add_tensor(const shard *self, const entry *tensor, lc_error *error) {
    if (!lc_shape_is_valid(&tensor->shape, LC_DTYPE_F64))
        return lc_fail(error, LC_ERROR_FORMAT, "the shape of '%s' is too large", tensor->name);
    for (size_t i = 0; i < LC_COUNT_OF(plain_types); i++) {
        if (plain_types[i].id != tensor->type)
            continue;
        const lc_dtype dtype = plain_types[i].dtype;
        LC_TRY(check_fits(self, tensor,
                          lc_shape_count(&tensor->shape) * (int64_t)lc_dtype_size(dtype), error));
        const lc_binary_layout layout = {self->file, self->data_start + (int64_t)tensor->offset,
                                         dtype, false};
        lc_source source;
        LC_TRY(lc_open_binary_source(&layout, self->map, &source, error));
        return lc_record_add_tensor(self->dump->records, tensor->name, &tensor->shape, &source,
                                    error);
    }
    const lc_block_type *type = lc_find_block_type((uint32_t)tensor->type);
    if (type && type->decode)
        return add_blocks(self, tensor, type, error);
    char reason[96];
    snprintf(reason, sizeof reason, "its GGUF type, %s, is not supported",
             type ? type->encoding.name : lc_format_double((double)tensor->type).text);
    lc_dump_leave_out(self->dump, tensor->name, reason);
    return LC_OK;
}

/* The keys of a set are those of its first shard, which is `number` 0. */
static lc_status add_shard(shard *self, int64_t number, lc_error *error) {
    lc_record *record = self->dump->records;
    LC_TRY(read_header(self, error));
    if (number_of(&self->keys, "split.no", 0) != number)
        return lc_fail(error, LC_ERROR_FORMAT,
                       number ? "it is another shard than its name says"
                              : "it is a later shard of a set; name the first");
    for (size_t i = 0; i < self->keys.metadata_count && number == 0; i++)
        LC_TRY(lc_record_add_metadata(record, self->keys.metadata[i].key,
                                      self->keys.metadata[i].value, error));
    for (size_t i = 0; i < self->entry_count; i++)
        LC_TRY(add_tensor(self, &self->entries[i], error));
    return LC_OK;
}

static lc_status read_shard(lc_dump *dump, lc_file *file, bool map, int64_t number,
                            lc_error *error) {
    shard self = {.dump = dump, .file = file, .map = map, .stream.file = file};
    const lc_status status = add_shard(&self, number, error);
    for (size_t i = 0; i < self.entry_count; i++)
        free(self.entries[i].name);
    free(self.entries);
    lc_record_free(&self.keys);
    return status;
}

static lc_status read_later_shards(lc_dump *dump, int count, bool map, lc_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, SHARD_SUFFIX, 1, count);
    if (!lc_has_suffix(dump->path, path))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "it is the first of %d shards, so its name must end in %s", count, path);
    for (int number = 1; number < count; number++) {
        snprintf(path, sizeof path, "%.*s" SHARD_SUFFIX,
                 (int)strlen(dump->path) - SHARD_SUFFIX_LENGTH, dump->path, number + 1, count);
        lc_file *file;
        lc_status status = lc_file_open(path, &file, error);
        status = status == LC_OK ? lc_dump_add_file(dump, file, error) : status;
        status = status == LC_OK ? read_shard(dump, file, map, number, error) : status;
        if (status != LC_OK) {
            lc_prefix_error(error, "%s", path);
            return status;
        }
    }
    return LC_OK;
}

/* llama-results declares its logits as [V, T], but stores them row by row. It writes float32, and
 * does not say whether its cache was the default one, of float16. */
static lc_status correct_results(lc_record *record, lc_error *error) {
    const lc_tensor *tokens = lc_record_named(record, LC_NAME_TOKENS);
    lc_tensor *logits = (lc_tensor *)lc_record_named(record, LC_NAME_LOGITS);
    if (!tokens || !logits || !lc_record_metadata(record, "path_model") || logits->shape.rank != 2)
        return LC_OK;
    if (logits->shape.sizes[1] == lc_shape_count(&tokens->shape))
        logits->shape = (lc_shape){2, {logits->shape.sizes[1], logits->shape.sizes[0]}};
    return lc_record_add_metadata(record, "precision", "float16", error);
}

static lc_status read_gguf(lc_dump *dump, lc_file *file, const lc_read_options *options,
                           lc_error *error) {
    lc_record *record;
    LC_TRY(lc_dump_add_record(dump, &record, error));
    LC_TRY(read_shard(dump, file, options->map_files, 0, error));
    const int64_t shards = number_of(record, "split.count", 1);
    if (shards > 1)
        LC_TRY(read_later_shards(dump, (int)lc_min(shards, UINT16_MAX), options->map_files, error));
    LC_TRY(correct_results(record, error));
    return lc_check_record_names(record, error);
}

const lc_reader lc_gguf_reader = {recognises, read_gguf};
