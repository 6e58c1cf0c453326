/* A fault that starts at a known row, as one of a window, a chunk or decoding does, is held against
 * the same port's error before that row. That sees far below any floor. */
#ifndef LC_HOST_DIAGNOSE_ONSET_H
#define LC_HOST_DIAGNOSE_ONSET_H

#include "host/diagnose/row_errors.h"

/* For a step with a row for each token, which is within its floor. `before` is the last such step,
 * or NULL. Blames the step if its error steps up at such a row, and that of `before` does not. */
bool lc_blame_onset(lc_walk *walk, const lc_row_errors *errors, const lc_row_errors *before);

#endif
