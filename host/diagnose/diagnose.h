/* Diagnoses for callers inside the project, which go on to use the same sides. */
#ifndef LC_HOST_DIAGNOSE_DIAGNOSE_H
#define LC_HOST_DIAGNOSE_DIAGNOSE_H

#include "host/diagnose/result.h"

/* As lc_diagnose_sets(). `sides` starts zeroed and is left open. Close it whatever this returns. */
lc_status lc_diagnose_with(lc_context *context, const lc_tensor_set *golden,
                           const lc_tensor_set *port, const lc_diagnose_options *options,
                           lc_sides *sides, lc_diagnosis **result, lc_error *error);

/* What a failing comparison prints: only the tokens and the logits, and without their KL. */
lc_status lc_diagnose_briefly(lc_context *context, const lc_sides *sides,
                              const lc_compare_options *options, lc_diagnosis **result,
                              lc_error *error);

#endif
