/* Which rows of a step are over its floor. */
#ifndef LC_HOST_DIAGNOSE_ROW_PATTERNS_H
#define LC_HOST_DIAGNOSE_ROW_PATTERNS_H

#include "host/diagnose/row_errors.h"

/* What the wrong rows say of attention, the only step in which a token's place matters. */
typedef enum lc_attention_hint {
    LC_NO_HINT,
    LC_HINT_DECODING,
    LC_HINT_FUTURE,
    LC_HINT_ONSET,
    LC_HINT_SCORES,
    LC_HINT_VALUES,
    LC_HINT_COUNT
} lc_attention_hint;

typedef struct lc_row_pattern {
    const char *id; /* NULL where there is none */
    char words[96];
    lc_attention_hint hint;
    /* Right and wrong rows are so far apart that noise cannot have made the pattern. Only then may
     * it rule causes out. */
    bool is_sharp;
} lc_row_pattern;

lc_row_pattern lc_find_row_pattern(const lc_walk *walk, const lc_row_errors *errors);

/* Blames the step, saying how large the error is and which rows it hits. */
void lc_blame_step(lc_walk *walk, const char *name, const lc_row_errors *errors);

/* Whether the rows of a finished diagnosis are those that attending to left padding would hit. */
bool lc_may_attend_to_padding(const lc_diagnosis *result);

/* For such a diagnosis, once a prompt of the same batch that has no padding has passed. */
void lc_blame_padding(lc_diagnosis *result);

/* The share of a group's rows that are over the floor; NaN for an empty group. */
double lc_share_hit(const lc_row_errors *errors, lc_row_kind group);

#endif
