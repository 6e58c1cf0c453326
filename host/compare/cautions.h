/* Warnings about the inputs as a whole: what could make a verdict mean less than it seems. */
#ifndef LC_HOST_COMPARE_CAUTIONS_H
#define LC_HOST_COMPARE_CAUTIONS_H

#include "host/case/side.h"
#include "host/compare/result.h"

/* For a comparison whose cases have all been measured. One that is merged from shards has no data.
 */
void lc_add_cautions(const lc_side sides[LC_ROLE_COUNT], const lc_compare_options *options,
                     bool is_merged, lc_comparison *result);

void lc_caution_on_extra_cases(const lc_side *golden, const lc_side *port, lc_messages *warnings);
void lc_caution_on_noise_floor(const lc_sides *sides, lc_messages *warnings);

#endif
