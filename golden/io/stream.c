#include "golden/io/stream.h"

#include "core/error.h"
#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

lc_status lc_stream_skip(lc_stream *stream, uint64_t size, lc_error *error) {
    if (size > (uint64_t)(stream->file->size - stream->at))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "truncated: the field at byte %" PRId64 " runs past the end of the file",
                       stream->at);
    stream->at += (int64_t)size;
    return LC_OK;
}

lc_status lc_stream_take(lc_stream *stream, int size, uint64_t *number, lc_error *error) {
    const int64_t start = stream->at;
    LC_TRY(lc_stream_skip(stream, (uint64_t)size, error));
    if (start < stream->buffer_start || stream->at > stream->buffer_end) {
        const int64_t length = lc_min(stream->file->size - start, sizeof stream->buffer);
        LC_TRY(lc_file_read(stream->file, start, (size_t)length, stream->buffer, error));
        stream->buffer_start = start;
        stream->buffer_end = start + length;
    }
    *number = 0;
    memcpy(number, stream->buffer + (start - stream->buffer_start), (size_t)size);
    return LC_OK;
}

lc_status lc_stream_take_text(lc_stream *stream, uint64_t size, char **text, lc_error *error) {
    const int64_t start = stream->at;
    *text = NULL;
    LC_TRY(lc_stream_skip(stream, size, error));
    LC_TRY(lc_file_read_text(stream->file, start, (int64_t)size, text, error));
    if (strlen(*text) == size)
        return LC_OK;
    free(*text);
    *text = NULL;
    return lc_fail(error, LC_ERROR_FORMAT, "the text at byte %" PRId64 " holds a NUL", start);
}
