#include "cli/commands.h"
#include "cli/page.h"
#include "host/report/diagnose_report.h"

static lc_status run(cli_invocation *call, lc_diagnosis **result) {
    lc_diagnose_options options = lc_default_diagnose_options();
    const char *page_path = NULL;
    const cli_flag flags[] = {
        {"noise-floor", "DUMP", "the reference's own run at the port's dtype",
         .text = &options.noise_floor, .role = CLI_INPUT},
        {"image", "FILE", "the picture that both sides were given", .text = &options.image,
         .role = CLI_INPUT},
        {"model", "NAME|DIR", "default: guessed from the golden", .text = &options.model,
         .role = CLI_MODEL},
        {"rules", "FILE", "YAML that renames or ignores the port's activations",
         .text = &options.rules, .role = CLI_INPUT},
        {"tokenizer", "FILE", "a tokenizer.json, to show tokens as text on the page",
         .text = &options.tokenizer, .role = CLI_MODEL},
        {"html", "FILE", "write a self-contained page", .text = &page_path, .role = CLI_OUTPUT},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "diagnose GOLDEN PORT [flags]",
        .description = "Walks tokens, pixels, positions, activations and logits, and says "
                       "where the port\nfirst goes wrong, and why.",
        .min_operands = 2,
        .max_operands = 2,
        .tables = {flags}};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_DEVICE | CLI_RAW));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    const char *golden = call->arguments.operands.items[0],
               *port = call->arguments.operands.items[1];
    LC_TRY(lc_diagnose(call->context, golden, port, &options, result, call->error));
    call->passed = lc_diagnosis_passed(*result);
    if (page_path)
        LC_TRY(cli_write_page(call, (lc_page_content){.diagnosis = *result},
                              (const char *[]){golden, port}, options.model, page_path));
    return cli_report(call, &lc_diagnosis_renderers, *result);
}

lc_status cli_diagnose(cli_invocation *call) {
    lc_diagnosis *result = NULL;
    const lc_status status = run(call, &result);
    lc_diagnosis_free(&result);
    return status;
}
