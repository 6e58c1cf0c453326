/* A suite file, with its defaults and matrices expanded into cases. */
#ifndef LC_SUITE_SUITE_H
#define LC_SUITE_SUITE_H

#include "core/text.h"

typedef struct lc_requirements {
    int64_t gpus;
    double gpu_memory_gb, compute_capability;
    char *gpu_name; /* a pattern, or NULL */
} lc_requirements;

typedef struct lc_suite_input {
    char *location;
    size_t line;
} lc_suite_input;

typedef struct lc_suite_case {
    char *name;
    size_t line;
    const char *check;    /* a command's name, or "none" */
    lc_messages flags;    /* "--a=b" */
    lc_messages kl_flags; /* of a diagnose check: those that `compare` needs to measure the KL */
    lc_messages images;   /* of a preprocess check */
    char *golden, *port;
    lc_suite_input *inputs; /* what the check reads, but for URLs */
    size_t input_count;
    lc_messages tags;
    lc_messages idle_axes; /* of its matrix, that change nothing but its name */
    lc_requirements needs;

    lc_messages command, env; /* "NAME=value" */
    double timeout;
    int64_t repeat, warmup; /* `repeat` is 0 for one run that is not timed */
    char *metrics_file;
    lc_messages higher, lower; /* the metrics, by which way is better */
    double tolerance, kl_factor;
    int64_t rounds; /* that a regression must show in */
    int64_t pause;  /* seconds before each round but the first */
} lc_suite_case;

typedef struct lc_suite {
    const char *path;
    char *name, *folder;
    lc_suite_case *cases;
    size_t case_count;
} lc_suite;

typedef enum lc_flag_kind {
    LC_FLAG_UNKNOWN,
    LC_FLAG_REFUSED, /* the value is wrong; the error says why */
    LC_FLAG_PLAIN,
    LC_FLAG_INPUT /* names a file or folder that the check reads */
} lc_flag_kind;

/* Asks a command what it makes of one flag, without running it. */
typedef lc_flag_kind (*lc_flag_probe)(const char *command, const char *flag, lc_error *error);

/* Free the suite whatever this returns. */
lc_status lc_load_suite(const char *path, lc_flag_probe probe, lc_suite *suite, lc_error *error);
void lc_free_suite(lc_suite *suite);

/* What goes before a path of the suite's to make it one from here. */
static inline const char *lc_folder_before(const lc_suite *suite, const char *path) {
    return *path == '/' ? "" : suite->folder;
}

/* A path of the suite's as seen from here, for free(). NULL when out of memory. */
char *lc_suite_path(const lc_suite *suite, const char *path);

#endif
