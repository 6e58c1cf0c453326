/* What a branch's output would be if a port dumped it with the residual already added. */
#ifndef LC_HOST_CASE_RESIDUALS_H
#define LC_HOST_CASE_RESIDUALS_H

#include "host/case/activations.h"

enum {
    LC_RESIDUAL_WAYS = 12
};

/* Way 0 is the golden's activation at `index` itself. `first` is NULL where the golden lacks the
 * tensors for a way. */
lc_expected lc_with_residual(const lc_activations *golden, int64_t index, int way);

#endif
