/* Each command returns LC_OK when it could do its work, and then call->passed is the verdict. */
#ifndef LC_CLI_COMMANDS_H
#define LC_CLI_COMMANDS_H

#include "cli/invocation.h"
#include "cli/outputs.h"

/* Runs the command that call->argv[0] names, which must be one of those below. */
lc_status cli_run_command(cli_invocation *call);

lc_status cli_run(cli_invocation *call);
lc_status cli_merge(cli_invocation *call);
lc_status cli_check(cli_invocation *call);
lc_status cli_record(cli_invocation *call);
lc_status cli_compare(cli_invocation *call);
lc_status cli_diagnose(cli_invocation *call);
lc_status cli_tensors(cli_invocation *call);
lc_status cli_preprocess(cli_invocation *call);
lc_status cli_positions(cli_invocation *call);
lc_status cli_inspect(cli_invocation *call);
lc_status cli_convert(cli_invocation *call);
lc_status cli_selftest(cli_invocation *call);
lc_status cli_demo(cli_invocation *call);

#endif
