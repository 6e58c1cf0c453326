/* Comparisons for callers inside the project, which go on to use the same sides. */
#ifndef LC_HOST_COMPARE_COMPARE_H
#define LC_HOST_COMPARE_COMPARE_H

#include "host/compare/result.h"

/* As lc_compare(), which passes NULL for `measurer`. `sides` starts zeroed and is left open. Close
 * it whatever this returns. */
lc_status lc_compare_with(lc_context *context, const lc_logits *golden, const lc_logits *port,
                          const lc_compare_options *given, const lc_measurer *measurer,
                          lc_sides *sides, lc_comparison **result, lc_error *error);

/* For sides that are split, and options that are settled. A noise floor sets the gates. */
lc_status lc_compare_sides(lc_context *context, const lc_sides *sides,
                           const lc_compare_options *options, const lc_gates *gates,
                           const lc_measurer *measurer, lc_comparison **result, lc_error *error);

#endif
