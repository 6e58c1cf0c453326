/* Checks a caller's options and derives the gates from them. */
#ifndef LC_HOST_COMPARE_OPTIONS_H
#define LC_HOST_COMPARE_OPTIONS_H

#include "host/compare/result.h"

/* False unless `name`, which may be NULL, is a type that models compute in. */
bool lc_parse_precision(const char *name, lc_dtype *precision);

/* `given` may be NULL. */
lc_status lc_settle_compare_options(const lc_compare_options *given, lc_compare_options *options,
                                    lc_gates *gates, lc_error *error);

/* The same, but it refuses what needs whole rows or the logits themselves. */
lc_status lc_settle_shard_options(const lc_compare_options *given, lc_compare_options *options,
                                  lc_gates *gates, lc_error *error);

#endif
