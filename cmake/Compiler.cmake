# Languages, optimisation and warnings for every target.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)

# Error-free sums and bit-exact results need each operation rounded as it is written.
set(host_flags -ffp-contract=off -Wall -Wextra -Wshadow -Wvla -Wformat=2)
if(LC_WERROR)
    list(APPEND host_flags -Werror)
endif()
if(LC_SANITIZE)
    # A sanitized build keeps its asserts, whatever the build type.
    list(APPEND host_flags -fsanitize=${LC_SANITIZE} -fno-sanitize-recover=all -g
         -fno-omit-frame-pointer -UNDEBUG)
    add_link_options(-fsanitize=${LC_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes;-Wpedantic>")
