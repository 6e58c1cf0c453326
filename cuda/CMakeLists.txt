if(NOT LC_HAVE_CUDA)
    add_library(lc_cuda STATIC absent.c)
    target_link_libraries(lc_cuda PUBLIC lc_core)
    return()
endif()

# tests/cuda builds this same list against the emulator.
add_library(lc_cuda STATIC
    backend.cpp
    blas.cpp
    device_guard.cpp
    device_source.cpp
    diff_kernel.cu
    element_diff.cpp
    pipeline.cpp
    placement.cpp
    projection_kernels.cu
    projector.cpp
    range_scan.cpp
    rank_kernel.cu
    row_scan.cpp
    runtime.cpp
    scan_kernel.cu
    thread_team.cpp
    upload.cpp)
target_link_libraries(lc_cuda PUBLIC lc_core PRIVATE CUDA::cudart_static Threads::Threads
                      ${CMAKE_DL_LIBS})
# Where cuBLAS is looked for when the loader's own search fails.
target_compile_definitions(lc_cuda PRIVATE LC_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
