#include "host/compare/compare.h"

#include "cli/commands.h"
#include "cli/compare_flags.h"
#include "host/diagnose/diagnose.h"
#include "host/report/compare_report.h"
#include "host/report/diagnose_report.h"

/* The verdict stands whether or not the logits can be diagnosed. */
static lc_status show_hint(cli_invocation *call, const cli_compare_request *request) {
    lc_diagnosis *brief = NULL;
    lc_diagnose_briefly(call->context, &request->sides, &request->options, &brief, NULL);
    char *text;
    const lc_status status =
        lc_render_diagnosis_hint(brief, cli_stdout_has_colour(), &text, call->error);
    lc_diagnosis_free(&brief);
    return status == LC_OK ? cli_emit_text(call, text) : status;
}

static lc_status run(cli_invocation *call, cli_compare_request *request, lc_comparison **result) {
    const cli_usage usage = {
        .synopsis = "compare GOLDEN PORT [flags]",
        .description = "Compares two sets of logits by KL(golden || port) for each token.\n"
                       "FILE:NAME picks one tensor of a file. One file alone is MaxText's,\n"
                       "with hf_logits as the golden and mt_logits as the port."};
    LC_TRY(cli_start_comparing(call, usage, request));
    const lc_logits golden = lc_file_logits(request->locations.items[LC_GOLDEN]);
    const lc_logits port = lc_file_logits(request->locations.items[LC_PORT]);
    LC_TRY(cli_explain_lone_file(call,
                                 lc_compare_with(call->context, &golden, &port, &request->options,
                                                 NULL, &request->sides, result, call->error)));
    call->passed = lc_comparison_passed(*result);
    lc_add_messages(&call->warnings, "", &(*result)->warnings);
    LC_TRY(cli_write_compared(call, request, (lc_page_content){.comparison = *result}));
    LC_TRY(cli_report(call, &lc_comparison_renderers, *result));
    if (!lc_comparison_is_inconclusive(*result))
        return call->passed || !cli_shows_text(call) ? LC_OK : show_hint(call, request);
    return lc_fail(call->error, LC_ERROR_INCOMPARABLE,
                   "inconclusive: a lower bound under the gate does not show that the port is "
                   "right; --accept-lower-bound lets it pass");
}

lc_status cli_compare(cli_invocation *call) {
    cli_compare_request request = {0};
    lc_comparison *result = NULL;
    const lc_status status = run(call, &request, &result);
    lc_comparison_free(&result);
    cli_free_compare_request(&request);
    return status;
}
