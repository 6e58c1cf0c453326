/* Like Pillow, this reads every WebP as an animation, and takes the first frame. */
#include "core/error.h"
#include "preprocess/codec/exif.h"
#include "preprocess/codec/formats.h"

#include <webp/demux.h>

static lc_status refuse(lc_error *error) {
    return lc_fail(error, LC_ERROR_FORMAT, "the WebP is damaged or cut short");
}

/* It lies within the file, so it outlives the iterator. */
static lc_bytes find_chunk(const WebPDemuxer *demuxer, const char *name) {
    WebPChunkIterator chunks;
    if (!WebPDemuxGetChunk(demuxer, name, 1, &chunks))
        return (lc_bytes){0};
    const lc_bytes found = {chunks.chunk.bytes, chunks.chunk.size};
    WebPDemuxReleaseChunkIterator(&chunks);
    return found;
}

lc_status lc_read_webp_header(lc_bytes file, lc_image_header *header, lc_error *error) {
    WebPDemuxer *demuxer = WebPDemux(&(WebPData){file.data, file.size});
    if (!demuxer)
        return refuse(error);
    header->height = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT);
    header->width = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH);
    header->orientation =
        lc_find_orientation(find_chunk(demuxer, "EXIF"), find_chunk(demuxer, "XMP "));
    WebPDemuxDelete(demuxer);
    return lc_check_picture_size(header->height, header->width, error);
}

static void split_alpha(const uint8_t *rgba, const lc_picture *picture, lc_decoding *decoding) {
    uint8_t opacity = 255;
    for (int64_t y = 0; y < picture->height; y++) {
        uint8_t *rgb = lc_picture_row(picture, y);
        for (int64_t x = 0; x < picture->width; x++, rgba += 4) {
            memcpy(rgb + 3 * x, rgba, 3);
            opacity &= rgba[3];
            if (decoding->alpha)
                decoding->alpha[y * picture->width + x] = rgba[3];
        }
    }
    decoding->has_transparency = opacity != 255;
}

lc_status lc_decode_webp(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                         lc_error *error) {
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&(WebPData){file.data, file.size}, NULL);
    WebPAnimInfo info;
    uint8_t *rgba;
    int milliseconds;
    const bool is_decoded = decoder && WebPAnimDecoderGetInfo(decoder, &info) &&
                            info.canvas_height == picture->height &&
                            info.canvas_width == picture->width &&
                            WebPAnimDecoderGetNext(decoder, &rgba, &milliseconds);
    if (is_decoded)
        split_alpha(rgba, picture, decoding);
    WebPAnimDecoderDelete(decoder);
    return is_decoded ? LC_OK : refuse(error);
}
