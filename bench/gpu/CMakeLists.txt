add_executable(bench_gpu_scan scan.cpp ${PROJECT_SOURCE_DIR}/tests/support/reference.c)
target_link_libraries(bench_gpu_scan PRIVATE lc_cuda CUDA::cudart_static)

add_executable(bench_gpu_projection projection.cpp ${PROJECT_SOURCE_DIR}/tests/support/reference.c)
target_link_libraries(bench_gpu_projection PRIVATE lc_host lc_cuda CUDA::cudart_static)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sweep/CMakeLists.txt)
    add_subdirectory(sweep)
endif()
