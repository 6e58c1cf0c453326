lc_add_test(host_tensors_api SOURCES test_api.c LIBRARIES lc_host lc_cuda)
lc_add_device_test(host_tensors_api SOURCES test_api.c LIBRARIES lc_host)
