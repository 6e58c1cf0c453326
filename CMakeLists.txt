cmake_minimum_required(VERSION 3.22)
project(logitcheck VERSION 0.2.0 LANGUAGES C CXX)

option(LC_CUDA "Build the CUDA backend when nvcc is found" ON)
option(LC_TESTS "Build the tests when cmocka is found" ON)
option(LC_WERROR "Treat compiler warnings as errors" OFF)
set(LC_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# Each folder uses only the ones above it.
add_subdirectory(core)
add_subdirectory(cuda)
add_subdirectory(golden)
add_subdirectory(preprocess)
add_subdirectory(host/cpu)
add_subdirectory(host)
add_subdirectory(suite)
add_subdirectory(cli)

if(SKBUILD)
    include(cmake/Wheel.cmake)
    return()
endif()

include(cmake/Install.cmake)

if(LC_TESTS AND CMOCKA_FOUND)
    enable_testing()
    add_subdirectory(tests)
endif()
add_subdirectory(bench) # after the tests, whose emulator it uses
