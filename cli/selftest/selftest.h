/* Runs the known rows on every backend that this machine has. */
#ifndef LC_CLI_SELFTEST_SELFTEST_H
#define LC_CLI_SELFTEST_SELFTEST_H

#include "core/text.h"

typedef struct lc_backend_check {
    char device[16], description[128];
    int check_count;
    lc_messages failures;
} lc_backend_check;

typedef struct lc_selftest {
    bool passed;
    lc_backend_check *backends;
    size_t backend_count;
    lc_messages warnings;
} lc_selftest;

/* options->device narrows it to the CPU or one GPU. `result` starts zeroed; free it whatever
 * this returns. */
lc_status lc_run_selftest(const lc_options *options, lc_selftest *result, lc_error *error);
void lc_selftest_free(lc_selftest *result);

#endif
