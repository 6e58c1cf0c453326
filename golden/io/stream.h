/* Reads a binary header of many small fields, through a buffer. */
#ifndef LC_GOLDEN_IO_STREAM_H
#define LC_GOLDEN_IO_STREAM_H

#include "golden/io/file.h"

/* Starts zeroed but for the file. */
typedef struct lc_stream {
    const lc_file *file;
    int64_t at;
    int64_t buffer_start, buffer_end;
    uint8_t buffer[1 << 14];
} lc_stream;

/* Both fail at the end of the file. */
lc_status lc_stream_skip(lc_stream *stream, uint64_t size, lc_error *error);

/* A little-endian number of up to 8 bytes. */
lc_status lc_stream_take(lc_stream *stream, int size, uint64_t *number, lc_error *error);

/* For free(). Text with a NUL inside is an error. */
lc_status lc_stream_take_text(lc_stream *stream, uint64_t size, char **text, lc_error *error);

#endif
