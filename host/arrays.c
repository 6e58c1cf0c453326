#include "host/arrays.h"

#include "core/dtype.h"
#include "cuda/cuda_backend.h"
#include "golden/formats.h"
#include "golden/reader.h"
#include "golden/write.h"
#include "host/context.h"

#include <stdlib.h>

static const lc_source_ops owned_memory = {.destroy = free};

lc_status lc_arrays_create(lc_arrays **arrays, lc_error *error) {
    *arrays = lc_allocate(1, sizeof **arrays);
    return *arrays ? LC_OK : lc_out_of_memory(error);
}

lc_status lc_arrays_add_unfilled(lc_arrays *arrays, const char *name, lc_dtype dtype,
                                 lc_shape shape, void **data, lc_error *error) {
    *data = lc_shape_is_valid(&shape, dtype)
                ? lc_allocate_unfilled(lc_shape_count(&shape), lc_dtype_size(dtype))
                : NULL;
    if (!*data)
        return lc_fail(error, LC_ERROR_MEMORY, "out of memory for %s %s", name,
                       lc_describe_shape(&shape).text);
    const lc_source source = {dtype, *data, LC_MEMORY_HOST, &owned_memory, *data};
    return lc_record_add_tensor(&arrays->record, name, &shape, &source, error);
}

lc_status lc_arrays_add_copy(lc_arrays *arrays, const char *name, lc_dtype dtype, lc_shape shape,
                             const void *data, lc_error *error) {
    void *copy;
    LC_TRY(lc_arrays_add_unfilled(arrays, name, dtype, shape, &copy, error));
    if (lc_shape_count(&shape))
        memcpy(copy, data, (size_t)lc_shape_count(&shape) * lc_dtype_size(dtype));
    return LC_OK;
}

static lc_status check_array(const lc_array *array, lc_shape *shape, lc_error *error) {
    if (!lc_dtype_is_valid(array->dtype) || (unsigned)array->memory > LC_MEMORY_CUDA ||
        (unsigned)array->rank > LC_MAX_RANK)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "unknown dtype or memory, or a rank over the limit of %d", LC_MAX_RANK);
    *shape = (lc_shape){.rank = array->rank};
    memcpy(shape->sizes, array->shape, (size_t)array->rank * sizeof array->shape[0]);
    if (!lc_shape_is_valid(shape, array->dtype))
        return lc_fail(error, LC_ERROR_ARGUMENT, "a size is negative or too large");
    if (lc_shape_count(shape) &&
        (!array->data || (uintptr_t)array->data % lc_dtype_size(array->dtype)))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the data is NULL or not aligned to its elements");
    return LC_OK;
}

static lc_status borrow_array(const lc_array *given, void *stream, lc_record *record, int *gpu,
                              lc_error *error) {
    lc_array array = {0};
    LC_TRY(lc_adopt_struct(&array, sizeof array, given, "lc_array", error));
    lc_shape shape;
    LC_TRY(check_array(&array, &shape, error));
    lc_source source = lc_memory_source(array.data, array.dtype);
    if (array.memory == LC_MEMORY_CUDA && lc_shape_count(&shape)) {
        int own_gpu;
        LC_TRY(lc_cuda_locate(array.data, &own_gpu, error));
        LC_TRY(lc_join_gpus(gpu, own_gpu, error));
        LC_TRY(lc_cuda_source(array.data, array.dtype, own_gpu, stream, &source, error));
    }
    return lc_record_add_tensor(record, array.name ? array.name : LC_UNNAMED, &shape, &source,
                                error);
}

lc_status lc_borrow_arrays(const lc_array *arrays, size_t count, void *stream, lc_record *record,
                           int *gpu, lc_error *error) {
    for (size_t i = 0; arrays && i < count; i++) {
        /* The caller's lc_array may be shorter than ours. */
        const lc_array *array = (const lc_array *)((const char *)arrays + i * arrays->size);
        const lc_status status = borrow_array(array, stream, record, gpu, error);
        if (status != LC_OK) {
            lc_prefix_error(error, "array %zu", i);
            return status;
        }
    }
    return LC_OK;
}

lc_status lc_arrays_finish(lc_arrays **arrays, lc_status status, lc_error *error) {
    if (status == LC_OK && (*arrays)->warnings.failed)
        status = lc_out_of_memory(error);
    if (status != LC_OK)
        lc_arrays_free(arrays);
    return status;
}

void lc_arrays_free(lc_arrays **arrays) {
    while (arrays && *arrays) {
        lc_arrays *first = *arrays;
        *arrays = first->next_case;
        lc_record_free(&first->record);
        lc_messages_free(&first->warnings);
        free(first);
    }
}

const lc_arrays *lc_arrays_next_case(const lc_arrays *arrays) {
    return arrays ? arrays->next_case : NULL;
}

size_t lc_arrays_count(const lc_arrays *arrays) {
    return arrays ? arrays->record.tensor_count : 0;
}

static lc_status describe(const lc_tensor *tensor, lc_array *array, lc_error *error) {
    if (!array || array->size < sizeof *array)
        return lc_fail(error, LC_ERROR_ARGUMENT, "lc_array.size is not set");
    *array = (lc_array){array->size,        tensor->name, tensor->source.data, tensor->source.dtype,
                        tensor->shape.rank, {0},          LC_MEMORY_HOST};
    memcpy(array->shape, tensor->shape.sizes, sizeof array->shape);
    return LC_OK;
}

lc_status lc_arrays_at(const lc_arrays *arrays, size_t index, lc_array *array, lc_error *error) {
    if (index >= lc_arrays_count(arrays))
        return lc_fail(error, LC_ERROR_ARGUMENT, "there is no array %zu", index);
    return describe(&arrays->record.tensors[index], array, error);
}

lc_status lc_arrays_find(const lc_arrays *arrays, const char *name, lc_array *array,
                         lc_error *error) {
    const lc_tensor *tensor = arrays && name ? lc_record_tensor(&arrays->record, name) : NULL;
    if (!tensor)
        return lc_fail(error, LC_ERROR_ARGUMENT, "there is no array named '%s'", name ? name : "");
    return describe(tensor, array, error);
}

const char *lc_arrays_metadata_key(const lc_arrays *arrays, size_t index) {
    return arrays && index < arrays->record.metadata_count ? arrays->record.metadata[index].key
                                                           : NULL;
}

const char *lc_arrays_warning(const lc_arrays *arrays, size_t index) {
    return arrays && index < arrays->warnings.count ? arrays->warnings.items[index] : NULL;
}

const char *lc_arrays_metadata(const lc_arrays *arrays, const char *key) {
    return arrays && key ? lc_record_metadata(&arrays->record, key) : NULL;
}

lc_status lc_check_arrays_path(const char *path, lc_error *error) {
    if (lc_has_format_suffix(path, LC_FORMAT_SAFETENSORS) ||
        lc_has_format_suffix(path, LC_FORMAT_NPY))
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT, "%s: the output must end in .safetensors or .npy",
                   path);
}

lc_status lc_arrays_save(const lc_arrays *arrays, const char *path, lc_error *error) {
    if (!lc_arrays_count(arrays) || !path)
        return lc_fail(error, LC_ERROR_ARGUMENT, "at least one array and a path are needed");
    LC_TRY(lc_check_arrays_path(path, error));
    if (lc_has_format_suffix(path, LC_FORMAT_NPY))
        return lc_write_npy(path, &arrays->record.tensors[0], error);
    return lc_write_safetensors(path, &arrays->record, error);
}
