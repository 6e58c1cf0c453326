lc_add_test(core_basics SOURCES test_basics.c LIBRARIES lc_core)
lc_add_test(core_decimal SOURCES test_decimal.c LIBRARIES lc_golden_fixture)

# What core/backend.h asks of every backend: each test runs on the CPU's and on the GPU's.
function(lc_add_backend_test topic helper)
    lc_add_test(core_${topic} SOURCES test_${topic}.c ${helper}
                LIBRARIES lc_cpu lc_test_reference Threads::Threads)
    lc_add_device_test(core_${topic} SOURCES test_${topic}.c ${helper} LIBRARIES lc_test_reference)
endfunction()

lc_add_backend_test(scan_rows backend_harness.c)
lc_add_backend_test(diff_elements diff_expectation.c)
lc_add_backend_test(projector matrix.c)

if(LC_HAVE_CUDA)
    add_test(NAME core_diff_elements_emulated_in_reverse COMMAND core_diff_elements_emulated)
    set_tests_properties(core_diff_elements_emulated_in_reverse PROPERTIES
        LABELS emulator ENVIRONMENT LC_EMULATOR_ORDER=reverse)
endif()
