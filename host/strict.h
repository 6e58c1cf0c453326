/* What --strict means, for every check, for suites and for the bindings. */
#ifndef LC_HOST_STRICT_H
#define LC_HOST_STRICT_H

#include "core/text.h"

/* LC_ERROR_INCOMPARABLE for a pass that carries a warning, which the message quotes. */
static inline lc_status lc_check_strict(bool passed, const lc_messages *warnings, lc_error *error) {
    if (passed && warnings->failed)
        return lc_out_of_memory(error);
    if (!passed || !warnings->count)
        return LC_OK;
    return lc_fail(error, LC_ERROR_INCOMPARABLE, "the check passed, but with %s: %s",
                   warnings->count == 1 ? "a warning" : "warnings, such as", warnings->items[0]);
}

#endif
