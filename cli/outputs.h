/* Keeps a command from finding a bad output path only after its work. */
#ifndef LC_CLI_OUTPUTS_H
#define LC_CLI_OUTPUTS_H

#include "cli/invocation.h"

/* Refuses outputs that cannot be written, or would replace an input or each other. */
lc_status cli_check_outputs(const cli_invocation *call);

#endif
