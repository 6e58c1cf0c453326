#include "cli/delegate.h"

#include "core/error.h"
#include "core/memory.h"
#include "suite/remote.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Stands for a word that is not remote, among the roles that the package receives. */
#define KEEP '-'

/* Python itself exits with 0 or 1 for reasons of its own, so the package's codes are shifted. */
enum {
    FIRST_RELAYED_CODE = 80,
    LAST_RELAYED_CODE = 82,
    PACKAGE_IS_MISSING = 83,
    CANNOT_EXECUTE = 127
};

/* `python -m logitcheck` would import from the current folder, which is first in sys.path. */
static const char bootstrap[] =
    "import sys\n"
    "sys.path[:] = [folder for folder in sys.path if folder]\n"
    "import importlib.util, os\n"
    "build = os.path.dirname(sys.argv[1])\n"
    "if os.path.isdir(build + '/python-source/logitcheck'):\n"
    "    sys.path.insert(0, os.path.realpath(build + '/python-source'))\n"
    "    os.environ.setdefault('LOGITCHECK_BUILD', build)\n"
    "if not all(map(importlib.util.find_spec, ['logitcheck', 'numpy'])):\n"
    "    sys.exit(83)\n"
    "from logitcheck.__main__ import serve_command\n"
    "sys.exit(80 + serve_command(sys.argv[1], sys.argv[2], sys.argv[3:]))\n";

static bool is_remote(const cli_path *path) {
    return lc_is_url(path->location) ||
           (path->role != CLI_OUTPUT && lc_is_hub_id(path->location, "./"));
}

bool cli_has_remote_path(const cli_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        if (is_remote(&paths->items[i]))
            return true;
    return false;
}

/* The extra of the package that a command needs; NULL for one that only has remote paths. */
static const char *extra_for(char **argv) {
    static const char *const extras[][2] = {
        {"golden", "golden"}, {"replay", "replay"}, {"check", "check"}, {"record", "check"}};
    for (size_t i = 0; i < LC_COUNT_OF(extras); i++)
        if (strcmp(argv[0], extras[i][0]) == 0)
            return extras[i][1];
    return NULL;
}

/* Like system(), it leaves Ctrl-C to the child, which has files to clean up. */
static lc_status run_and_wait(const char *const *words, int *outcome, lc_error *error) {
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the exit code would be lost */
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execvp(words[0], (char *const *)words);
        _exit(CANNOT_EXECUTE);
    }
    void (*const on_interrupt)(int) = signal(SIGINT, SIG_IGN);
    const bool has_ended = child > 0 && waitpid(child, outcome, 0) == child;
    const int cause = errno;
    signal(SIGINT, on_interrupt);
    if (!has_ended)
        return lc_fail(error, LC_ERROR_IO, "cannot run %s: %s", words[0], strerror(cause));
    if (WIFSIGNALED(*outcome) && WTERMSIG(*outcome) == SIGINT)
        raise(SIGINT);
    return LC_OK;
}

/* LOGITCHECK_PYTHON alone if it is set; else the first that has the package, of the one beside
 * this program and the one on the PATH. Fills in words[0]. */
static lc_status try_each_python(const char **words, const char *program, char **argv,
                                 int *exit_code, lc_error *error) {
    char beside[PATH_MAX + sizeof "python3"];
    snprintf(beside, sizeof beside, "%.*spython3", (int)(strrchr(program, '/') + 1 - program),
             program);
    const char *chosen = getenv("LOGITCHECK_PYTHON");
    const bool is_chosen = chosen && *chosen;
    const char *const pythons[] = {is_chosen ? chosen : beside, "python3"};
    for (size_t i = 0; i < (is_chosen ? 1 : LC_COUNT_OF(pythons)); i++) {
        int outcome = 0;
        words[0] = pythons[i];
        LC_TRY(run_and_wait(words, &outcome, error));
        if (WIFSIGNALED(outcome))
            return lc_fail(error, LC_ERROR_IO, "%s was stopped: %s", pythons[i],
                           strsignal(WTERMSIG(outcome)));
        const int code = WEXITSTATUS(outcome);
        *exit_code = code - FIRST_RELAYED_CODE;
        if (code >= FIRST_RELAYED_CODE && code <= LAST_RELAYED_CODE)
            return LC_OK;
        if (code != PACKAGE_IS_MISSING && code != CANNOT_EXECUTE)
            return lc_fail(error, LC_ERROR_IO, "%s ended with code %d and without a result",
                           pythons[i], code);
    }
    return lc_fail(error, LC_ERROR_ARGUMENT,
                   "%s needs the Python package, which %s cannot load; pip install "
                   "'logitcheck[%s]', or set LOGITCHECK_PYTHON to a Python that has it",
                   extra_for(argv) ? argv[0] : "a remote path or hub id",
                   is_chosen ? chosen : "python3", extra_for(argv) ? extra_for(argv) : "remote");
}

/* Keeps a mistyped OWNER/NAME recognisable in whatever went wrong. */
static void name_first_remote_word(char **argv, const char *roles, lc_error *error) {
    const size_t first = strspn(roles, (const char[]){KEEP, '\0'});
    const char *word = argv[first];
    if (word)
        lc_prefix_error(error, "%s%s", word,
                        strstr(word, "://") ? "" : ": no such local path, so taken for a hub id");
}

lc_status cli_run_python(char **argv, const cli_paths *paths, int *exit_code, lc_error *error) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return lc_fail(error, LC_ERROR_IO, "cannot find this program: %s", strerror(errno));
    size_t count = 1;
    while (argv[count])
        count++;
    char *roles = lc_allocate((int64_t)count + 1, 1);
    const char *const head[] = {NULL, "-c", bootstrap, program, roles};
    const char **words = lc_allocate((int64_t)(LC_COUNT_OF(head) + count + 1), sizeof *words);
    lc_status status = roles && words ? LC_OK : lc_out_of_memory(error);
    if (roles && words) {
        memset(roles, KEEP, count);
        for (size_t i = 0; i < paths->count; i++)
            if (is_remote(&paths->items[i]))
                roles[paths->items[i].word] = (char)paths->items[i].role;
        memcpy(words, head, sizeof head);
        memcpy(words + LC_COUNT_OF(head), argv, count * sizeof *argv);
        status = try_each_python(words, program, argv, exit_code, error);
        if (status != LC_OK)
            name_first_remote_word(argv, roles, error);
    }
    free(words);
    free(roles);
    return status;
}
