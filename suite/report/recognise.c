/* Tells a suite's reports from other files by how the renderers begin them. */
#include "core/memory.h"
#include "suite/report/suite_report.h"

#include <fnmatch.h>

bool lc_starts_suite_report(const char *start) {
    static const char *const patterns[] = {
        "{*\"schema\":*\"suite\":*\"started\":*\"selection\":*",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"*\" failures=\"*\" "
        "errors=\"*\" skipped=\"*\" time=\"*\">\n<testsuite name=\"*\" timestamp=\"*Z\" tests=*",
        "## PASS: `*`\n\n[0-9]* passed in *",
        "## FAIL: `*`\n\n[0-9n]*",
        "## INCONCLUSIVE: `*`\n\n[0-9n]*",
        "<!DOCTYPE html>\n*<section id=\"verdict\"><h1>*<span "
        "class=\"note\">[0-9]*T*Z</span></p>*",
    };
    for (size_t i = 0; i < LC_COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], start, 0) == 0)
            return true;
    return false;
}
