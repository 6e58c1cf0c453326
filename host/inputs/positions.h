/* Adds a prompt's arrays to a result. */
#ifndef LC_HOST_INPUTS_POSITIONS_H
#define LC_HOST_INPUTS_POSITIONS_H

#include "host/arrays.h"
#include "preprocess/positions.h"

/* `position_ids`, `rope_delta`, `tokens` and, if there is one, `attention_mask`. */
lc_status lc_add_positions(const lc_model *model, const lc_prompt *prompt, lc_arrays *arrays,
                           lc_error *error);

/* `preset` and `vision_token_ids`. */
lc_status lc_add_model_metadata(const lc_model *model, lc_arrays *arrays, lc_error *error);

#endif
