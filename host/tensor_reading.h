/* Reads one range of a source on several threads. */
#ifndef LC_HOST_TENSOR_READING_H
#define LC_HOST_TENSOR_READING_H

#include "core/source.h"

/* A piece of text that takes long enough to parse to repay a thread, in elements. */
#define LC_PARSED_PIECE (1 << 13)

/* As lc_source_read(). Each thread takes `piece` elements at a time. */
lc_status lc_read_in_parallel(const lc_source *source, int64_t first, int64_t count, int64_t piece,
                              int threads, void *buffer, lc_error *error);

#endif
