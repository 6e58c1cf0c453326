#include "cli/replay.h"

#include "cli/delegate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* Closing our copy of Python's end lets the diagnosis see that Python has gone. */
static void *run_python(void *state) {
    cli_replay *self = state;
    const lc_options *options = &self->call->options;
    char socket[16], device[32] = "cpu", threads[16];
    snprintf(socket, sizeof socket, "%d", self->python_socket);
    snprintf(threads, sizeof threads, "%d", options->threads);
    if (options->device == LC_DEVICE_CUDA)
        snprintf(device, sizeof device, "cuda:%d", options->device_index);
    const char *words[] = {"replay",
                           socket,
                           self->options.model,
                           device,
                           threads,
                           self->trusts_remote_code ? "1" : "0",
                           self->weights ? self->weights : "",
                           self->candidates,
                           NULL};
    int exit_code;
    self->status = cli_run_python((char **)words, &(cli_paths){0}, &exit_code, &self->error);
    close(self->python_socket);
    return NULL;
}

lc_status cli_start_replay(const cli_invocation *call, cli_replay *self) {
    if (!self->options.model)
        return self->candidates || self->weights
                   ? lc_fail(call->error, LC_ERROR_ARGUMENT, "%s needs --replay",
                             self->weights ? "--weights" : "--replay-candidates")
                   : LC_OK;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || fcntl(ends[0], F_SETFD, FD_CLOEXEC) != 0)
        return lc_fail(call->error, LC_ERROR_IO, "cannot make a socket: %s", strerror(errno));
    self->call = call;
    self->options.socket = ends[0];
    self->python_socket = ends[1];
    const int cause = pthread_create(&self->waiter, NULL, run_python, self);
    return cause ? lc_fail(call->error, LC_ERROR_IO, "cannot start a thread: %s", strerror(cause))
                 : LC_OK;
}

lc_status cli_end_replay(const cli_invocation *call, cli_replay *self, lc_status status) {
    if (!self->options.model)
        return status;
    close(self->options.socket);
    pthread_join(self->waiter, NULL);
    if (status == LC_ERROR_IO && self->status != LC_OK)
        return lc_fail(call->error, self->status, "%s", self->error.message);
    return status;
}
