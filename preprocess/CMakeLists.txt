add_subdirectory(codec)

file(GLOB families CONFIGURE_DEPENDS families/*.c)
add_library(lc_preprocess STATIC
    ${families}
    frame.c
    geometry.c
    layout.c
    placeholders.c
    positions.c
    resample.c
    settings.c
    visuals.c
    weights.c)
target_link_libraries(lc_preprocess PUBLIC lc_codec lc_golden PRIVATE OpenMP::OpenMP_C)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    target_sources(lc_preprocess PRIVATE resample_avx2.c)
    target_compile_definitions(lc_preprocess PRIVATE LC_X86_KERNELS)
    set_source_files_properties(resample_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
