/* What compare and diagnose share: their flags, their two sides, and the files that they write. */
#ifndef LC_CLI_COMPARE_FLAGS_H
#define LC_CLI_COMPARE_FLAGS_H

#include "cli/invocation.h"
#include "host/report/compare_page.h"

typedef struct cli_compare_request {
    lc_compare_options options;
    const char *per_token_path, *page_path;
    int64_t *tokens, *mask_ids;
    lc_messages locations; /* the golden's, then the port's */
    lc_tensor_set heads[LC_ROLE_COUNT];
    lc_sides sides; /* for the command to open */
} cli_compare_request;

/* Parses the arguments, with the command's own flags in the first of usage's tables, and opens the
 * context. `request` starts zeroed and must not move. Free it whatever this returns. */
lc_status cli_start_comparing(cli_invocation *call, cli_usage usage, cli_compare_request *request);
void cli_free_compare_request(cli_compare_request *request);

/* Explains a failure to open the sides where one file was to hold both. Returns `status`. */
lc_status cli_explain_lone_file(const cli_invocation *call, lc_status status);

/* Writes --per-token and --html, where they were given. */
lc_status cli_write_compared(cli_invocation *call, const cli_compare_request *request,
                             lc_page_content content);

#endif
