#include "cli/commands.h"
#include "cli/inspect/inspect_report.h"

#include <stdlib.h>

static lc_status run(cli_invocation *call, lc_dump **dump, lc_inspection *inspection) {
    const cli_usage usage = {
        .synopsis = "inspect FILE [flags]",
        .description = "Lists the cases, tensors, real precision and metadata of a file or folder.",
        .min_operands = 1,
        .max_operands = 1};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_RAW));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(cli_open_dump(call, call->arguments.operands.items[0], dump));
    LC_TRY(lc_inspect(*dump, call->context->options.threads, inspection, call->error));
    call->passed = true;
    return cli_report(call, &lc_inspection_renderers, inspection);
}

lc_status cli_inspect(cli_invocation *call) {
    lc_dump *dump = NULL;
    lc_inspection inspection = {0};
    const lc_status status = run(call, &dump, &inspection);
    free(inspection.tensors);
    lc_dump_close(dump);
    return status;
}
