/* How a family resizes a picture to a canvas, and cuts that into tiles of its encoder's size. */
#ifndef LC_PREPROCESS_TILING_H
#define LC_PREPROCESS_TILING_H

#include "preprocess/geometry.h"

#define LC_MAX_RESIZES 2
#define LC_MAX_TILES 1024

typedef enum lc_thumbnail {
    LC_NO_THUMBNAIL,
    LC_THUMBNAIL_OF_CANVAS,
    LC_THUMBNAIL_OF_SOURCE
} lc_thumbnail;

/* The tiles come row by row, and the thumbnail last. */
typedef struct lc_tiling {
    lc_size resizes[LC_MAX_RESIZES]; /* each rounds to 8 bits; the last gives the canvas */
    int resize_count;
    int64_t top, left; /* of the first tile */
    int64_t rows, columns;
    lc_thumbnail thumbnail;
} lc_tiling;

static inline int64_t lc_tile_count(const lc_tiling *tiling) {
    return tiling->rows * tiling->columns + (tiling->thumbnail != LC_NO_THUMBNAIL);
}

#endif
