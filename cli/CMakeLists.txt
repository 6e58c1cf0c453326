add_library(lc_commands OBJECT
    compare.c
    compare_flags.c
    delegate.c
    demo/command.c
    demo/synthetic.c
    diagnose.c
    engine.c
    flags.c
    help.c
    inspect/convert.c
    inspect/inspect.c
    inspect/inspect_report.c
    invocation.c
    main.c
    merge.c
    output_checks.c
    per_token_file.c
    positions.c
    preprocess.c
    run.c
    replay.c
    selftest.c
    suite_outputs.c
    tensors.c
    terminal.c)
target_link_libraries(lc_commands PUBLIC lc_suite)

add_executable(logitcheck)
target_link_libraries(logitcheck PRIVATE lc_commands lc_host lc_cuda)
set_target_properties(logitcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The static runtime would ask a portable wheel's users for the newest glibc.
if(NOT LC_SANITIZE AND NOT LC_NOTICES)
    # Loading the C++ runtime would be a noticeable share of a whole comparison.
    target_link_options(logitcheck PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()

# An executable that is not installed finds the checkout's Python package through this link.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/python-source SYMBOLIC)
