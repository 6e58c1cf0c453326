/* Judges weights that were not simply rounded. GPTQ and clipping move single values further than
 * a step, so only each group's error as a whole is bounded. AWQ and SmoothQuant also multiply rows
 * and columns by factors, which are fitted first. */
#ifndef LC_HOST_TENSORS_CALIBRATED_H
#define LC_HOST_TENSORS_CALIBRATED_H

#include "host/tensors/judge.h"

/* The factors of the tensors that passed with them. Starts zeroed. */
typedef struct lc_moved_scales {
    struct lc_factors *items;
    size_t count;
} lc_moved_scales;

/* For a tensor that lc_judge_rounding() has failed. It lets it pass if the method explains it. */
lc_status lc_judge_calibrated(lc_tensor_pair pair, lc_moved_scales *moved, lc_tensor_result *result,
                              lc_error *error);

/* For a failing norm, bias or router. It lets it pass if it has taken up the factors of a matrix.
 */
lc_status lc_judge_absorbed(lc_tensor_pair pair, const lc_moved_scales *moved,
                            lc_tensor_result *result, lc_error *error);

void lc_free_moved_scales(lc_moved_scales *moved);

#endif
