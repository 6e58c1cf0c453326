/* Runs the Python that holds the model of `diagnose --replay`, beside the diagnosis. */
#ifndef LC_CLI_REPLAY_H
#define LC_CLI_REPLAY_H

#include "cli/commands.h"

#include <logitcheck/diagnose.h>

#include <pthread.h>

typedef struct cli_replay {
    lc_replay_options options;
    const char *candidates, *weights;
    bool trusts_remote_code;

    const cli_invocation *call;
    int python_socket;
    pthread_t waiter;
    lc_status status; /* of starting Python and waiting for it */
    lc_error error;
} cli_replay;

/* Both do nothing without a model. End what has started, with the status of the diagnosis. */
lc_status cli_start_replay(const cli_invocation *call, cli_replay *self);
lc_status cli_end_replay(const cli_invocation *call, cli_replay *self, lc_status status);

#endif
