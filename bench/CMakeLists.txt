# What the Python benchmarks need from C.
add_library(bench_read_limit MODULE read_limit.c)
target_link_libraries(bench_read_limit PRIVATE OpenMP::OpenMP_C)
add_executable(bench_measure measure.c)

if(LC_HAVE_CUDA)
    add_subdirectory(gpu)
endif()
