/* How far dumps are from each other, to split an error and to choose among references. */
#ifndef LC_HOST_CHECK_DISTANCE_H
#define LC_HOST_CHECK_DISTANCE_H

#include "host/check/result.h"

/* NaN where there is no comparison, or its rows are not of the same tokens. */
double lc_mean_kl_of(const lc_comparison *comparison);

lc_status lc_measure_mean_kl(lc_context *context, const char *golden, const char *port, double *kl,
                             lc_error *error);

/* Which of the probe's floors to judge its port by; NULL if it has none. */
lc_status lc_choose_floor(lc_context *context, const char *reference, const lc_probe *probe,
                          const char **floor, lc_error *error);

#endif
