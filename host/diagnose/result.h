/* The outcome of a diagnosis, as data. Renderers read it and decide nothing. */
#ifndef LC_HOST_DIAGNOSE_RESULT_H
#define LC_HOST_DIAGNOSE_RESULT_H

#include "host/case/align.h"
#include "host/compare/result.h"

#include <logitcheck/diagnose.h>

#define LC_MAX_CAUSES 8
#define LC_MAX_FAULTS 16
#define LC_SENTENCE_BYTES 400

typedef struct lc_cause {
    const char *id, *advice; /* both static, or the replay's */
    const char *place;       /* may be NULL, for the failing stage */
    char evidence[LC_SENTENCE_BYTES];
    double value; /* the fitted one, or NaN */
    bool is_probable;
} lc_cause;

/* An activation or the logits, as relative errors of rows. */
typedef struct lc_step {
    char *name;
    lc_dtype precision;
    double error, floor;       /* of the median row */
    double worst, worst_floor; /* of the worst row */
} lc_step;

/* Which of the port's activations was held against one of the golden's. */
typedef struct lc_pairing_note {
    char *names[LC_ROLE_COUNT];
    const char *by;     /* "name", "rule", "value" or "position" */
    const char *layout; /* such as "transposed"; may be NULL */
    bool has_residual;  /* the port has added it */
    bool is_excused;    /* it differs, but later steps show that to be no fault */
} lc_pairing_note;

/* One place where the prompts differ. Positions do not count padding. */
typedef struct lc_token_edit {
    int64_t positions[LC_ROLE_COUNT];
    lc_token_list tokens[LC_ROLE_COUNT]; /* one may be empty */
    lc_text texts[LC_ROLE_COUNT];        /* untrusted; no data without a tokenizer */
} lc_token_edit;

/* A step's own error, when the reference is given the port's input to it. */
typedef struct lc_local_step {
    const char *name;
    bool is_vision, is_at_fault;
    double error, noise; /* of the mean row */
    double ratio;        /* of the two, in the rows where it is largest */
} lc_local_step;

/* The steps that are wrong in one way. */
typedef struct lc_fault {
    int step, step_count; /* the first, by its index; and how many */
    const char *place;    /* such as "every text layer's attention" */
    lc_cause cause;       /* without an id where no mistake reproduces it */
} lc_fault;

typedef struct lc_replay_report {
    const char *model;
    lc_dtype precision; /* that the noise stands for */
    lc_local_step *steps;
    size_t step_count;
    lc_fault faults[LC_MAX_FAULTS]; /* in the order of execution */
    size_t fault_count;
    const char *logits; /* whether the causes explain them; NULL where that was not tried */
    bool explains_logits;
    int passes, trials, untried;
    lc_messages texts; /* owns all strings above */
} lc_replay_report;

/* A copy that lasts as long as the report; "" without memory. */
const char *lc_keep_text(lc_replay_report *report, const char *text);

struct lc_diagnosis {
    bool passed;
    char *labels[LC_ROLE_COUNT];
    /* All below is about the first failing prompt, else the last. Reports number the records, and
     * the entries of a record's batch. */
    size_t case_index, case_count;
    size_t record_index, record_count;
    int64_t entry; /* -1 without a batch */

    char *stage; /* NULL while nothing differs */
    char finding[LC_SENTENCE_BYTES];
    const char *pattern; /* which rows are hit, as an id; may be NULL */
    lc_token_edit *edits;
    size_t edit_count;
    lc_messages edit_sentences; /* one for each */
    lc_cause causes[LC_MAX_CAUSES];
    size_t cause_count;
    lc_messages candidates; /* where no cause is certain */
    const char *next_dump;  /* what would tell them apart; may be NULL */

    lc_messages matched;  /* a sentence for each stage that passed */
    lc_messages untested; /* stage names */
    lc_messages warnings;
    lc_step *steps; /* in execution order, also past the failing one */
    size_t step_count;
    lc_pairing_note *pairings;
    size_t pairing_count;
    lc_comparison *logits;    /* NULL unless both sides have comparable logits */
    lc_replay_report *replay; /* NULL without one */
    bool is_out_of_memory;
};

/* The first call names the failing stage; later ones do nothing. */
void lc_blame_stage(lc_diagnosis *result, const char *stage, const char *format, ...) LC_PRINTF(3);

/* Adds a cause, with its evidence. Always true, so that a detector can return it. */
bool lc_add_cause(lc_diagnosis *result, lc_cause cause, const char *format, ...) LC_PRINTF(3);

/* Forgets the causes and the candidates, for a better explanation. */
void lc_drop_causes(lc_diagnosis *result);

/* `id` must be in the registry, causes.c. */
lc_cause lc_make_cause(const char *id, double value, bool is_probable);

#define LC_CAUSE(id, fitted) lc_make_cause(id, fitted, false)
#define LC_PROBABLE_CAUSE(id, fitted) lc_make_cause(id, fitted, true)

/* Forgets one case, before the next. */
void lc_clear_findings(lc_diagnosis *result);

#endif
