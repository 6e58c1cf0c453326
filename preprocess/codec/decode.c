/* Tells the formats apart, and hands PNG, JPEG and WebP to their decoders. */
#include "preprocess/codec/decode.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/codec/bytes.h"
#include "preprocess/codec/formats.h"

#define SVG_SEARCH_BYTES 1024
#define has_at(file, offset, literal)                                                              \
    lc_bytes_start_with(lc_bytes_after(file, offset), LC_LITERAL_BYTES(literal))

static bool is_png(lc_bytes file) {
    return has_at(file, 0, LC_PNG_SIGNATURE);
}

static bool is_jpeg(lc_bytes file) {
    return has_at(file, 0, "\xff\xd8\xff");
}

static bool is_webp(lc_bytes file) {
    return has_at(file, 0, "RIFF") && has_at(file, 8, "WEBP");
}

static bool is_svg(lc_bytes file) {
    lc_bytes head = {file.data, lc_min(file.size, SVG_SEARCH_BYTES)};
    lc_take_prefix(&head, LC_LITERAL_BYTES("\xef\xbb\xbf"));
    return has_at(head, 0, "<") && lc_take_through(&head, LC_LITERAL_BYTES("<svg"));
}

static bool is_pnm(lc_bytes file) {
    return file.size >= 3 && file.data[0] == 'P' && file.data[1] >= '1' && file.data[1] <= '7' &&
           (has_at(file, 2, "\n") || has_at(file, 2, "\r") || has_at(file, 2, " "));
}

/* NULL for those that we read, and for anything unknown. */
static const char *name_other_format(lc_bytes file) {
    if (has_at(file, 0, "GIF87a") || has_at(file, 0, "GIF89a"))
        return "GIF";
    if (has_at(file, 0, "BM") && has_at(file, 15, "\0\0\0"))
        return "BMP";
    if (has_at(file, 0, "II*\0") || has_at(file, 0, "MM\0*") || has_at(file, 0, "II+\0") ||
        has_at(file, 0, "MM\0+"))
        return "TIFF";
    if (has_at(file, 4, "ftypavi"))
        return "AVIF";
    if (has_at(file, 4, "ftyphei") || has_at(file, 4, "ftyphev"))
        return "HEIC";
    if (has_at(file, 4, "ftypmif1") || has_at(file, 4, "ftypmsf1"))
        return "HEIC/AVIF";
    if (has_at(file, 0, "\xff\x0a") || has_at(file, 0, "\0\0\0\x0cJXL "))
        return "JPEG XL";
    if (has_at(file, 0, "\xff\x4f\xff\x51") || has_at(file, 0, "\0\0\0\x0cjP  "))
        return "JPEG 2000";
    if (has_at(file, 0, "%PDF-"))
        return "PDF";
    if (is_pnm(file))
        return "PNM";
    return is_svg(file) ? "SVG" : NULL;
}

static lc_status refuse_format(lc_bytes file, lc_error *error) {
    if (file.size == 0)
        return lc_fail(error, LC_ERROR_FORMAT, "the file is empty");
    if (has_at(file, 0, "version https://git-lfs"))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "a Git LFS pointer, not the picture; run 'git lfs pull'");
    const char *name = name_other_format(file);
    if (name)
        return lc_fail(error, LC_ERROR_FORMAT, "%s is not supported; convert it to PNG", name);
    return lc_fail(error, LC_ERROR_FORMAT, "not a PNG, JPEG or WebP file");
}

bool lc_looks_like_image(lc_bytes file) {
    return is_png(file) || is_jpeg(file) || is_webp(file) || name_other_format(file);
}

lc_status lc_read_image_header(lc_bytes file, lc_image_header *header, lc_error *error) {
    *header = (lc_image_header){.orientation = 1};
    if (is_png(file))
        return lc_read_png_header(file, header, error);
    if (is_jpeg(file))
        return lc_read_jpeg_header(file, header, error);
    if (is_webp(file))
        return lc_read_webp_header(file, header, error);
    return refuse_format(file, error);
}

lc_status lc_decode_image(lc_bytes file, const lc_picture *picture, lc_decoding *decoding,
                          lc_error *error) {
    if (!is_png(file) && !is_jpeg(file) && !is_webp(file))
        return refuse_format(file, error);
    decoding->has_transparency = false;
    if (decoding->alpha)
        memset(decoding->alpha, 255, (size_t)(picture->height * picture->width));
    LC_TRY(is_png(file)    ? lc_decode_png(file, picture, decoding, error)
           : is_jpeg(file) ? lc_decode_jpeg(file, picture, decoding, error)
                           : lc_decode_webp(file, picture, decoding, error));
    lc_report_rows(decoding, picture->height);
    return LC_OK;
}
