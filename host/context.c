#include "host/context.h"

#include "core/dtype.h"
#include "cuda/cuda_backend.h"
#include "host/cpu/cpu_backend.h"
#include "host/known_row.h"

#include <omp.h>
#include <stdlib.h>

#define MAX_THREADS 1024

static void close_backend(lc_backend **backend) {
    if (*backend)
        (*backend)->close(*backend);
    *backend = NULL;
}

static lc_status open_gpu(lc_context *context, int index, lc_error *error) {
    if (context->gpu && context->gpu_index == index)
        return LC_OK;
    close_backend(&context->gpu);
    context->gpu_index = index;
    lc_status status = lc_cuda_open(index, context->options.threads, &context->gpu, error);
    if (status == LC_OK)
        status = lc_check_known_answer(context->gpu, error);
    if (status != LC_OK) {
        close_backend(&context->gpu);
        lc_cuda_add_versions(error);
    }
    return status;
}

lc_status lc_choose_backend(lc_context *context, int data_gpu, lc_backend **backend,
                            lc_error *error) {
    const lc_options *options = &context->options;
    const int index = options->device == LC_DEVICE_CUDA ? options->device_index : data_gpu;
    /* The CPU scans host memory faster than PCIe can carry it away. */
    if (options->device == LC_DEVICE_CPU || index == LC_NO_GPU) {
        *backend = context->cpu;
        return LC_OK;
    }
    if (data_gpu != LC_NO_GPU && data_gpu != index)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the data is on cuda:%d, but cuda:%d was chosen",
                       data_gpu, index);
    LC_TRY(open_gpu(context, index, error));
    *backend = context->gpu;
    return LC_OK;
}

lc_read_options lc_context_read_options(const lc_context *context) {
    const lc_options *given = &context->options;
    lc_read_options options = {
        given->threads, given->map_files, given->raw_dtype, {given->raw_rank, {0}}};
    _Static_assert(sizeof given->raw_shape == sizeof options.raw_shape.sizes, "one rank limit");
    memcpy(options.raw_shape.sizes, given->raw_shape, sizeof given->raw_shape);
    return options;
}

static lc_status check_raw_layout(const lc_options *options, lc_error *error) {
    if (!lc_dtype_is_valid(options->raw_dtype) || options->raw_rank < 0 ||
        options->raw_rank > LC_MAX_RANK)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown raw dtype, or a raw rank outside 0 to %d",
                       LC_MAX_RANK);
    int open_axes = 0;
    for (int axis = 0; axis < options->raw_rank; axis++) {
        const int64_t size = options->raw_shape[axis];
        open_axes += size == -1;
        if (size < -1 || size == 0 || open_axes > 1)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "a raw shape takes sizes above 0, and at most one -1");
    }
    return LC_OK;
}

lc_status lc_join_gpus(int *gpu, int other, lc_error *error) {
    if (*gpu != LC_NO_GPU && other != LC_NO_GPU && *gpu != other)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the data is on two GPUs, cuda:%d and cuda:%d",
                       *gpu, other);
    *gpu = other == LC_NO_GPU ? *gpu : other;
    return LC_OK;
}

lc_status lc_choose_shared_backend(lc_context *context, int gpu, int other_gpu,
                                   lc_backend **backend, lc_error *error) {
    LC_TRY(lc_join_gpus(&gpu, other_gpu, error));
    return lc_choose_backend(context, gpu, backend, error);
}

static lc_status check_and_fill_options(lc_options *options, lc_error *error) {
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return lc_fail(error, LC_ERROR_ARGUMENT, "threads must be from 0 to %d", MAX_THREADS);
    if ((unsigned)options->device > LC_DEVICE_CUDA || options->device_index < 0)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown device");
    if ((unsigned)options->max_isa > LC_ISA_NEON)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown instruction set");
    if (options->threads == 0)
        options->threads = (int)lc_min(omp_get_max_threads(), MAX_THREADS);
    return check_raw_layout(options, error);
}

lc_status lc_open(lc_context **context, const lc_options *options, lc_error *error) {
    if (!context)
        return lc_fail(error, LC_ERROR_ARGUMENT, "lc_open needs a place for the context");
    *context = NULL;
    lc_options filled = lc_default_options();
    if (options)
        LC_TRY(lc_adopt_struct(&filled, sizeof filled, options, "lc_options", error));
    LC_TRY(check_and_fill_options(&filled, error));

    lc_context *opened = lc_allocate(1, sizeof *opened);
    if (!opened)
        return lc_out_of_memory(error);
    opened->options = filled;
    lc_status status = lc_cpu_open(filled.max_isa, filled.threads, &opened->cpu, error);
    if (status == LC_OK && filled.device == LC_DEVICE_CUDA)
        status = open_gpu(opened, filled.device_index, error);
    if (status != LC_OK)
        lc_close(&opened);
    *context = opened;
    return status;
}

void lc_close(lc_context **context) {
    if (!context || !*context)
        return;
    close_backend(&(*context)->cpu);
    close_backend(&(*context)->gpu);
    free(*context);
    *context = NULL;
}

lc_status lc_count_gpus(int *count, lc_error *error) {
    if (!count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "lc_count_gpus needs a place for the count");
    return lc_cuda_count_devices(count, error);
}

void lc_add_cuda_versions(lc_error *error) {
    lc_cuda_add_versions(error);
}

void lc_free(void *text) {
    free(text);
}

const char *lc_version(void) {
    return LC_VERSION_TEXT;
}
