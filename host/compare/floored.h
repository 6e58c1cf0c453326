/* A side that keeps no value for tokens far below a row's top, as llama.cpp's KL base. */
#ifndef LC_HOST_COMPARE_FLOORED_H
#define LC_HOST_COMPARE_FLOORED_H

#include "host/compare/measure.h"

/* For a job with a `logprob_range`. Such a token may lie anywhere under the floor, so it is given
 * the other side's log-probability, or the floor where that is higher. A port that agrees costs
 * nothing, as in llama.cpp's own KL, but one that favours such a token still fails. */
extern const lc_measurer lc_floored_measurer;

#endif
