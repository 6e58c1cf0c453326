add_library(lc_golden_fixture STATIC fixture.c)
target_link_libraries(lc_golden_fixture PUBLIC lc_golden PkgConfig::CMOCKA)

foreach(topic dump jsonl npy output safetensors text_inputs)
    lc_add_test(golden_${topic} SOURCES test_${topic}.c LIBRARIES lc_golden_fixture)
endforeach()
