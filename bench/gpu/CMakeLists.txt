# lc_add_gpu_benchmark(NAME [LIBRARY...]) builds NAME.cpp as bench_gpu_NAME and, where the tests
# bring the emulator, as bench_gpu_NAME_emulated, which shows that it works but measures nothing.
function(lc_add_gpu_benchmark name)
    set(sources ${name}.cpp ${PROJECT_SOURCE_DIR}/tests/support/reference.c)
    add_executable(bench_gpu_${name} ${sources})
    target_link_libraries(bench_gpu_${name} PRIVATE ${ARGN} lc_cuda CUDA::cudart_static)
    if(LC_TESTS AND CMOCKA_FOUND)
        add_executable(bench_gpu_${name}_emulated ${sources})
        target_link_libraries(bench_gpu_${name}_emulated PRIVATE ${ARGN} lc_cuda_emulated)
        target_compile_definitions(bench_gpu_${name}_emulated PRIVATE LC_BENCH_EMULATOR=1)
    endif()
endfunction()

lc_add_gpu_benchmark(scan)
lc_add_gpu_benchmark(diff)
lc_add_gpu_benchmark(projection lc_host)

add_subdirectory(sweep)
