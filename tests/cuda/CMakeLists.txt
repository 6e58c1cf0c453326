# Builds every test that runs on the emulator, and nothing that needs nvcc.
add_custom_target(emulator_tests)

# lc_add_device_test(NAME SOURCES ... LIBRARIES ...) builds one cmocka program twice: NAME_emulated,
# and NAME_gpu, which exits with 77 to be skipped when there is no GPU.
function(lc_add_device_test name)
    if(NOT LC_HAVE_CUDA)
        return()
    endif()
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    lc_add_test(${name}_emulated SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES} lc_cuda_emulated)
    target_compile_definitions(${name}_emulated PRIVATE LC_TEST_CUDA=1 LC_TEST_EMULATOR=1)
    set_tests_properties(${name}_emulated PROPERTIES LABELS emulator)
    add_dependencies(emulator_tests ${name}_emulated)

    lc_add_test(${name}_gpu SOURCES ${arg_SOURCES}
                LIBRARIES ${arg_LIBRARIES} lc_cuda CUDA::cudart_static)
    target_compile_definitions(${name}_gpu PRIVATE LC_TEST_CUDA=1)
    set_tests_properties(${name}_gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

if(NOT LC_HAVE_CUDA)
    return()
endif()

add_subdirectory(emulator)

get_target_property(backend_sources lc_cuda SOURCES)
list(TRANSFORM backend_sources PREPEND ${PROJECT_SOURCE_DIR}/cuda/)
add_library(lc_cuda_emulated STATIC)
lc_emulate_sources(lc_cuda_emulated ${backend_sources})
target_link_libraries(lc_cuda_emulated PUBLIC lc_core ${CMAKE_DL_LIBS})
target_compile_definitions(lc_cuda_emulated PRIVATE
    dlopen=emulated_dlopen dlsym=emulated_dlsym LC_CUDA_LIBRARY_FOLDER="")

# The whole command on the emulator, for the tests under tests/cli.
add_executable(logitcheck-emulated)
target_link_libraries(logitcheck-emulated PRIVATE lc_commands lc_host lc_cuda_emulated)
set_target_properties(logitcheck-emulated PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

lc_add_device_test(cuda_device
    SOURCES device_rows.c test_device.c ../core/backend_harness.c ../support/reference.c
    LIBRARIES Threads::Threads)

add_test(NAME cuda_device_emulated_in_reverse COMMAND cuda_device_emulated)
set_tests_properties(cuda_device_emulated_in_reverse PROPERTIES
    LABELS emulator ENVIRONMENT LC_EMULATOR_ORDER=reverse)

lc_add_test(cuda_scarcity SOURCES test_scarcity.c ../support/reference.c
            LIBRARIES lc_host lc_cuda_emulated)
set_tests_properties(cuda_scarcity PROPERTIES LABELS emulator)
add_dependencies(emulator_tests cuda_scarcity)

lc_add_test(cuda_economy SOURCES test_economy.c ../support/reference.c
            LIBRARIES lc_host lc_cuda_emulated)
set_tests_properties(cuda_economy PROPERTIES LABELS emulator)
add_dependencies(emulator_tests cuda_economy)

add_executable(planted_bugs)
lc_emulate_sources(planted_bugs ${CMAKE_CURRENT_SOURCE_DIR}/planted_bugs.cu)
add_dependencies(emulator_tests planted_bugs)
add_test(NAME cuda_planted_nothing COMMAND planted_bugs)
set_tests_properties(cuda_planted_nothing PROPERTIES LABELS emulator)

# Runs ${planted_program} with one bug.
function(lc_expect_caught bug message)
    add_test(NAME cuda_planted_${bug}
             COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${planted_program}> -DBUG=${bug}
                     -DMESSAGE=${message} -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_failure.cmake)
    set_tests_properties(cuda_planted_${bug} PROPERTIES LABELS emulator)
endfunction()

set(planted_program planted_bugs)
lc_expect_caught(load_past_end "outside device memory")
lc_expect_caught(misaligned_load "misaligned")
lc_expect_caught(host_pointer "given a host pointer")
lc_expect_caught(wrong_device "another device's memory")
lc_expect_caught(foreign_event "invalid resource handle")
lc_expect_caught(wrong_direction "invalid argument")
lc_expect_caught(divergent_shuffle "only some lanes")
lc_expect_caught(divergent_barrier "only some threads|data race")
lc_expect_caught(missing_barrier "wrong result|data race")
lc_expect_caught(missing_event_wait "wrong result")
lc_expect_caught(missing_synchronise "wrong result")
lc_expect_caught(uninitialised_memory "wrong result")
if(LC_SANITIZE MATCHES address)
    lc_expect_caught(store_past_end "heap-buffer-overflow")
endif()
if(LC_SANITIZE MATCHES undefined)
    lc_expect_caught(shared_overrun "out of bounds")
endif()
if(LC_SANITIZE MATCHES thread)
    lc_expect_caught(harmless_looking_race "data race")
endif()

add_executable(planted_blas_bugs planted_blas_bugs.cpp)
target_link_libraries(planted_blas_bugs PRIVATE lc_emulator)
add_dependencies(emulator_tests planted_blas_bugs)
add_test(NAME cuda_planted_blas_nothing COMMAND planted_blas_bugs)
set_tests_properties(cuda_planted_blas_nothing PROPERTIES LABELS emulator)

set(planted_program planted_blas_bugs)
lc_expect_caught(blas_destroyed_handle "not initialized")
lc_expect_caught(blas_wrong_device "used on another device")
lc_expect_caught(blas_wrong_stream "wrong result")
lc_expect_caught(blas_wrong_transpose "wrong result")
lc_expect_caught(blas_short_stride "invalid value")
lc_expect_caught(blas_mixed_types "not supported")
lc_expect_caught(blas_host_matrix "not within")
lc_expect_caught(blas_past_end "not within")
lc_expect_caught(blas_misaligned "misaligned")
lc_expect_caught(blas_device_scalar "device scalar")
lc_expect_caught(blas_tf32 "wrong result")
