/* Says where a port first goes wrong, and why. */
#ifndef LOGITCHECK_DIAGNOSE_H
#define LOGITCHECK_DIAGNOSE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each is a path or NULL. */
typedef struct lc_diagnose_options {
    size_t size;
    const char *model;       /* a preset or a model folder; by default guessed from the dumps */
    const char *noise_floor; /* the reference's own run at the port's dtype */
    const char *image;       /* the picture that both sides were given */
    const char *rules;       /* YAML whose `rename` and `ignore` map the port's names */
    const char *tokenizer;   /* a tokenizer.json, to show tokens as text */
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

/* The report that the command prints. Release *text with lc_free(). */
LC_API lc_status lc_diagnosis_report(const lc_diagnosis *result, lc_report_format format,
                                     char **text, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
