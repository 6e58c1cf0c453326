lc_add_test(host_compare_api SOURCES test_api.c LIBRARIES lc_host lc_cuda lc_test_reference)
lc_add_device_test(host_compare_api SOURCES test_api.c LIBRARIES lc_host lc_test_reference)

set(sources test_hidden_states.c ../../core/matrix.c)
lc_add_test(host_compare_hidden_states SOURCES ${sources}
            LIBRARIES lc_host lc_cuda lc_test_reference)
lc_add_device_test(host_compare_hidden_states SOURCES ${sources}
                   LIBRARIES lc_host lc_test_reference)
