/* What the model was given in one case, beside its tokens: pixels, grids and position ids. */
#ifndef LC_HOST_CASE_MODEL_INPUTS_H
#define LC_HOST_CASE_MODEL_INPUTS_H

#include "golden/names.h"
#include "host/case/rows.h"

#include <logitcheck/preprocess.h>

/* Each side as if it had run this prompt alone, padded like the golden. */
typedef struct lc_model_inputs {
    lc_record records[LC_ROLE_COUNT]; /* they own nothing */
    lc_prompt prompts[LC_ROLE_COUNT]; /* the port's has only its grids */

    lc_tensor tensors[LC_ROLE_COUNT][LC_NAME_COUNT];
    lc_view shares[LC_ROLE_COUNT][LC_NAME_COUNT];
    int64_t *share_rows[LC_ROLE_COUNT][LC_NAME_COUNT];
    double *position_ids[LC_ROLE_COUNT];
} lc_model_inputs;

/* `inputs` starts zeroed and must not move. Free it whatever this returns. What cannot be told
 * apart from the rest of a batch is left out, with a warning. */
lc_status lc_find_model_inputs(const lc_alignment *alignment, lc_model_inputs *inputs,
                               lc_messages *warnings, lc_error *error);
void lc_free_model_inputs(lc_model_inputs *inputs);

#endif
