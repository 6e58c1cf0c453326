add_subdirectory(codec)

add_library(lc_preprocess STATIC
    families/clip.c
    families/gemma3.c
    families/gemma4.c
    families/idefics3.c
    families/internvl.c
    families/planes.c
    families/qwen.c
    families/siglip.c
    families/table.c
    families/unknown.c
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
