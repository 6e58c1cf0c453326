/* The files that commands write. Renderers only make text. */
#ifndef LC_CLI_OUTPUTS_H
#define LC_CLI_OUTPUTS_H

#include "cli/invocation.h"
#include "host/compare/result.h"

/* Refuses outputs that cannot be written, or would replace an input or each other. Call it before
 * the work, so that a bad path costs no time. */
lc_status cli_check_outputs(const cli_invocation *call);

/* The ending of `path` picks the format: .npy, .csv or .safetensors. */
lc_status lc_check_per_token_path(const char *path, lc_error *error);
lc_status lc_write_per_token(const lc_comparison *result, const char *path, lc_error *error);

#endif
