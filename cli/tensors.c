#include "cli/commands.h"
#include "host/report/tensors_report.h"

#include <limits.h>

static lc_status run(cli_invocation *call, lc_tensor_comparison **result) {
    lc_tensors_options options = lc_default_tensors_options();
    const char *paths[2] = {NULL, NULL};
    int64_t workers = 0;
    const cli_flag flags[] = {
        {"atol", "X", "|port - reference| <= X + rtol |reference|", .number = &options.atol},
        {"rtol", "X", "both follow the coarser dtype by default", .number = &options.rtol},
        {"max-error-ratio", "X", "the share of values that may miss that; default 0",
         .number = &options.max_error_ratio},
        {"max-ulp", "N", "values at most N steps apart pass too", .integer = &options.max_ulp},
        {"rules", "FILE", "YAML: rules by name, and keys to rename or ignore",
         .text = &options.rules, .role = CLI_INPUT},
        {"strict-dtype", NULL, "differing dtypes fail", .is_on = &options.strict_dtype},
        {"reference-path", "PATH", "MaxText's spelling of REFERENCE", .text = &paths[0],
         .role = CLI_INPUT},
        {"candidate-path", "PATH", "of PORT", .text = &paths[1], .role = CLI_INPUT},
        {"max-workers", "N", "and of --threads", .integer = &workers},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "tensors REFERENCE PORT [flags]",
        .description = "Compares checkpoints or kernel outputs, tensor by tensor.\nEach side "
                       "is a file, a folder or FILE:NAME.",
        .max_operands = 2,
        .tables = {flags}};
    LC_TRY(cli_start(call, usage, CLI_STRICT | CLI_THREADS | CLI_DEVICE | CLI_RAW));
    if (!!paths[0] + !!paths[1] + call->arguments.operands.count != 2)
        return lc_fail(call->error, LC_ERROR_ARGUMENT,
                       "one reference and one port are needed; usage: logitcheck %s",
                       usage.synopsis);
    const cli_words operands = call->arguments.operands;
    const lc_tensor_set reference = lc_file_tensors(paths[0] ? paths[0] : operands.items[0]);
    const lc_tensor_set port =
        lc_file_tensors(paths[1] ? paths[1] : operands.items[operands.count - 1]);
    LC_TRY(cli_check_outputs(call));
    if (workers)
        call->options.threads = (int)lc_min(workers, INT_MAX);
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(lc_compare_tensors(call->context, &reference, &port, &options, result, call->error));
    call->passed = lc_tensor_comparison_passed(*result);
    lc_add_messages(&call->warnings, "", &(*result)->warnings);
    return cli_report(call, &lc_tensors_renderers, *result);
}

lc_status cli_tensors(cli_invocation *call) {
    lc_tensor_comparison *result = NULL;
    const lc_status status = run(call, &result);
    lc_tensor_comparison_free(&result);
    return status;
}
