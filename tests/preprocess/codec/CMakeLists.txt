lc_add_test(preprocess_codec_decode SOURCES test_decode.c samples.c LIBRARIES lc_codec)
