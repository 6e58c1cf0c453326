file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(lc_golden STATIC ${sources})
target_link_libraries(lc_golden PUBLIC lc_core PkgConfig::CJSON PkgConfig::YAML PkgConfig::ZLIB Threads::Threads)
# The decoders of quantised data ask for vectors, and use no threads.
target_compile_options(lc_golden PRIVATE -fopenmp-simd)
