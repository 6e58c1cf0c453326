# Whoever links lc_host also picks its GPU backend: lc_cuda, or the emulated one in tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/host/cpu/[^/]*$")
add_library(lc_host STATIC ${sources})
target_link_libraries(lc_host PUBLIC lc_cpu lc_preprocess lc_golden OpenMP::OpenMP_C)
set_source_files_properties(context.c PROPERTIES
                            COMPILE_DEFINITIONS LC_VERSION_TEXT="${PROJECT_VERSION}")

add_library(lc_shared SHARED $<TARGET_OBJECTS:lc_host>)
target_link_libraries(lc_shared PRIVATE lc_host lc_cuda)
# Hidden visibility misses the locks that OpenMP makes, hence the list of exports.
target_link_options(lc_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections
                    LINKER:--version-script,${PROJECT_SOURCE_DIR}/packaging/exports.map)
set_target_properties(lc_shared PROPERTIES OUTPUT_NAME logitcheck VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set_source_files_properties(diagnose/replay/difference.c PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
