/* A source whose elements lie back to back in a file. */
#ifndef LC_GOLDEN_IO_BINARY_SOURCE_H
#define LC_GOLDEN_IO_BINARY_SOURCE_H

#include "core/source.h"
#include "golden/io/file.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The file formats are read and written for little-endian machines only."
#endif

typedef struct lc_binary_layout {
    lc_file *file; /* must outlive the source */
    int64_t offset;
    lc_dtype dtype;
    bool is_big_endian;
} lc_binary_layout;

/* With `map`, elements that are aligned and in native order also get an address. */
lc_status lc_open_binary_source(const lc_binary_layout *layout, bool map, lc_source *source,
                                lc_error *error);

#endif
