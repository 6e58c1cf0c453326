#include "suite/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <omp.h>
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

static _Noreturn void exec_in_child(const lc_keeper_job *job, char **words) {
    const char *folder = words[0], *program = words[1];
    char **variables = words + 2, **arguments = variables + job->variable_count;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, &job->program_mask, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (size_t i = 0; i < job->variable_count; i++)
        putenv(variables[i]);
    if (chdir(folder) == 0)
        execvp(program, arguments);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], strerror(errno));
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

int lc_wait_for_child(pid_t child, double deadline, const sigset_t *awaited) {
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

static void describe_ending(double timeout, bool timed_out, int status, lc_ending *ending) {
    ending->exit_code = !timed_out && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (timed_out)
        snprintf(ending->description, sizeof ending->description, "timed out after %g s", timeout);
    else if (WIFSIGNALED(status))
        snprintf(ending->description, sizeof ending->description, "was killed by signal %d",
                 WTERMSIG(status));
    else
        snprintf(ending->description, sizeof ending->description, "exited with %d",
                 ending->exit_code);
}

static void supervise(lc_keeper_job *job, pid_t child, double start) {
    setpgid(child, child);
    const int cause = lc_wait_for_child(child, start + job->timeout, &job->blocked);
    job->ending.seconds = omp_get_wtime() - start;
    if (cause) {
        kill(-child, SIGTERM);
        lc_wait_for_child(child, omp_get_wtime() + GRACE_SECONDS, &job->blocked);
    }
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    int status = 0;
    struct rusage usage = {0};
    const bool is_reaped = wait4(child, &status, 0, &usage) == child;
    end_orphans();
    job->ending.peak_memory_mb = (double)usage.ru_maxrss * 1024 / 1e6;
    describe_ending(job->timeout, cause == SIGALRM, status, &job->ending);
    job->has_ending = is_reaped && (!cause || cause == SIGALRM);
}

/* It has a group and a name of its own, so that whatever kills the runner by those misses it. */
_Noreturn void lc_keep_process(char **words) {
    lc_keeper_job *job =
        lseek(STDIN_FILENO, 0, SEEK_END) == sizeof *job
            ? mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0)
            : MAP_FAILED;
    setpgid(0, 0);
    prctl(PR_SET_NAME, "port-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (job == MAP_FAILED || getppid() != job->runner)
        _exit(2);
    const double start = omp_get_wtime();
    const pid_t child = fork();
    if (child == 0)
        exec_in_child(job, words);
    if (child < 0)
        job->fork_errno = errno;
    else
        supervise(job, child, start);
    _exit(0);
}
