/* Suite files. Every case that loads has a name and something to do. Nothing is run. */
#include "suite/suite.h"

#include "tests/fuzz/fuzz.h"

#include <string.h>

static lc_flag_kind probe(const char *command, const char *flag, lc_error *error) {
    (void)command;
    (void)error;
    return strncmp(flag, "--max", 5) == 0     ? LC_FLAG_PLAIN
           : strncmp(flag, "--rules", 7) == 0 ? LC_FLAG_INPUT
                                              : LC_FLAG_UNKNOWN;
}

static void check_case(const lc_suite_case *spec) {
    invariant(spec->name && *spec->name && spec->check);
    invariant(spec->port || spec->command.count);
    invariant(spec->timeout > 0 && spec->repeat >= 0 && spec->warmup >= 0);
    invariant(spec->tolerance >= 0 && spec->kl_factor >= 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = open_memory_file(data, size);
    lc_suite suite;
    lc_error error = {0};
    if (succeeded(lc_load_suite(file.path, probe, &suite, &error), &error))
        for (size_t i = 0; i < suite.case_count; i++)
            check_case(&suite.cases[i]);
    lc_free_suite(&suite);
    close_memory_file(&file);
    return 0;
}
