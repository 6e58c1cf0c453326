/* A dump's tokens, grids and position ids. Messages leave out the path. */
#ifndef LC_HOST_CASE_DUMP_PROMPT_H
#define LC_HOST_CASE_DUMP_PROMPT_H

#include "preprocess/visuals.h"

#include <logitcheck/preprocess.h>

/* `tokens` or `input_ids`; NULL when there is neither. */
const lc_tensor *lc_record_tokens(const lc_record *record);

/* The prompt owns its arrays: free it whatever this returns. `tokens` is the record's. */
lc_status lc_read_prompt(const lc_record *record, const lc_tensor *tokens, lc_prompt *prompt,
                         lc_error *error);
void lc_free_prompt(lc_prompt *prompt);

/* Gives [3, batch, length], for free(), from [3, T], Hugging Face's [3, B, T] or [4, B, T],
 * MaxText's float [B, T, 3], or plain [T] or [B, T] ids, which fill all three axes. */
lc_status lc_read_position_ids(const lc_tensor *tensor, int64_t batch, int64_t length, double **ids,
                               lc_error *error);

#endif
