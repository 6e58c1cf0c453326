/* The outputs that `run` and `merge` share. */
#ifndef LC_CLI_SUITE_OUTPUTS_H
#define LC_CLI_SUITE_OUTPUTS_H

#include "cli/invocation.h"

#include <cJSON.h>

typedef struct cli_suite_outputs {
    const char *junit, *markdown, *html, *history;
    cli_flag flags[5];
    lc_messages warnings; /* about the history; the command frees them */
} cli_suite_outputs;

/* Fills `flags`, which then point into the struct. */
void cli_list_suite_flags(cli_suite_outputs *outputs);

/* For a flag that cannot be remote, and so has no role in its table. `path` may be NULL. */
lc_status cli_take_local_path(cli_invocation *call, const char *flag, const char *path,
                              cli_role role);

/* Before any work. */
lc_status cli_check_suite_outputs(cli_invocation *call, cli_suite_outputs *outputs);

/* Removes the reports that the command line names, so that none outlives a run that breaks off. It
 * spares inputs, and files that hold anything else. It needs no parsed flags. */
void cli_remove_old_reports(const cli_invocation *call);

/* Writes every output that it can, and sets the verdict. It fails afterwards when there is none,
 * when an output failed, or with `status`, a failure from after the report was made. */
lc_status cli_finish_suite(cli_invocation *call, const cli_suite_outputs *outputs, lc_status status,
                           cJSON *report);

#endif
