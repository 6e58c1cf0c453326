#include "cli/commands.h"
#include "cli/selftest/selftest_report.h"

static lc_status run(cli_invocation *call, lc_selftest *result) {
    const cli_usage usage = {
        .synopsis = "selftest [flags]",
        .description = "Runs ordinary and hard rows with known answers on every backend present."};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_DEVICE));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(lc_run_selftest(&call->options, result, call->error));
    call->passed = result->passed;
    return cli_report(call, &lc_selftest_renderers, result);
}

lc_status cli_selftest(cli_invocation *call) {
    lc_selftest result = {0};
    const lc_status status = run(call, &result);
    lc_selftest_free(&result);
    return status;
}
