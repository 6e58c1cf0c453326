#include "cli/suite_outputs.h"

#include "cli/outputs.h"
#include "golden/io/output.h"
#include "suite/members.h"
#include "suite/records.h"
#include "suite/remote.h"
#include "suite/report/suite_report.h"
#include "suite/verdict.h"

#include <stdlib.h>
#include <string.h>

void cli_list_suite_flags(cli_suite_outputs *outputs) {
    const cli_flag flags[] = {
        {"junit", "FILE", "write JUnit XML", .text = &outputs->junit, .role = CLI_OUTPUT},
        {"markdown", "FILE", "write a summary for a pull request", .text = &outputs->markdown,
         .role = CLI_OUTPUT},
        {"html", "FILE", "write a page, with the history's trends", .text = &outputs->html,
         .role = CLI_OUTPUT},
        {"history", "FILE", "append this run to a history", .text = &outputs->history},
        {0},
    };
    memcpy(outputs->flags, flags, sizeof flags);
}

lc_status cli_take_local_path(cli_invocation *call, const char *flag, const char *path,
                              cli_role role) {
    if (path && lc_is_url(path))
        return lc_fail(call->error, LC_ERROR_ARGUMENT,
                       "%s: --%s must be local, since it is written in place", path, flag);
    const cli_path taken = {.location = path, .role = role};
    return path && role ? cli_add_path(&call->arguments.paths, taken, call->error) : LC_OK;
}

lc_status cli_check_suite_outputs(cli_invocation *call, cli_suite_outputs *outputs) {
    LC_TRY(cli_take_local_path(call, "history", outputs->history, CLI_OUTPUT));
    LC_TRY(cli_check_outputs(call));
    return outputs->history ? lc_check_history(outputs->history, &outputs->warnings, call->error)
                            : LC_OK;
}

/* Takes over a renderer's status and text. */
static lc_status save(const char *path, lc_status status, char **text, lc_error *error) {
    if (status == LC_OK)
        status = lc_write_file(path, *text, strlen(*text), error);
    free(*text);
    *text = NULL;
    return status;
}

static lc_status write_page(const cli_suite_outputs *outputs, const cJSON *report,
                            lc_error *error) {
    cJSON *history = NULL;
    char *text = NULL;
    lc_status status =
        outputs->history ? lc_load_history(outputs->history, &history, error) : LC_OK;
    if (status == LC_OK)
        status =
            save(outputs->html, lc_render_suite_html(report, history, &text, error), &text, error);
    cJSON_Delete(history);
    return status;
}

lc_status cli_finish_suite(cli_invocation *call, const cli_suite_outputs *outputs, cJSON *report) {
    lc_error *error = call->error;
    char *text = NULL;
    for (size_t i = 0; i < outputs->warnings.count; i++)
        if (!lc_add_sentence(report, "warnings", outputs->warnings.items[i]))
            return lc_out_of_memory(error);
    if (outputs->history)
        LC_TRY(lc_append_history(outputs->history, report, error));
    if (outputs->junit)
        LC_TRY(save(outputs->junit, lc_render_suite_junit(report, &text, error), &text, error));
    if (outputs->markdown)
        LC_TRY(
            save(outputs->markdown, lc_render_suite_markdown(report, &text, error), &text, error));
    if (outputs->html)
        LC_TRY(write_page(outputs, report, error));
    LC_TRY(cli_report(call, &lc_suite_renderers, report));
    call->passed = cJSON_IsTrue(lc_member(report, "passed"));
    return lc_check_conclusive(report, error);
}
