/* The reports of `inspect` and `convert`. */
#ifndef LC_CLI_INSPECT_INSPECT_REPORT_H
#define LC_CLI_INSPECT_INSPECT_REPORT_H

#include "cli/inspect/convert.h"
#include "cli/inspect/inspect.h"
#include "host/report/renderers.h"

extern const lc_renderers lc_inspection_renderers, lc_conversion_renderers;

#endif
