/* Says where a port first goes wrong, and why. */
#ifndef LOGITCHECK_DIAGNOSE_H
#define LOGITCHECK_DIAGNOSE_H

#include "compare.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The reference model, which runs at the other end of a socket. logitcheck.reference.serve() in
 * Python is that end; docs/reference/replay.md shows how to start it. */
typedef struct lc_replay_options {
    size_t size;
    int socket;        /* a connected stream socket, which stays the caller's */
    const char *model; /* what messages call it; may be NULL */
    double budget;     /* seconds, for trying mistakes */
} lc_replay_options;

static inline lc_replay_options lc_default_replay_options(void) {
    lc_replay_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.socket = -1;
    options.budget = 300;
    return options;
}

/* Each may be NULL. */
typedef struct lc_diagnose_options {
    size_t size;
    const char *model;       /* a preset or a model folder; by default what the golden says */
    const char *noise_floor; /* the reference's own run at the port's dtype */
    const char *image;       /* the picture that both sides were given */
    const char *rules;       /* YAML whose `rename` and `ignore` map the port's names */
    const char *tokenizer;   /* a tokenizer.json, to show tokens as text */

    /* The gates, masks and heads for the logits, as lc_compare() takes them. Its model, noise floor
     * and tokenizer serve where those above are NULL. */
    const lc_compare_options *compare;
    const lc_replay_options *replay;
} lc_diagnose_options;

static inline lc_diagnose_options lc_default_diagnose_options(void) {
    lc_diagnose_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

typedef struct lc_diagnosis lc_diagnosis;

/* Both sides are dumps. On LC_OK the caller owns *result; otherwise it is NULL. */
LC_API lc_status lc_diagnose(lc_context *context, const char *golden, const char *port,
                             const lc_diagnose_options *options, lc_diagnosis **result,
                             lc_error *error);

/* The same for dumps that may be in memory. */
LC_API lc_status lc_diagnose_sets(lc_context *context, const lc_tensor_set *golden,
                                  const lc_tensor_set *port, const lc_diagnose_options *options,
                                  lc_diagnosis **result, lc_error *error);

/* The comparison of the logits, which stays the diagnosis's. NULL when there was none. */
LC_API const lc_comparison *lc_diagnosis_logits(const lc_diagnosis *result);

typedef struct lc_cause_entry {
    const char *id, *stage, *advice;
} lc_cause_entry;

/* The causes that can be named, from index 0 until NULL. */
LC_API const lc_cause_entry *lc_cause_at(size_t index);

/* Frees the result and nulls the pointer. */
LC_API void lc_diagnosis_free(lc_diagnosis **result);

/* False for NULL. */
LC_API bool lc_diagnosis_passed(const lc_diagnosis *result);

/* "tokens", "pixels", "positions", an activation's name or "logits"; NULL when it passed. */
LC_API const char *lc_diagnosis_stage(const lc_diagnosis *result);

/* The ids of the causes, best first, from index 0 until NULL. */
LC_API const char *lc_diagnosis_cause(const lc_diagnosis *result, size_t index);

/* Adds a copy of `text` to the warnings of later reports. The verdict stays. */
LC_API lc_status lc_diagnosis_add_warning(lc_diagnosis *result, const char *text, lc_error *error);

/* What --strict does: LC_ERROR_INCOMPARABLE for a pass that carries a warning, else LC_OK. */
LC_API lc_status lc_diagnosis_check_strict(const lc_diagnosis *result, lc_error *error);

/* The report that the command prints. Release *text with lc_free(). */
LC_API lc_status lc_diagnosis_report(const lc_diagnosis *result, lc_report_format format,
                                     char **text, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
