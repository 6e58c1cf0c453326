#include "golden/io/binary_source.h"

#include "core/dtype.h"
#include "core/error.h"
#include "golden/io/mapping.h"

#include <stdlib.h>

#define DEFINE_SWAP(bits)                                                                          \
    static void swap_##bits(char *bytes, int64_t count) {                                          \
        for (int64_t i = 0; i < count; i++, bytes += (bits) / 8) {                                 \
            uint##bits##_t value;                                                                  \
            memcpy(&value, bytes, sizeof value);                                                   \
            value = __builtin_bswap##bits(value);                                                  \
            memcpy(bytes, &value, sizeof value);                                                   \
        }                                                                                          \
    }
DEFINE_SWAP(16)
DEFINE_SWAP(32)
DEFINE_SWAP(64)

static int64_t bytes_of(const lc_binary_layout *layout, int64_t count) {
    return count * (int64_t)lc_dtype_size(layout->dtype);
}

static lc_status read_elements(const lc_source *source, int64_t first, int64_t count, void *buffer,
                               lc_error *error) {
    const lc_binary_layout *layout = source->state;
    const lc_status status = lc_file_read(layout->file, layout->offset + bytes_of(layout, first),
                                          (size_t)bytes_of(layout, count), buffer, error);
    if (status != LC_OK) {
        lc_prefix_error(error, "%s", layout->file->path);
        return status;
    }
    const size_t swapped_size = layout->is_big_endian ? lc_dtype_size(layout->dtype) : 1;
    if (swapped_size == 2)
        swap_16(buffer, count);
    else if (swapped_size == 4)
        swap_32(buffer, count);
    else if (swapped_size == 8)
        swap_64(buffer, count);
    return LC_OK;
}

static void acquire_elements(const lc_source *source, int64_t first, int64_t count) {
    const lc_binary_layout *layout = source->state;
    lc_mapping_acquire(layout->file->mapping, layout->offset + bytes_of(layout, first),
                       bytes_of(layout, count));
}

static void release_elements(const lc_source *source, int64_t first, int64_t count) {
    const lc_binary_layout *layout = source->state;
    lc_mapping_release(layout->file->mapping, layout->offset + bytes_of(layout, first),
                       bytes_of(layout, count));
}

static const lc_source_ops read_ops = {read_elements, NULL, NULL, free};
static const lc_source_ops mapped_ops = {read_elements, acquire_elements, release_elements, free};

lc_status lc_open_binary_source(const lc_binary_layout *layout, bool map, lc_source *source,
                                lc_error *error) {
    lc_binary_layout *state = malloc(sizeof *state);
    if (!state)
        return lc_out_of_memory(error);
    *state = *layout;
    *source = (lc_source){layout->dtype, NULL, LC_MEMORY_HOST, &read_ops, state};
    if (!map || layout->is_big_endian || layout->offset % bytes_of(layout, 1) != 0)
        return LC_OK;

    lc_file *file = layout->file;
    if (!file->mapping)
        file->mapping = lc_mapping_open(file->descriptor, file->size);
    if (file->mapping) {
        source->data = lc_mapping_bytes(file->mapping) + layout->offset;
        source->ops = &mapped_ops;
    }
    return LC_OK;
}
