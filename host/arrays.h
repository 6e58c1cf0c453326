/* Building a set of arrays. */
#ifndef LC_HOST_ARRAYS_H
#define LC_HOST_ARRAYS_H

#include "golden/dump.h"

#include <logitcheck/arrays.h>

struct lc_arrays {
    lc_record record; /* every source is host memory */
    lc_messages warnings;
    lc_arrays *next_case;
};

lc_status lc_arrays_create(lc_arrays **arrays, lc_error *error);

/* Adds an array whose elements are still to be written, through *data. */
lc_status lc_arrays_add_unfilled(lc_arrays *arrays, const char *name, lc_dtype dtype,
                                 lc_shape shape, void **data, lc_error *error);

lc_status lc_arrays_add_copy(lc_arrays *arrays, const char *name, lc_dtype dtype, lc_shape shape,
                             const void *data, lc_error *error);

/* Adds all of a tensor's values, under its name. */
lc_status lc_arrays_add_read(lc_arrays *arrays, const lc_tensor *tensor, int threads,
                             lc_error *error);

/* Adds views of a caller's arrays to `record`, and joins their GPU into *gpu. */
lc_status lc_borrow_arrays(const lc_array *arrays, size_t count, void *stream, lc_record *record,
                           int *gpu, lc_error *error);

/* Fails unless lc_arrays_save() knows the path's extension. */
lc_status lc_check_arrays_path(const char *path, lc_error *error);

/* Hands the set over when all went well, and frees it otherwise. */
lc_status lc_arrays_finish(lc_arrays **arrays, lc_status status, lc_error *error);

#endif
