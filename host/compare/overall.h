/* Figures over the compared rows of all cases, for ranking one port against another. */
#ifndef LC_HOST_COMPARE_OVERALL_H
#define LC_HOST_COMPARE_OVERALL_H

#include "host/compare/result.h"

/* Fills `overall` from the summarised cases. */
lc_status lc_summarise_overall(lc_comparison *result, lc_error *error);

#endif
