#include "suite/process.h"

#include "core/memory.h"
#include "suite/keeper.h"

#include <errno.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct signal_masks {
    sigset_t original, awaited;
    sigset_t blocked; /* the awaited ones, and SIGTERM even if it is ignored */
} signal_masks;

static void block_signals(signal_masks *masks) {
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigemptyset(&masks->awaited);
    sigaddset(&masks->awaited, SIGCHLD);
    for (size_t i = 0; i < LC_COUNT_OF(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&masks->awaited, stops[i]);
    }
    masks->blocked = masks->awaited;
    sigaddset(&masks->blocked, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &masks->blocked, &masks->original);
}

/* For free(); NULL without memory. */
static const char **list_words(const lc_process *process, size_t variable_count) {
    const lc_messages *arguments = process->arguments;
    const char *const head[] = {"port-keeper", LC_KEEPER_FLAG, process->folder,
                                process->program ? process->program : arguments->items[0]};
    const char **words = (const char **)lc_allocate(
        (int64_t)(LC_COUNT_OF(head) + variable_count + arguments->count + 1), sizeof *words);
    const char **next = words;
    for (size_t i = 0; words && i < LC_COUNT_OF(head); i++)
        *next++ = head[i];
    for (size_t i = 0; words && i < variable_count; i++)
        *next++ = process->env->items[i];
    for (size_t i = 0; words && i < arguments->count; i++)
        *next++ = arguments->items[i];
    return words;
}

/* Returns an errno, or 0. The keeper inherits our blocked signals. */
static int start_keeper(const lc_process *process, int job_file, size_t variable_count,
                        pid_t *keeper) {
    posix_spawn_file_actions_t actions;
    const char **words = list_words(process, variable_count);
    int cause = words ? posix_spawn_file_actions_init(&actions) : ENOMEM;
    if (!cause) {
        const int streams[] = {job_file, process->out, process->errors};
        for (int stream = STDERR_FILENO; stream >= 0 && !cause; stream--)
            cause = posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
        if (!cause)
            cause = posix_spawn(keeper, "/proc/self/exe", &actions, NULL, (char **)words, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    free((void *)words);
    return cause;
}

static lc_status run_under_keeper(const lc_process *process, int job_file, lc_keeper_job *job,
                                  lc_error *error) {
    signal_masks masks;
    block_signals(&masks);
    *job = (lc_keeper_job){.runner = getpid(),
                           .program_mask = masks.original,
                           .blocked = masks.blocked,
                           .timeout = process->timeout,
                           .variable_count = process->env ? process->env->count : 0};
    pid_t keeper = 0;
    const int cause = start_keeper(process, job_file, job->variable_count, &keeper);
    const bool must_stop = !cause && lc_wait_for_child(keeper, INFINITY, &masks.awaited);
    if (must_stop)
        kill(keeper, SIGTERM);
    if (!cause)
        waitpid(keeper, NULL, 0);
    sigprocmask(SIG_SETMASK, &masks.original, NULL);
    if (cause || job->fork_errno)
        return lc_fail(error, LC_ERROR_IO, "cannot start a process: %s",
                       strerror(cause ? cause : job->fork_errno));
    if (must_stop || !job->has_ending)
        return lc_fail(error, LC_ERROR_IO,
                       "interrupted; the baseline and the history are as they were");
    return LC_OK;
}

lc_status lc_run_process(const lc_process *process, lc_ending *ending, lc_error *error) {
    const int file = memfd_create("job", MFD_CLOEXEC);
    lc_keeper_job *job = file >= 0 && ftruncate(file, sizeof *job) == 0
                             ? mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                             : MAP_FAILED;
    lc_status status = LC_OK;
    if (job == MAP_FAILED) {
        status = lc_fail(error, LC_ERROR_IO, "cannot start a process: %s", strerror(errno));
    } else {
        status = run_under_keeper(process, file, job, error);
        *ending = job->ending;
        munmap(job, sizeof *job);
    }
    if (file >= 0)
        close(file);
    return status;
}
