/* Picks the command and turns its outcome into an exit code. */
#include "cli/commands.h"
#include "cli/delegate.h"
#include "cli/help.h"
#include "core/memory.h"
#include "core/text.h"
#include "host/strict.h"
#include "suite/keeper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_PASSED = 0,
    EXIT_PORT_IS_WRONG = 1,
    EXIT_COULD_NOT_COMPARE = 2
};

typedef struct command {
    const char *name;
    lc_status (*run)(cli_invocation *call); /* NULL when only the Python package has it */
    const char *summary;
} command;

static const command commands[] = {
    {"check", cli_check, "from a model and an engine to the cause, in one command"},
    {"compare", cli_compare, "compare a port's logits with the golden ones, token by token"},
    {"diagnose", cli_diagnose, "say where the port first goes wrong, and why"},
    {"tensors", cli_tensors, "compare checkpoints or kernel outputs, tensor by tensor"},
    {"preprocess", cli_preprocess, "make or check pixel_values, bit for bit as Hugging Face does"},
    {"positions", cli_positions, "make or check M-RoPE position ids"},
    {"golden", NULL, "run a Hugging Face model and save its logits as the reference"},
    {"record", cli_record, "run an engine on a golden's prompts and save what it gives"},
    {"inspect", cli_inspect, "list a file's cases, tensors, real precision and metadata"},
    {"convert", cli_convert, "turn any readable file into safetensors, without loss"},
    {"run", cli_run, "run a suite of checks and timings against a baseline"},
    {"merge", cli_merge, "join the reports of a suite's shards"},
    {"selftest", cli_selftest, "check every backend of this machine against known answers"},
    {"demo", cli_demo, "show a passing and a failing port; needs no files"},
};

static void print_overview(FILE *stream) {
    fputs("usage: logitcheck COMMAND [--help]\n\n"
          "Checks whether a port of a vision-language model matches its reference.\n\n",
          stream);
    for (size_t i = 0; i < LC_COUNT_OF(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nStart with: logitcheck check MODEL --engine SPEC\n"
          "`logitcheck help TOPIC` explains a command, or lists the models, engines, formats or "
          "causes.\n"
          "\nExit 0: passed. Exit 1: the port is wrong. Exit 2: could not compare.\n",
          stream);
}

/* Inputs are mapped, and touching a page that a shrunken file no longer has raises SIGBUS. */
static void stop_on_lost_page(int signal_number) {
    static const char message[] = "logitcheck: an input file shrank or failed while it was read\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_COULD_NOT_COMPARE);
}

/* OpenMP exits with 1 when it cannot get memory or a thread, which would blame the port. */
static void correct_foreign_exit(int exit_code, void *is_working) {
    static const char message[] = "logitcheck: a library ended the run before it had a verdict\n";
    if (exit_code == EXIT_PASSED || !*(const bool *)is_working) /* --help exits with 0 */
        return;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_COULD_NOT_COMPARE);
}

static int report_error(const char *message) {
    lc_text visible = {0};
    lc_text_add_visible(&visible, message, strlen(message));
    fprintf(stderr, "logitcheck: %s\n", visible.data ? visible.data : "out of memory");
    lc_text_free(&visible);
    return EXIT_COULD_NOT_COMPARE;
}

static const command *find_command(const char *name) {
    for (size_t i = 0; i < LC_COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

lc_status cli_run_command(cli_invocation *call) {
    return find_command(call->argv[0])->run(call);
}

static int hand_over(char **argv, const cli_paths *paths) {
    lc_error error = {0};
    int exit_code = EXIT_COULD_NOT_COMPARE;
    const lc_status status = cli_run_python(argv, paths, &exit_code, &error);
    return status == LC_OK ? exit_code : report_error(error.message);
}

static int run_native(const command *chosen, char **argv, bool is_local_only) {
    const struct sigaction on_bus_error = {.sa_handler = stop_on_lost_page};
    sigaction(SIGBUS, &on_bus_error, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is a failed write, with its message */

    static bool is_working = true;
    on_exit(correct_foreign_exit, &is_working);

    lc_error error = {0};
    cli_invocation call = {.argv = argv, .is_local_only = is_local_only, .error = &error};
    lc_status status = chosen->run(&call);
    if (status == LC_OK && call.is_strict)
        status =
            cli_name_flag(&call, "strict", lc_check_strict(call.passed, &call.warnings, &error));
    int exit_code = call.passed ? EXIT_PASSED : EXIT_PORT_IS_WRONG;
    cli_clear_progress(&call.progress);
    if (call.has_stopped)
        exit_code = hand_over(argv, &call.arguments.paths);
    else if (status != LC_OK)
        exit_code = report_error(error.message);
    else if (call.keywords)
        exit_code = hand_over((char *[]){argv[0], call.keywords, NULL}, &(cli_paths){0});
    cli_finish(&call);
    is_working = false;
    return exit_code;
}

static int refuse_command(const char *name) {
    cli_spelling nearest = {0};
    for (size_t i = 0; i < LC_COUNT_OF(commands); i++)
        cli_keep_if_nearer(name, strlen(name), commands[i].name, &nearest);
    lc_error error;
    if (nearest.name)
        lc_set_error(&error, LC_ERROR_ARGUMENT, "unknown command '%s'; did you mean %s?", name,
                     nearest.name);
    else
        lc_set_error(&error, LC_ERROR_ARGUMENT, "unknown command '%s'; --help lists them", name);
    return report_error(error.message);
}

static int run_command(char **argv) {
    const bool is_local_only = strcmp(argv[0], CLI_LOCAL_ONLY) == 0 && argv[1];
    argv += is_local_only;
    const command *chosen = find_command(argv[0]);
    if (!chosen)
        return refuse_command(argv[0]);
    if (chosen->run)
        return run_native(chosen, argv, is_local_only);
    if (!cli_asks_for_help(argv))
        return hand_over(argv, &(cli_paths){0});
    cli_print_golden_help();
    return EXIT_PASSED;
}

/* The command's messages keep their flags. */
void lc_respell_flags(char *message) { /* NOLINT(readability-non-const-parameter) */
    (void)message;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_COULD_NOT_COMPARE;
    }
    if (strcmp(argv[1], LC_KEEPER_FLAG) == 0)
        lc_keep_process(argv + 2);
    const bool is_help = strcmp(argv[1], "help") == 0;
    if (is_help && argc > 2 && argv[2][0] != '-')
        return cli_print_topic(argv[2]) ? EXIT_PASSED
                                        : run_command((char *[]){argv[2], "--help", NULL});
    if (is_help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_overview(stdout);
        return EXIT_PASSED;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("logitcheck %s\n", lc_version());
        return EXIT_PASSED;
    }
    return run_command(argv + 1);
}
