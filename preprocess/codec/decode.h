/* Decodes PNG, JPEG and WebP, recognised by content, as Pillow's .convert("RGB") does. Messages
 * leave out the file's name. */
#ifndef LC_PREPROCESS_CODEC_DECODE_H
#define LC_PREPROCESS_CODEC_DECODE_H

#include "preprocess/codec/picture.h"

typedef struct lc_bytes {
    const uint8_t *data;
    size_t size;
} lc_bytes;

typedef struct lc_image_header {
    int64_t height, width; /* as stored; within LC_MAX_PICTURE_PIXELS */
    int orientation;       /* 1 to 8; 1 when the file names none */
    bool is_16_bit_grey;
} lc_image_header;

/* Allocates nothing large. It names a format that is not supported, and refuses what it can
 * already tell to be cut short. */
lc_status lc_read_image_header(lc_bytes file, lc_image_header *header, lc_error *error);

typedef struct lc_decoding {
    /* Told, on the caller's thread, each time that more top rows are final. May be NULL. */
    void (*on_rows)(void *user, int64_t finished_rows);
    void *user;

    bool has_transparency; /* set when some pixel is not opaque */
    uint8_t *alpha;        /* NULL, or [height, width] to fill; 255 where the file has none */
} lc_decoding;

/* `picture` is already allocated, at the header's size. */
lc_status lc_decode_image(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                          lc_error *error);

/* Whether the file starts like a picture, in any format that we can at least name. */
bool lc_looks_like_image(lc_bytes file);

#endif
