/* The formats behind decode.h. The file's signature has been checked. */
#ifndef LC_PREPROCESS_CODEC_FORMATS_H
#define LC_PREPROCESS_CODEC_FORMATS_H

#include "preprocess/codec/decode.h"

#define LC_PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define LC_ROWS_PER_REPORT 16

lc_status lc_read_png_header(lc_bytes file, lc_image_header *header, lc_error *error);
lc_status lc_read_jpeg_header(lc_bytes file, lc_image_header *header, lc_error *error);
lc_status lc_read_webp_header(lc_bytes file, lc_image_header *header, lc_error *error);

/* These leave it to the caller to report the last rows. */
lc_status lc_decode_png(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                        lc_error *error);
lc_status lc_decode_jpeg(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                         lc_error *error);
lc_status lc_decode_webp(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                         lc_error *error);

static inline void lc_report_rows(const lc_decoding *decoding, int64_t finished_rows) {
    if (decoding->on_rows)
        decoding->on_rows(decoding->user, finished_rows);
}

#endif
