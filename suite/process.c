#include "suite/process.h"

#include "core/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a program may clean up after SIGTERM. */
#define GRACE_SECONDS 2

static _Noreturn void exec_in_child(const lc_process *process, char *const *words,
                                    const sigset_t *mask) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(process->out, STDOUT_FILENO);
    dup2(process->errors, STDERR_FILENO);
    for (size_t i = 0; process->env && i < process->env->count; i++)
        putenv(process->env->items[i]);
    if (chdir(process->folder) == 0)
        execvp(process->program ? process->program : words[0], words);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
    _exit(127);
}

static pid_t parent_of(const char *process_name) {
    char path[288], line[512] = "";
    snprintf(path, sizeof path, "/proc/%s/stat", process_name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *name_end = fread(line, 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* Descendants that left the group, as a daemon does, have become our children. */
static void end_orphans(void) {
    const double deadline = omp_get_wtime() + 5 * GRACE_SECONDS;
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0 && omp_get_wtime() < deadline;) {
        DIR *processes = reaped == 0 ? opendir("/proc") : NULL;
        if (!processes)
            continue;
        for (const struct dirent *entry; (entry = readdir(processes));) {
            const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
            if (id > 0 && parent_of(entry->d_name) == getpid())
                kill(id, SIGKILL);
        }
        closedir(processes);
        usleep(1000);
    }
}

/* Returns 0 when the child has ended, SIGALRM at the deadline, or the signal that we were sent. The
 * child is left unreaped, so that its id cannot pass to another process. */
static int wait_until(pid_t child, double deadline, const sigset_t *awaited) {
    for (;;) {
        siginfo_t state = {0};
        if (waitid(P_PID, (id_t)child, &state, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            state.si_pid == child)
            return 0;
        const double left = fmin(deadline - omp_get_wtime(), 60);
        if (left <= 0)
            return SIGALRM;
        const struct timespec pause = {(time_t)left, (long)(1e9 * (left - floor(left)))};
        const int caught = sigtimedwait(awaited, NULL, &pause);
        if (caught > 0 && caught != SIGCHLD)
            return caught;
    }
}

/* What the keeper tells the runner, through shared memory. */
typedef struct keeper_report {
    bool has_ending; /* false when it was told to stop */
    int fork_errno;
    lc_ending ending;
} keeper_report;

static void describe_ending(const lc_process *process, bool timed_out, int status,
                            lc_ending *ending) {
    ending->exit_code = !timed_out && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (timed_out)
        snprintf(ending->description, sizeof ending->description, "timed out after %g s",
                 process->timeout);
    else if (WIFSIGNALED(status))
        snprintf(ending->description, sizeof ending->description, "was killed by signal %d",
                 WTERMSIG(status));
    else
        snprintf(ending->description, sizeof ending->description, "exited with %d",
                 ending->exit_code);
}

static void supervise(const lc_process *process, pid_t child, double start, const sigset_t *awaited,
                      keeper_report *report) {
    setpgid(child, child);
    const int cause = wait_until(child, start + process->timeout, awaited);
    report->ending.seconds = omp_get_wtime() - start;
    if (cause) {
        kill(-child, SIGTERM);
        wait_until(child, omp_get_wtime() + GRACE_SECONDS, awaited);
    }
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    int status = 0;
    struct rusage usage = {0};
    const bool is_reaped = wait4(child, &status, 0, &usage) == child;
    end_orphans();
    report->ending.peak_memory_mb = (double)usage.ru_maxrss * 1024 / 1e6;
    describe_ending(process, cause == SIGALRM, status, &report->ending);
    report->has_ending = is_reaped && (!cause || cause == SIGALRM);
}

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

/* The keeper stands between the runner and the program, to clean up after a runner that got
 * SIGKILL. It has a group and a name of its own, so that whatever kills the runner by those misses
 * it. */
static _Noreturn void keep(const lc_process *process, char *const *words, pid_t runner,
                           const signal_masks *masks, keeper_report *report) {
    setpgid(0, 0);
    prctl(PR_SET_NAME, "port-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != runner)
        _exit(0);
    const double start = omp_get_wtime();
    const pid_t child = fork();
    if (child == 0)
        exec_in_child(process, words, &masks->original);
    if (child < 0)
        report->fork_errno = errno;
    else
        supervise(process, child, start, &masks->blocked, report);
    _exit(0);
}

static lc_status run_under_keeper(const lc_process *process, char *const *words,
                                  keeper_report *report, lc_error *error) {
    signal_masks masks;
    block_signals(&masks);
    const pid_t runner = getpid(), keeper = fork();
    if (keeper == 0)
        keep(process, words, runner, &masks, report);
    if (keeper < 0)
        report->fork_errno = errno;
    const bool must_stop = keeper > 0 && wait_until(keeper, INFINITY, &masks.awaited);
    if (must_stop)
        kill(keeper, SIGTERM);
    if (keeper > 0)
        waitpid(keeper, NULL, 0);
    sigprocmask(SIG_SETMASK, &masks.original, NULL);
    if (report->fork_errno)
        return lc_fail(error, LC_ERROR_IO, "cannot start a process: %s",
                       strerror(report->fork_errno));
    if (must_stop || !report->has_ending)
        return lc_fail(error, LC_ERROR_IO,
                       "interrupted; the baseline and the history are as they were");
    return LC_OK;
}

lc_status lc_run_process(const lc_process *process, lc_ending *ending, lc_error *error) {
    keeper_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return lc_out_of_memory(error);
    char **words = lc_allocate((int64_t)process->arguments->count + 1, sizeof *words);
    if (words)
        memcpy(words, process->arguments->items, process->arguments->count * sizeof *words);
    const lc_status status =
        words ? run_under_keeper(process, words, report, error) : lc_out_of_memory(error);
    *ending = report->ending;
    free(words);
    munmap(report, sizeof *report);
    return status;
}
