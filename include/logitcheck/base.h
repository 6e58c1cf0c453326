/* Errors, element types and the context that every operation runs in. */
#ifndef LOGITCHECK_BASE_H
#define LOGITCHECK_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LC_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers of all enumerations are fixed. Structs that start with `size` may grow at the
 * end: fill them with their lc_default_*() function, and old programs keep working. */

/* Whether a call could do its work. A port that is wrong is LC_OK with a failing result. */
typedef enum lc_status {
    LC_OK = 0,
    LC_ERROR_ARGUMENT = 1,     /* an option or pointer makes no sense */
    LC_ERROR_IO = 2,           /* a file cannot be read or written */
    LC_ERROR_FORMAT = 3,       /* a file is damaged or of an unknown kind */
    LC_ERROR_LIMIT = 4,        /* an input exceeds a documented limit */
    LC_ERROR_INCOMPARABLE = 5, /* the inputs are readable but leave nothing to compare */
    LC_ERROR_MEMORY = 6,
    LC_ERROR_DEVICE = 7
} lc_status;

/* Filled by a call that fails. Every `error` parameter may be NULL. */
typedef struct lc_error {
    lc_status status;
    char message[1024];
} lc_error;

typedef enum lc_dtype {
    LC_DTYPE_F32 = 0,
    LC_DTYPE_BF16 = 1,
    LC_DTYPE_F16 = 2,
    LC_DTYPE_F64 = 3,
    LC_DTYPE_BOOL = 4,
    LC_DTYPE_U8 = 5,
    LC_DTYPE_I8 = 6,
    LC_DTYPE_U16 = 7,
    LC_DTYPE_I16 = 8,
    LC_DTYPE_U32 = 9,
    LC_DTYPE_I32 = 10,
    LC_DTYPE_U64 = 11,
    LC_DTYPE_I64 = 12,
    LC_DTYPE_F8_E4M3 = 13,
    LC_DTYPE_F8_E5M2 = 14,
    LC_DTYPE_F8_E4M3FNUZ = 15,
    LC_DTYPE_F8_E5M2FNUZ = 16,
    LC_DTYPE_F8_E8M0 = 17,
    /* Values of less than a byte. An element is a stored byte, which the last axis counts. */
    LC_DTYPE_F4_PACKED = 18,
    LC_DTYPE_F6_E2M3_PACKED = 19,
    LC_DTYPE_F6_E3M2_PACKED = 20,
    /* complex64, as float32 with a last axis for the real and the imaginary part */
    LC_DTYPE_C64_PARTS = 21
} lc_dtype;

typedef enum lc_memory {
    LC_MEMORY_HOST = 0,
    LC_MEMORY_CUDA = 1
} lc_memory;

typedef enum lc_device {
    LC_DEVICE_AUTO = 0, /* the GPU that holds the data, else the CPU */
    LC_DEVICE_CPU = 1,
    LC_DEVICE_CUDA = 2 /* an error, never a fall-back, when the GPU is unusable */
} lc_device;

typedef enum lc_isa {
    LC_ISA_BEST = 0,
    LC_ISA_PLAIN = 1,
    LC_ISA_AVX2 = 2,
    LC_ISA_AVX512 = 3,
    LC_ISA_NEON = 4 /* 64-bit ARM; as a limit, it lies between plain C and AVX2 */
} lc_isa;

typedef enum lc_report_format {
    LC_REPORT_TEXT = 0,
    LC_REPORT_JSON = 1,
    LC_REPORT_COLOURED_TEXT, /* for a terminal */
    LC_REPORT_HTML           /* only where a function says so */
} lc_report_format;

/* The value of a numeric option that was not given. */
#define LC_UNSET (-1)

#define LC_MAX_RANK 8

/* Called from one thread at a time, though not always the caller's. */
typedef void (*lc_progress_fn)(void *user, int64_t done, int64_t total);

typedef struct lc_options {
    size_t size;
    int threads;      /* 0: one for each available core. Results do not depend on it. */
    lc_device device; /* default LC_DEVICE_AUTO */
    int device_index; /* which GPU LC_DEVICE_CUDA means */
    lc_isa max_isa;   /* the widest CPU instructions to use; default LC_ISA_BEST */
    /* Map files instead of reading them. It is faster, but a file that shrinks meanwhile
     * raises SIGBUS, so set it only in a program that handles that signal. */
    bool map_files;
    lc_progress_fn progress; /* may be NULL */
    void *progress_user;
    /* How to read a file of no known format, as little-endian elements in row-major order. With
     * the default rank of 0 such a file is an error. One size may be -1, for whatever fits. */
    lc_dtype raw_dtype;
    int raw_rank;
    int64_t raw_shape[LC_MAX_RANK];
} lc_options;

static inline lc_options lc_default_options(void) {
    lc_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/* Holds the backends and their buffers. Reuse it, from one thread at a time. */
typedef struct lc_context lc_context;

/* `options` may be NULL for the defaults. */
LC_API lc_status lc_open(lc_context **context, const lc_options *options, lc_error *error);

/* Frees the context and nulls the pointer. Closing NULL is harmless. */
LC_API void lc_close(lc_context **context);

/* Fails, saying why, when no GPU can be used at all: the library was built without CUDA, the
 * driver is missing or older than the runtime, or there is no GPU. It takes no GPU's memory. */
LC_API lc_status lc_count_gpus(int *count, lc_error *error);

/* Ends the message with the CUDA versions of the driver and of the library's runtime, unless it
 * names them already. */
LC_API void lc_add_cuda_versions(lc_error *error);

/* The endings of the names of files that may be read from a checkpoint's or a model's folder, in
 * lower case, from index 0 until NULL. An output must not replace such a file. */
LC_API const char *lc_folder_suffix(size_t index);

/* Frees text that the library returned. */
LC_API void lc_free(void *text);

/* "MAJOR.MINOR.PATCH" */
LC_API const char *lc_version(void);

#ifdef __cplusplus
}
#endif
#endif
