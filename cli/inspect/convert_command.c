#include "cli/commands.h"
#include "cli/inspect/inspect_report.h"
#include "golden/formats.h"
#include "golden/io/file.h"
#include "golden/io/output.h"

static lc_status run(cli_invocation *call, lc_dump **dump) {
    const cli_usage usage = {
        .synopsis = "convert IN OUT.safetensors [flags]",
        .description =
            "Saves a file or folder of any readable format as safetensors, without loss.",
        .min_operands = 2,
        .max_operands = 2,
        .ends_with_output = true};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_RAW));
    const char *output = call->arguments.operands.items[1];
    if (!lc_has_format_suffix(output, LC_FORMAT_SAFETENSORS))
        return lc_fail(call->error, LC_ERROR_ARGUMENT, "%s: the output must end in .safetensors",
                       output);
    LC_TRY(cli_check_outputs(call));
    call->options.map_files = false; /* every byte is copied once anyway */
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(cli_open_dump(call, call->arguments.operands.items[0], dump));
    /* A shard may be a link to a file of another name. */
    for (size_t i = 0; i < (*dump)->file_count; i++)
        LC_TRY(lc_check_output_path(output, (const char *const[]){(*dump)->files[i]->path}, 1,
                                    call->error));
    lc_conversion conversion;
    LC_TRY(lc_convert(*dump, output, call->context->options.threads, &conversion, call->error));
    call->passed = true;
    return cli_report(call, &lc_conversion_renderers, &conversion);
}

lc_status cli_convert(cli_invocation *call) {
    lc_dump *dump = NULL;
    const lc_status status = run(call, &dump);
    lc_dump_close(dump);
    return status;
}
