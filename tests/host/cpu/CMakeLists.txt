lc_add_test(host_cpu_dispatch SOURCES test_dispatch.c LIBRARIES lc_cpu)
