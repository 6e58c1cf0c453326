# nvcc, its flags and the GPUs to build for. -DCMAKE_CUDA_ARCHITECTURES=90 overrides the list.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_gpus)
    set(architectures "")
    foreach(architecture 75 80 90 100 120)
        if(known_gpus MATCHES "sm_${architecture}\n")
            list(APPEND architectures ${architecture}-real)
        endif()
    endforeach()
    # The driver compiles the oldest PTX for any GPU that has no machine code here.
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} 75-virtual CACHE STRING "GPUs to build for")
endif()

set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# Products are fused only where the source says so, as on the host and in the emulator.
set(cuda_flags -fmad=false -lineinfo -Xcompiler=-Wall,-Wextra)
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    list(APPEND cuda_flags -Xptxas=-warn-spills,-warn-lmem-usage,-Werror)
endif()
if(LC_WERROR)
    list(APPEND cuda_flags -Werror=all-warnings)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
