/* The GPU backend as plain C sees it. Every function leaves the caller's current device as it
 * found it. In a build without CUDA each one fails with that reason. */
#ifndef LC_CUDA_CUDA_BACKEND_H
#define LC_CUDA_CUDA_BACKEND_H

#include "core/backend.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As CUDA numbers them: 12040 is 12.4, and 0 is none. */
void lc_cuda_versions(int *driver, int *runtime);

/* Appends " (CUDA driver 12.4, runtime 12.8)" to a message that lacks it. `error` may be NULL. */
static inline void lc_cuda_add_versions(lc_error *error) {
    if (!error)
        return;
    int versions[2];
    lc_cuda_versions(&versions[0], &versions[1]);
    char names[2][16] = {"none", "none"}, suffix[64];
    for (int i = 0; i < 2; i++)
        if (versions[i] > 0)
            snprintf(names[i], sizeof names[i], "%d.%d", versions[i] / 1000,
                     versions[i] % 1000 / 10);
    snprintf(suffix, sizeof suffix, " (CUDA driver %s, runtime %s)", names[0], names[1]);
    if (strstr(error->message, suffix))
        return;
    /* A message that fills the buffer loses its end, not the versions. */
    const size_t suffix_size = strlen(suffix) + 1;
    memcpy(error->message + strnlen(error->message, sizeof error->message - suffix_size), suffix,
           suffix_size);
}

/* Fails, saying why and with which versions, when there is no driver or no GPU. */
lc_status lc_cuda_count_devices(int *count, lc_error *error);

typedef struct lc_gpu_description {
    char name[128];
    int64_t memory_bytes;
    int major, minor; /* the compute capability */
} lc_gpu_description;

/* Takes none of the GPU's memory. */
lc_status lc_cuda_describe(int device_index, lc_gpu_description *description, lc_error *error);

/* Up to `threads` host threads, at least 1, read the sources that are not on the GPU. */
lc_status lc_cuda_open(int device_index, int threads, lc_backend **backend, lc_error *error);

/* Which GPU holds `pointer`. Fails for a pointer that no kernel could read. */
lc_status lc_cuda_locate(const void *pointer, int *device_index, lc_error *error);

/* Wraps device memory in a source whose read() copies to the host, ordered behind `stream`.
 * The caller ends it with source->ops->destroy(source->state). */
lc_status lc_cuda_source(const void *data, lc_dtype dtype, int device_index, void *stream,
                         lc_source *source, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
