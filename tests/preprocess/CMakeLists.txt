lc_add_test(preprocess_pixels SOURCES test_pixels.c LIBRARIES lc_host lc_cuda PkgConfig::ZLIB)
