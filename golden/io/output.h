/* Writes a file whole or not at all: to a temporary beside it, renamed on success. */
#ifndef LC_GOLDEN_IO_OUTPUT_H
#define LC_GOLDEN_IO_OUTPUT_H

#include "core/tensor.h"

typedef struct lc_output lc_output;

/* Fails early when `path` cannot be written or is the same file as one of `inputs`, however it
 * is spelled. Inputs may be FILE:NAME; NULL entries and missing files are passed over. */
lc_status lc_check_output_path(const char *path, const char *const *inputs, size_t input_count,
                               lc_error *error);

/* A path that names a pipe or a device, such as /dev/stdout, is written in place. */
lc_status lc_output_open(const char *path, lc_output **output, lc_error *error);
lc_status lc_output_write(lc_output *output, const void *bytes, size_t size, lc_error *error);

/* Streams a tensor's elements, in row-major order and little-endian. */
lc_status lc_output_write_tensor(lc_output *output, const lc_tensor *tensor, lc_error *error);

/* Frees `output`. When `status` is LC_OK it puts the file in place; otherwise it leaves no
 * trace and returns `status`. */
lc_status lc_output_close(lc_output *output, lc_status status, lc_error *error);

/* Opens, writes and closes. */
lc_status lc_write_file(const char *path, const void *bytes, size_t size, lc_error *error);

#endif
