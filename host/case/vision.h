/* Finds the rows whose own input token belongs to an image or a video. */
#ifndef LC_HOST_CASE_VISION_H
#define LC_HOST_CASE_VISION_H

#include "golden/dump.h"
#include "host/compare/result.h"

/* Sets the case's vision ids, and `segment` and `masked` of its rows. `model_ids` are those of
 * options->model when that is set, and `golden_record` may be NULL. */
lc_status lc_mark_vision_rows(const lc_compare_options *options, const int64_t *model_ids,
                              const lc_record *golden_record, lc_case *result,
                              lc_messages *warnings, lc_error *error);

/* For a case that was masked by the port's own tokens. Only a later gated row, which attends to
 * the masked ones, can show those tokens to be wrong, so the rows that none follows are gated. */
void lc_limit_ports_mask(lc_case *result, lc_messages *warnings);

#endif
