/* In a mixture of experts, rounding sends a row to other experts where the router had a near tie.
 * Such a row is far off in a right port, and no two runs have the same ones. */
#ifndef LC_HOST_COMPARE_ROUTER_TIES_H
#define LC_HOST_COMPARE_ROUTER_TIES_H

#include "host/compare/result.h"

/* For a summarised case. If its gates have `max_tie_kl`, that becomes the gate of its few worst
 * rows. */
lc_status lc_allow_router_ties(lc_case *result, lc_error *error);

#endif
