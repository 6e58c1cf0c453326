add_library(lc_core STATIC
    decimal.cpp
    dtype.c
    error.c
    memory.c
    source.c
    statistics.c
    tensor.c
    text.c)
target_include_directories(lc_core SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(lc_core PUBLIC m)
target_compile_options(lc_core PRIVATE -fopenmp-simd)
