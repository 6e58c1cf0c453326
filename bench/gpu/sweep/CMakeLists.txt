set(host_sources sweep.cpp ${PROJECT_SOURCE_DIR}/tests/support/reference.c)

add_executable(bench_gpu_sweep variants.cu ${host_sources})
target_link_libraries(bench_gpu_sweep PRIVATE lc_cuda CUDA::cudart_static)
# A variant that spills is merely slow, which is for the sweep to find out.
get_target_property(options bench_gpu_sweep COMPILE_OPTIONS)
string(REPLACE ";-Xptxas=-warn-spills,-warn-lmem-usage,-Werror" "" options "${options}")
set_target_properties(bench_gpu_sweep PROPERTIES COMPILE_OPTIONS "${options}")
# So many kernels for every GPU would double the build's time.
if("90-real" IN_LIST CMAKE_CUDA_ARCHITECTURES)
    set_target_properties(bench_gpu_sweep PROPERTIES CUDA_ARCHITECTURES "90-real;75-virtual")
endif()
set(programs bench_gpu_sweep)

if(LC_TESTS AND CMOCKA_FOUND)
    add_executable(bench_gpu_sweep_emulated ${host_sources})
    lc_emulate_sources(bench_gpu_sweep_emulated ${CMAKE_CURRENT_SOURCE_DIR}/variants.cu)
    target_link_libraries(bench_gpu_sweep_emulated PRIVATE lc_cuda_emulated)
    target_compile_definitions(bench_gpu_sweep_emulated PRIVATE LC_BENCH_EMULATOR=1)
    list(APPEND programs bench_gpu_sweep_emulated)
endif()
set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/gpu)
