# Part of the command, not of the library.
add_library(lc_suite STATIC
    case_log.c
    case_reader.c
    check.c
    file_guards.c
    hardware.c
    keeper.c
    members.c
    merge.c
    outcome.c
    placeholders.c
    port_command.c
    process.c
    records.c
    regression.c
    remote.c
    report/junit.c
    report/markdown.c
    report/page.c
    report/phrases.c
    report/recognise.c
    report/summary.c
    report/trends.c
    run.c
    selection.c
    statistics.c
    suite.c
    verdict.c
    writers.c)
target_link_libraries(lc_suite PUBLIC lc_host)
