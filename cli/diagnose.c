#include "host/diagnose/diagnose.h"

#include "cli/commands.h"
#include "cli/compare_flags.h"
#include "cli/replay.h"
#include "host/report/diagnose_report.h"

static lc_status run(cli_invocation *call, cli_compare_request *request, cli_replay *replay,
                     lc_diagnosis **result) {
    lc_diagnose_options options = lc_default_diagnose_options();
    options.compare = &request->options;
    const cli_flag flags[] = {
        {"image", "FILE", "the picture that both sides were given", .text = &options.image,
         .role = CLI_INPUT},
        {"rules", "FILE", "YAML that renames or ignores the port's activations",
         .text = &options.rules, .role = CLI_INPUT},
        {"replay", "MODEL", "run this reference, a hub id or a folder, to name the cause",
         .text = &replay->options.model},
        {"weights", "A[,B]", "replay on the port's: a checkpoint or GGUFs, dequantised",
         .text = &replay->weights},
        {"replay-budget", "SECONDS", "for trying mistakes; default 300",
         .number = &replay->options.budget},
        {"replay-candidates", "FILE", "Python with mistakes of your own to try",
         .text = &replay->candidates, .role = CLI_INPUT},
        {"trust-remote-code", NULL, "let that model run its own Python",
         .is_on = &replay->trusts_remote_code},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "diagnose GOLDEN PORT [flags]",
        .description = "Walks tokens, pixels, positions, activations and logits, and says "
                       "where the port\nfirst goes wrong, and why. It takes every flag of compare.",
        .tables = {flags}};
    LC_TRY(cli_start_comparing(call, usage, request));
    const lc_tensor_set golden = lc_file_tensors(request->locations.items[LC_GOLDEN]);
    const lc_tensor_set port = lc_file_tensors(request->locations.items[LC_PORT]);
    LC_TRY(cli_start_replay(call, replay));
    options.replay = replay->options.model ? &replay->options : NULL;
    const lc_status status = lc_diagnose_with(call->context, &golden, &port, &options,
                                              &request->sides, result, call->error);
    LC_TRY(cli_explain_lone_file(call, cli_end_replay(call, replay, status)));
    call->passed = lc_diagnosis_passed(*result);
    lc_add_messages(&call->warnings, "", &(*result)->warnings);
    LC_TRY(cli_write_compared(call, request, (lc_page_content){.diagnosis = *result}));
    return cli_report(call, &lc_diagnosis_renderers, *result);
}

lc_status cli_diagnose(cli_invocation *call) {
    cli_compare_request request = {0};
    lc_diagnosis *result = NULL;
    cli_replay replay = {.options = lc_default_replay_options()};
    const lc_status status = run(call, &request, &replay, &result);
    lc_diagnosis_free(&result);
    cli_free_compare_request(&request);
    return status;
}
