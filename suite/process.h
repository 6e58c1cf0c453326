/* Runs a program to its end, and leaves none of its descendants behind, even if we are killed. This
 * takes over the whole process's signals meanwhile, so it is for the command alone. */
#ifndef LC_SUITE_PROCESS_H
#define LC_SUITE_PROCESS_H

#include "core/text.h"

typedef struct lc_process {
    const char *program; /* NULL for the first argument, looked up in PATH */
    const lc_messages *arguments;
    const lc_messages *env; /* added to ours; may be NULL */
    const char *folder;
    int out, errors; /* descriptors for stdout and stderr */
    double timeout;  /* seconds */
} lc_process;

typedef struct lc_ending {
    int exit_code;        /* -1 when it did not exit by itself */
    char description[64]; /* "exited with 3", "timed out after 5 s" */
    double seconds, peak_memory_mb;
} lc_ending;

/* Fails when we ourselves are told to stop, after it has ended the program. */
lc_status lc_run_process(const lc_process *process, lc_ending *ending, lc_error *error);

#endif
