#include "suite/run.h"

#include "cli/commands.h"
#include "cli/suite_outputs.h"

static lc_status run(cli_invocation *call, cli_suite_outputs *outputs, cJSON **report) {
    cli_list_suite_flags(outputs);
    const cli_usage usage = {
        .synopsis = "merge REPORT... [flags]",
        .description = "Joins the JSON reports of a suite's shards. A missing shard fails.",
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .tables = {outputs->flags}};
    const lc_status parsed = cli_start(call, usage, CLI_STRICT);
    cli_remove_old_reports(call);
    LC_TRY(parsed);
    LC_TRY(cli_check_suite_outputs(call, outputs));
    LC_TRY(
        lc_merge_reports((lc_words){call->arguments.operands.items, call->arguments.operands.count},
                         report, call->error));
    return cli_finish_suite(call, outputs, LC_OK, *report);
}

lc_status cli_merge(cli_invocation *call) {
    cJSON *report = NULL;
    cli_suite_outputs outputs = {0};
    const lc_status status = run(call, &outputs, &report);
    lc_messages_free(&outputs.warnings);
    cJSON_Delete(report);
    return status;
}
