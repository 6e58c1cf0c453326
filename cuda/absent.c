/* Stands in for the GPU backend in a build without nvcc. */
#include "cuda/cuda_backend.h"

#include "core/error.h"

#include <dlfcn.h>

/* The driver's version tells the user which toolkit to build with. */
void lc_cuda_versions(int *driver, int *runtime) {
    *driver = *runtime = 0;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return;
    int (*get_version)(int *);
    void *address = dlsym(library, "cuDriverGetVersion");
    memcpy(&get_version, &address, sizeof address);
    if (!get_version || get_version(driver) != 0)
        *driver = 0;
    dlclose(library);
}

static lc_status refuse(lc_error *error) {
    lc_set_error(error, LC_ERROR_DEVICE, "this logitcheck was built without CUDA");
    lc_cuda_add_versions(error);
    return LC_ERROR_DEVICE;
}

lc_status lc_cuda_count_devices(int *count, lc_error *error) {
    *count = 0;
    return refuse(error);
}

lc_status lc_cuda_open(int device_index, int threads, lc_backend **backend, lc_error *error) {
    (void)threads;
    (void)device_index;
    *backend = NULL;
    return refuse(error);
}

lc_status lc_cuda_locate(const void *pointer, int *device_index, lc_error *error) {
    (void)pointer;
    *device_index = -1;
    return refuse(error);
}

lc_status lc_cuda_source(const void *data, lc_dtype dtype, int device_index, void *stream,
                         lc_source *source, lc_error *error) {
    (void)data;
    (void)device_index;
    (void)stream;
    *source = lc_memory_source(NULL, dtype);
    return refuse(error);
}

lc_status lc_cuda_describe(int device_index, lc_gpu_description *description, lc_error *error) {
    (void)device_index;
    *description = (lc_gpu_description){0};
    return refuse(error);
}
