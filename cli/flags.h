/* Command-line parsing and help from one table. Flags take --a-b V, --a-b=V and --a_b=V. */
#ifndef LC_CLI_FLAGS_H
#define LC_CLI_FLAGS_H

#include <logitcheck/base.h>

typedef struct cli_words {
    const char **items; /* for free(); the words themselves stay in argv */
    size_t count;
} cli_words;

/* What a command does with a path. The Python package receives these letters. */
typedef enum cli_role {
    CLI_NO_PATH = 0,
    CLI_INPUT = 'i',
    CLI_MODEL = 'm', /* an input whose weights are not needed */
    CLI_OUTPUT = 'o'
} cli_role;

typedef struct cli_path {
    const char *location;
    cli_role role;
    size_t word;         /* its index in argv */
    const char **target; /* of the flag that gave it; NULL for an operand */
} cli_path;

typedef struct cli_paths {
    cli_path *items; /* for free() */
    size_t count;
} cli_paths;

/* Replaces an earlier path for the same target, as a repeated flag does. */
lc_status cli_add_path(cli_paths *paths, cli_path path, lc_error *error);

/* Exactly one target is set. Numbers must be finite and not negative. */
typedef struct cli_flag {
    const char *name;       /* without its dashes; NULL ends a table */
    const char *value_name; /* NULL for a switch */
    const char *help;       /* NULL hides the flag, for another spelling of the one before */
    bool *is_on;
    const char **text;
    double *number;
    int64_t *integer;
    int *choice;     /* the index of the value among those of value_name, "a|b|c" */
    cli_words *each; /* for a flag that may be repeated */
    cli_role role;   /* of a `text` that may name a file or folder */
} cli_flag;

typedef struct cli_usage {
    const char *synopsis;
    const char *description;
    size_t min_operands, max_operands;
    const cli_flag *tables[3]; /* the unused ones are NULL */
    bool ends_with_output;     /* the last operand; all others are inputs */
} cli_usage;

typedef struct cli_arguments {
    cli_words operands;
    cli_paths paths;       /* every operand, and the value of every flag that has a role */
    bool has_unknown_flag; /* the cause of a failure */
} cli_arguments;

typedef struct cli_spelling {
    const char *name; /* NULL while none is near enough to suggest */
    int distance;
} cli_spelling;

void cli_keep_if_nearer(const char *given, size_t length, const char *name, cli_spelling *nearest);

bool cli_asks_for_help(char **argv);
void cli_print_help(const cli_usage *usage);

/* `argv` starts with the command's name and ends in NULL. With --help it prints the help and
 * exits the program. */
lc_status cli_parse(const cli_usage *usage, char **argv, cli_arguments *parsed, lc_error *error);

#endif
