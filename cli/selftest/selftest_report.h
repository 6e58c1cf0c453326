/* The report of `selftest`. */
#ifndef LC_CLI_SELFTEST_SELFTEST_REPORT_H
#define LC_CLI_SELFTEST_SELFTEST_REPORT_H

#include "cli/selftest/selftest.h"
#include "host/report/renderers.h"

extern const lc_renderers lc_selftest_renderers;

#endif
