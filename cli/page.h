/* The --html of compare and diagnose. */
#ifndef LC_CLI_PAGE_H
#define LC_CLI_PAGE_H

#include "cli/invocation.h"
#include "host/report/compare_page.h"

bool lc_can_be_read_again(const char *location);
lc_status cli_write_page(cli_invocation *call, lc_page_content content,
                         const char *const *locations, const char *model, const char *path);

#endif
