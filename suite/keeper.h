/* The keeper stands between the runner and a program, to clean up after a runner that got SIGKILL.
 * It is this executable started anew, not a fork: each fork would copy the page tables of a runner
 * that grows with its suite, and the program's peak memory would start at the runner's. */
#ifndef LC_SUITE_KEEPER_H
#define LC_SUITE_KEEPER_H

#include "suite/process.h"

#include <signal.h>

/* Its arguments are this, the folder, the program, the variables, and the program's arguments. */
#define LC_KEEPER_FLAG "--keep-a-process"

/* Both map it: it is the keeper's stdin. */
typedef struct lc_keeper_job {
    pid_t runner;
    sigset_t program_mask, blocked;
    double timeout;
    size_t variable_count;

    bool has_ending; /* false when it was told to stop */
    int fork_errno;
    lc_ending ending;
} lc_keeper_job;

/* Returns 0 when the child has ended, SIGALRM at the deadline, or the signal that we were sent. The
 * child is left unreaped, so that its id cannot pass to another process. */
int lc_wait_for_child(pid_t child, double deadline, const sigset_t *awaited);

/* `words` follow LC_KEEPER_FLAG. */
_Noreturn void lc_keep_process(char **words);

#endif
