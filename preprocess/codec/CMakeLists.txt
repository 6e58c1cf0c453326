# libpng already depends on zlib. We call it only for compressed text that holds an orientation.
add_library(lc_codec STATIC
    decode.c
    exif.c
    jpeg.c
    jpeg_header.c
    orientation.c
    picture.c
    png.c
    png_header.c
    png_writer.c
    webp.c)
target_link_libraries(lc_codec PUBLIC lc_core PkgConfig::PNG PkgConfig::JPEG PkgConfig::WEBP
    PkgConfig::ZLIB)
