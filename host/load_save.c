/* Whole dumps, to and from memory. */
#include "golden/formats.h"
#include "golden/names.h"
#include "golden/reader.h"
#include "golden/write.h"
#include "host/arrays.h"
#include "host/context.h"
#include "host/tensor_reading.h"

#define COPIED_PIECE (1 << 20)

lc_status lc_arrays_add_read(lc_arrays *arrays, const lc_tensor *tensor, int threads,
                             lc_error *error) {
    void *data;
    LC_TRY(lc_arrays_add_unfilled(arrays, tensor->name, tensor->source.dtype, tensor->shape, &data,
                                  error));
    return lc_read_in_parallel(&tensor->source, 0, lc_shape_count(&tensor->shape), COPIED_PIECE,
                               threads, data, error);
}

static lc_status copy_record(const lc_dump *dump, const lc_record *record, int threads,
                             lc_arrays *arrays, lc_error *error) {
    const lc_tensor *tensors;
    size_t count;
    LC_TRY(lc_selected_tensors(dump, record, &tensors, &count, error));
    for (size_t i = 0; i < count; i++)
        LC_TRY(lc_arrays_add_read(arrays, &tensors[i], threads, error));
    for (size_t i = 0; i < record->metadata_count; i++)
        LC_TRY(lc_record_add_metadata(&arrays->record, record->metadata[i].key,
                                      record->metadata[i].value, error));
    return LC_OK;
}

static lc_status copy_dump(const lc_dump *dump, int threads, lc_arrays *first, lc_error *error) {
    for (size_t i = 0; i < dump->notes.count; i++)
        lc_add_message(&first->warnings, "%s", dump->notes.items[i]);
    lc_arrays *arrays = first;
    for (size_t i = 0; i < dump->record_count; i++, arrays = arrays->next_case) {
        LC_TRY(copy_record(dump, &dump->records[i], threads, arrays, error));
        if (i + 1 < dump->record_count)
            LC_TRY(lc_arrays_create(&arrays->next_case, error));
    }
    return lc_dump_check_unchanged(dump, error);
}

lc_status lc_load(lc_context *context, const char *path, lc_arrays **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !path || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, a path and a place for the result are needed");
    LC_TRY(lc_arrays_create(result, error));
    const lc_read_options options = lc_context_read_options(context);
    lc_dump *dump = NULL;
    lc_status status = lc_dump_open(path, &options, &dump, error);
    if (status == LC_OK)
        status = copy_dump(dump, options.threads, *result, error);
    lc_dump_close(dump);
    return lc_arrays_finish(result, status, error);
}

static lc_status save(const char *path, const lc_array *arrays, size_t count,
                      const char *const *metadata, void *stream, lc_record *record,
                      lc_error *error) {
    int gpu = LC_NO_GPU;
    LC_TRY(lc_borrow_arrays(arrays, count, stream, record, &gpu, error));
    for (; metadata && metadata[0] && metadata[1]; metadata += 2)
        LC_TRY(lc_record_add_metadata(record, metadata[0], metadata[1], error));
    if (!lc_has_format_suffix(path, LC_FORMAT_NPY))
        return lc_write_safetensors(path, record, error);
    if (count != 1 || record->metadata_count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s: a .npy file holds one array and no metadata",
                       path);
    return lc_write_npy(path, record->tensors, error);
}

lc_status lc_save(const char *path, const lc_array *arrays, size_t count,
                  const char *const *metadata, void *stream, lc_error *error) {
    if (!path || !arrays || !count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a path and at least one array are needed");
    LC_TRY(lc_check_arrays_path(path, error));
    lc_record record = {0};
    const lc_status status = save(path, arrays, count, metadata, stream, &record, error);
    lc_record_free(&record);
    return status;
}

const char *lc_folder_suffix(size_t index) {
    static const char *const settings[] = {"config.json", "tokenizer.json", ".index.json"};
    return index < LC_COUNT_OF(settings) ? settings[index]
                                         : lc_tensor_suffix(index - LC_COUNT_OF(settings));
}

const char *lc_reserved_name(size_t index) {
    if (index < LC_NAME_COUNT)
        return lc_name_text(index);
    for (size_t name = 0, seen = LC_NAME_COUNT; name < LC_NAME_COUNT; name++)
        if (lc_name_alias(name) && seen++ == index)
            return lc_name_alias(name);
    return NULL;
}
