#include "core/source.h"

#include "core/dtype.h"
#include "core/error.h"

#include <assert.h>
#include <stdlib.h>

static const void *acquire(const lc_source *source, int64_t first, int64_t count) {
    assert(lc_source_is_on_host(source));
    if (source->ops && source->ops->acquire)
        source->ops->acquire(source, first, count);
    return (const char *)source->data + (size_t)first * lc_dtype_size(source->dtype);
}

static void release(const lc_source *source, int64_t first, int64_t count) {
    if (source->ops && source->ops->release)
        source->ops->release(source, first, count);
}

lc_status lc_source_read(const lc_source *source, int64_t first, int64_t count, void *buffer,
                         lc_error *error) {
    assert(first >= 0 && count >= 0 && (buffer || count == 0));
    if (count == 0)
        return LC_OK;
    if (source->ops && source->ops->read)
        return source->ops->read(source, first, count, buffer, error);
    memcpy(buffer, acquire(source, first, count), (size_t)count * lc_dtype_size(source->dtype));
    release(source, first, count);
    return LC_OK;
}

static void release_held_range(lc_window *window) {
    if (window->held_count)
        release(window->source, window->held_first, window->held_count);
    window->held_count = 0;
}

lc_status lc_move_window(lc_window *window, int64_t first, int64_t count, const void **values,
                         lc_error *error) {
    assert(first >= 0 && count >= 0);
    release_held_range(window);
    if (lc_source_is_on_host(window->source)) {
        *values = acquire(window->source, first, count);
        window->held_first = first;
        window->held_count = count;
        return LC_OK;
    }
    const size_t bytes = (size_t)count * lc_dtype_size(window->source->dtype);
    if (bytes > window->capacity) {
        free(window->buffer);
        window->buffer = malloc(bytes);
        window->capacity = window->buffer ? bytes : 0;
        if (!window->buffer)
            return lc_out_of_memory(error);
    }
    *values = window->buffer;
    return lc_source_read(window->source, first, count, window->buffer, error);
}

void lc_close_window(lc_window *window) {
    release_held_range(window);
    free(window->buffer);
    *window = lc_open_window(window->source);
}
