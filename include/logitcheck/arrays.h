/* A set of named arrays in host memory, with metadata: what a dump holds. */
#ifndef LOGITCHECK_ARRAYS_H
#define LOGITCHECK_ARRAYS_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A view of contiguous, row-major elements. */
typedef struct lc_array {
    size_t size; /* set it before any call */
    const char *name;
    const void *data;
    lc_dtype dtype;
    int rank;
    int64_t shape[LC_MAX_RANK];
    lc_memory memory; /* the library's own arrays are always on the host */
} lc_array;

typedef struct lc_arrays lc_arrays;

/* Frees the set, ends all views of it and nulls the pointer. */
LC_API void lc_arrays_free(lc_arrays **arrays);

LC_API size_t lc_arrays_count(const lc_arrays *arrays);
LC_API lc_status lc_arrays_at(const lc_arrays *arrays, size_t index, lc_array *array,
                              lc_error *error);
LC_API lc_status lc_arrays_find(const lc_arrays *arrays, const char *name, lc_array *array,
                                lc_error *error);

/* Both run from index 0 until NULL. */
LC_API const char *lc_arrays_metadata_key(const lc_arrays *arrays, size_t index);
LC_API const char *lc_arrays_warning(const lc_arrays *arrays, size_t index);

/* NULL when there is none. */
LC_API const char *lc_arrays_metadata(const lc_arrays *arrays, const char *key);

/* Writes safetensors, or only the first array when `path` ends in .npy. */
LC_API lc_status lc_arrays_save(const lc_arrays *arrays, const char *path, lc_error *error);

/* Reads all of PATH or PATH:NAME, in any format, into memory. The result is its first case. */
LC_API lc_status lc_load(lc_context *context, const char *path, lc_arrays **result,
                         lc_error *error);

/* NULL after the last. Later cases are freed with the first. */
LC_API const lc_arrays *lc_arrays_next_case(const lc_arrays *arrays);

/* Writes the caller's arrays as .safetensors or .npy. `metadata` is NULL, or keys and values in
 * turn and then NULL. Device arrays are read behind the cudaStream_t `stream`. */
LC_API lc_status lc_save(const char *path, const lc_array *arrays, size_t count,
                         const char *const *metadata, void *stream, lc_error *error);

/* The names that mean something in a dump, aliases included, from index 0 until NULL. Any other
 * array is an activation. */
LC_API const char *lc_reserved_name(size_t index);

#ifdef __cplusplus
}
#endif
#endif
