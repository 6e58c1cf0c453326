/* Hidden states as a source of logits. */
#ifndef LC_HOST_COMPARE_PROJECTED_H
#define LC_HOST_COMPARE_PROJECTED_H

#include "host/case/side.h"
#include "host/compare/lm_head.h"
#include "host/compare/measure.h"

/* The float32 product's own rounding stays under this KL; docs/reference/hidden-states.md measures
 * it. */
#define LC_PROJECTION_FLOOR 1e-9

/* Turns each of the side's sequences that holds hidden states into projected logits. `head` is NULL
 * when none was given. Its projector must be open before any of those logits is read, and they are
 * read from one thread only. */
lc_status lc_project_side(lc_side *side, lc_lm_head *head, lc_error *error);

bool lc_is_projected(const lc_rows *rows);

/* For jobs in which either side, or neither, is projected. */
extern const lc_measurer lc_tile_measurer;

#endif
