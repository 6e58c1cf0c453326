/* A fault of the cache or the mask starts at a known row, and may stay under any gate that 16-bit
 * noise needs. The same port's error just before that row is a far closer measure of its noise. */
#ifndef LC_HOST_COMPARE_ONSETS_H
#define LC_HOST_COMPARE_ONSETS_H

#include "host/case/side.h"
#include "host/compare/result.h"

typedef struct lc_onset_test {
    const lc_sequence *golden, *port;
    const lc_case *noise;  /* the same case of the noise floor, or NULL */
    const char *precision; /* the user's --precision, or NULL */
    bool only_warns;       /* as the user chose the gates */
} lc_onset_test;

/* For a case that has passed so far. It may read some rows of both sides again. */
lc_status lc_judge_onsets(const lc_onset_test *test, lc_case *result, lc_messages *doubts,
                          lc_error *error);

#endif
