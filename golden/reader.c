#include "golden/reader.h"

#include "core/dtype.h"
#include "golden/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A quantised checkpoint can have thousands of tensors that are left out. */
#define MAX_LEFT_OUT_NOTES 4

/* A process may have as few as 256 descriptors, and opens several dumps. */
#define MAX_OPEN_FILES 32

lc_status lc_dump_add_file(lc_dump *dump, lc_file *file, lc_error *error) {
    lc_file **files = lc_grow(dump->files, dump->file_count, sizeof(lc_file *));
    if (!files) {
        lc_file_close(file);
        return lc_out_of_memory(error);
    }
    dump->files = files;
    files[dump->file_count++] = file;
    return LC_OK;
}

lc_status lc_dump_add_record(lc_dump *dump, lc_record **record, lc_error *error) {
    lc_record *records = lc_grow(dump->records, dump->record_count, sizeof *records);
    if (!records)
        return lc_out_of_memory(error);
    dump->records = records;
    *record = &records[dump->record_count++];
    return LC_OK;
}

static void destroy_source(const lc_source *source) {
    if (source->ops && source->ops->destroy)
        source->ops->destroy(source->state);
}

void lc_record_free(lc_record *record) {
    for (size_t i = 0; i < record->tensor_count; i++) {
        free((char *)record->tensors[i].name);
        destroy_source(&record->tensors[i].source);
    }
    for (size_t i = 0; i < record->metadata_count; i++) {
        free((char *)record->metadata[i].key);
        free((char *)record->metadata[i].value);
    }
    free(record->tensors);
    free(record->metadata);
}

void lc_dump_clear_records(lc_dump *dump) {
    for (size_t i = 0; i < dump->record_count; i++)
        lc_record_free(&dump->records[i]);
    free(dump->records);
    dump->records = NULL;
    dump->record_count = dump->null_count = 0;
    lc_messages_free(&dump->notes);
    lc_messages_free(&dump->left_out);
    dump->notes = dump->left_out = (lc_messages){0};
}

void lc_dump_leave_out(lc_dump *dump, const char *name, const char *reason) {
    const size_t count = dump->left_out.count;
    for (size_t i = 0; i < count && i < MAX_LEFT_OUT_NOTES; i++)
        if (strcmp(dump->left_out.items[i], name) == 0)
            return;
    lc_add_message(&dump->left_out, "%s", name);
    if (count < MAX_LEFT_OUT_NOTES)
        lc_add_message(&dump->notes, "%s: '%s' is left out: %s", dump->path, name, reason);
    else if (count == MAX_LEFT_OUT_NOTES)
        lc_add_message(&dump->notes, "%s: more entries are left out", dump->path);
}

bool lc_must_be_array(const char *name) {
    const lc_name reserved = lc_name_of(name);
    return reserved == LC_NAME_LOGITS || reserved == LC_NAME_TOKENS ||
           reserved == LC_NAME_ATTENTION_MASK;
}

lc_status lc_record_add_tensor(lc_record *record, const char *name, const lc_shape *shape,
                               const lc_source *source, lc_error *error) {
    lc_tensor *tensors = lc_grow(record->tensors, record->tensor_count, sizeof *tensors);
    if (!tensors) {
        destroy_source(source);
        return lc_out_of_memory(error);
    }
    record->tensors = tensors;
    lc_tensor *tensor = &tensors[record->tensor_count++];
    *tensor = (lc_tensor){strdup(name), *shape, *source};
    return tensor->name ? LC_OK : lc_out_of_memory(error);
}

lc_status lc_record_add_metadata(lc_record *record, const char *key, const char *value,
                                 lc_error *error) {
    lc_metadata *metadata = lc_grow(record->metadata, record->metadata_count, sizeof *metadata);
    if (!metadata)
        return lc_out_of_memory(error);
    record->metadata = metadata;
    lc_metadata *entry = &metadata[record->metadata_count++];
    *entry = (lc_metadata){strdup(key), strdup(value)};
    return entry->key && entry->value ? LC_OK : lc_out_of_memory(error);
}

lc_status lc_record_add_count(lc_record *record, const char *key, int64_t count, lc_error *error) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, count);
    return lc_record_add_metadata(record, key, text, error);
}

lc_status lc_record_take_tensor(lc_record *record, const char *name, lc_tensor *tensor,
                                lc_error *error) {
    const lc_tensor taken = *tensor;
    tensor->source.ops = NULL;
    return lc_record_add_tensor(record, name, &taken.shape, &taken.source, error);
}

void lc_record_swap_tensors(lc_record *record, lc_record *other) {
    const lc_record before = *record;
    record->tensors = other->tensors;
    record->tensor_count = other->tensor_count;
    other->tensors = before.tensors;
    other->tensor_count = before.tensor_count;
}

lc_status lc_dump_take_files(lc_dump *dump, lc_dump *part, lc_error *error) {
    for (size_t i = 0; i < part->file_count; i++) {
        lc_file *taken = part->files[i];
        part->files[i] = NULL;
        if (dump->file_count >= MAX_OPEN_FILES)
            lc_file_park(taken);
        LC_TRY(lc_dump_add_file(dump, taken, error));
    }
    return LC_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

lc_status lc_check_unique_names(const char **names, size_t count, lc_error *error) {
    if (count > 1)
        qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            return lc_fail(error, LC_ERROR_FORMAT, "duplicate name '%s'", names[i]);
    return LC_OK;
}

lc_status lc_check_record_names(const lc_record *record, lc_error *error) {
    const size_t count = record->tensor_count + record->metadata_count;
    const char **names = lc_allocate((int64_t)count, sizeof *names);
    if (!names)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < record->tensor_count; i++)
        names[i] = record->tensors[i].name;
    for (size_t i = 0; i < record->metadata_count; i++)
        names[record->tensor_count + i] = record->metadata[i].key;
    const lc_status status = lc_check_unique_names(names, count, error);
    free(names);
    return status;
}

int64_t lc_stored_element_size(lc_dtype dtype) {
    return (int64_t)lc_dtype_size(dtype) * (dtype == LC_DTYPE_C64_PARTS ? 2 : 1);
}

bool lc_stored_shape_is_valid(const lc_shape *shape, lc_dtype dtype) {
    return lc_shape_is_valid(shape, dtype == LC_DTYPE_C64_PARTS ? LC_DTYPE_F64 : dtype);
}

lc_status lc_add_axis(lc_shape *shape, int64_t size, lc_error *error) {
    if (shape->rank == LC_MAX_RANK)
        return lc_fail(error, LC_ERROR_LIMIT, "more axes than the tensor rank limit of %d",
                       LC_MAX_RANK);
    shape->sizes[shape->rank++] = size;
    return LC_OK;
}
