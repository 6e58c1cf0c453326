/* One run of one command: the flags that commands share, the context, and the verdict. */
#ifndef LC_CLI_INVOCATION_H
#define LC_CLI_INVOCATION_H

#include "cli/flags.h"
#include "cli/terminal.h"
#include "core/error.h"
#include "host/context.h"
#include "host/report/renderers.h"

typedef struct cli_invocation {
    char **argv; /* from the command's name on */
    cli_arguments arguments;
    const char *json_path;
    lc_options options;
    lc_context *context;
    cli_progress progress;
    bool passed;          /* false until a command says otherwise */
    lc_messages warnings; /* a copy of the report's, for --strict */
    bool is_strict;
    bool only_parses, is_local_only;
    /* cli_start() ended the command although its flags were good: it only parses, or has a remote
     * path. */
    bool has_stopped;
    char *keywords; /* JSON, with which the Python package is to finish the command; or NULL */
    lc_error *error;
} cli_invocation;

/* Which shared flags a command takes, beside --json. */
enum {
    CLI_THREADS = 1,
    CLI_DEVICE = 2,
    CLI_RAW = 4,   /* --dtype and --shape */
    CLI_STRICT = 8 /* the command fills `warnings` */
};

/* Parses the arguments with the command's own flags in the first of usage's tables. */
lc_status cli_start(cli_invocation *call, cli_usage usage, unsigned shared_flags);

/* Puts the flag's name before the message when `status` is a failure, and returns `status`. */
lc_status cli_name_flag(const cli_invocation *call, const char *flag, lc_status status);

/* Needs the context. */
lc_status cli_open_dump(const cli_invocation *call, const char *location, lc_dump **dump);

/* Whether stdout is for people, and not taken by `--json -`. */
bool cli_shows_text(const cli_invocation *call);

/* Both take over a renderer's text and free it. */
lc_status cli_emit_text(cli_invocation *call, char *text);
lc_status cli_emit_json(cli_invocation *call, char *json);

/* Writes the JSON and the text, each where it is wanted. */
lc_status cli_report(cli_invocation *call, const lc_renderers *renderers, const void *result);

void cli_finish(cli_invocation *call);

#endif
