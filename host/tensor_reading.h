/* What the commands that read whole tensors of a dump share. */
#ifndef LC_HOST_TENSOR_READING_H
#define LC_HOST_TENSOR_READING_H

#include "golden/dump.h"

/* The tensors that PATH or PATH:NAME stands for: all of the record's, or the one that the dump
 * selects, which the record must hold. */
lc_status lc_selected_tensors(const lc_dump *dump, const lc_record *record,
                              const lc_tensor **tensors, size_t *count, lc_error *error);

/* A piece of text that takes long enough to parse to repay a thread, in elements. */
#define LC_PARSED_PIECE (1 << 13)

/* As lc_source_read(). Each thread takes `piece` elements at a time. */
lc_status lc_read_in_parallel(const lc_source *source, int64_t first, int64_t count, int64_t piece,
                              int threads, void *buffer, lc_error *error);

/* JSON has no dtype, so its numbers are read as float32 unless they need more.
 * This turns a float tensor to float64 when float32 would round one of its first `limit`
 * numbers. Otherwise reading a later such number is LC_ERROR_INCOMPARABLE. Other tensors stay. */
lc_status lc_widen_if_rounded(lc_tensor *tensor, int64_t limit, int threads, lc_error *error);

#endif
