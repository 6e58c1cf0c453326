#include "host/cpu/blas.h"

#include "core/error.h"
#include "core/memory.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* OpenBLAS maps a buffer for each thread, and retries for ever when that fails, as it does under
 * `ulimit -v`. Its workers do so as soon as it is loaded, and the process waits for them at exit.
 * So no thread may start, or multiply for the first time, until its room is known to be there. */
#define BUFFER_MIB 129 /* OpenBLAS's 128 MiB on x86-64, and its padding */

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_AS_IS = 111,
    CBLAS_TRANSPOSED = 112
};

static void find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
}

static bool try_library(const char *name, lc_blas *blas) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return false;
    find_function(library, "cblas_sgemm", &blas->sgemm);
    find_function(library, "openblas_get_num_threads", &blas->get_threads);
    find_function(library, "openblas_set_num_threads", &blas->set_threads);
    dlclose(library);
    return blas->sgemm != NULL;
}

static lc_status find_library(lc_blas *blas, lc_error *error) {
    static const char *const usual[] = {"libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4",
                                        "libcblas.so.3", "libblas.so.3"};
    const char *chosen = getenv("LOGITCHECK_BLAS");
    if (chosen && *chosen)
        return try_library(chosen, blas)
                   ? LC_OK
                   : lc_fail(error, LC_ERROR_DEVICE,
                             "LOGITCHECK_BLAS is %s, which cannot be loaded or has no cblas_sgemm",
                             chosen);
    for (size_t i = 0; i < LC_COUNT_OF(usual); i++)
        if (try_library(usual[i], blas))
            return LC_OK;
    return lc_fail(error, LC_ERROR_DEVICE,
                   "hidden states need a CBLAS, and none was found: install OpenBLAS (libopenblas0 "
                   "on Debian and Ubuntu), or name one in LOGITCHECK_BLAS");
}

static bool is_openblas(const lc_blas *blas) {
    return blas->get_threads && blas->set_threads;
}

/* The trial is writable, so that `ulimit -d` counts it too. It touches no page. */
static bool has_room(size_t bytes) {
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* Threads only add speed, so they may take half of the room. The comparison needs the rest. */
static bool has_room_for_threads(int count) {
    size_t stack_bytes = 0;
    pthread_attr_t defaults;
    if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &stack_bytes);
        pthread_attr_destroy(&defaults);
    }
    return has_room(2 * (size_t)count * (((size_t)BUFFER_MIB << 20) + stack_bytes));
}

static lc_status fail_for_room(lc_error *error) {
    return lc_fail(error, LC_ERROR_MEMORY,
                   "out of memory: hidden states need room for a CBLAS and its buffer of %d MiB; "
                   "raise the limit of ulimit -v or -d",
                   BUFFER_MIB);
}

/* OpenBLAS starts a worker for each further core that the loading thread may run on. The other way
 * to stop that, setting OPENBLAS_NUM_THREADS, would race with the caller's threads. */
static lc_status find_library_without_workers(lc_blas *blas, lc_error *error) {
    cpu_set_t allowed, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        sched_setaffinity(0, sizeof one, &one) != 0)
        return fail_for_room(error);
    const lc_status status = find_library(blas, error);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return status;
}

/* Makes every thread map its buffer now, before other allocations take the room. The product has
 * a block for each thread, and is too large for the kernels that need no buffer. */
static lc_status claim_buffers(const lc_blas *blas, lc_error *error) {
    const int block = 128, threads = blas->get_threads(), columns = block * threads;
    float *zeros = lc_allocate((int64_t)block * columns, sizeof *zeros);
    float *product = lc_allocate((int64_t)block * columns, sizeof *product);
    if (zeros && product)
        lc_multiply(blas, threads, zeros, zeros, block, columns, block, product);
    const lc_status status = zeros && product ? LC_OK : lc_out_of_memory(error);
    free(zeros);
    free(product);
    return status;
}

lc_status lc_load_blas(lc_blas *blas, lc_error *error) {
    int threads = omp_get_num_procs();
    if (has_room_for_threads(threads))
        return find_library(blas, error);

    const lc_status status = find_library_without_workers(blas, error);
    if (status == LC_OK && !is_openblas(blas))
        return LC_OK;
    /* Before `status`, because a library that does not fit looks as if it were not installed. */
    if (!has_room((size_t)BUFFER_MIB << 20))
        return fail_for_room(error);
    LC_TRY(status);
    while (threads > blas->get_threads() && !has_room_for_threads(threads))
        threads--;
    if (threads > blas->get_threads())
        blas->set_threads(threads);
    return claim_buffers(blas, error);
}

void lc_multiply(const lc_blas *blas, int threads, const float *left, const float *right, int rows,
                 int columns, int width, float *product) {
    const int before = is_openblas(blas) ? blas->get_threads() : threads;
    if (threads > before && !has_room_for_threads(threads))
        threads = before;
    if (before != threads)
        blas->set_threads(threads);
    blas->sgemm(CBLAS_ROW_MAJOR, CBLAS_AS_IS, CBLAS_TRANSPOSED, rows, columns, width, 1, left,
                width, right, width, 0, product, columns);
    if (before != threads)
        blas->set_threads(before);
}
