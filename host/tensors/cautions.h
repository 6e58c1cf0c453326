/* The warnings of a tensor comparison: what its verdict does not cover. */
#ifndef LC_HOST_TENSORS_CAUTIONS_H
#define LC_HOST_TENSORS_CAUTIONS_H

#include "host/tensors/keyed.h"
#include "host/tensors/result.h"

void lc_add_tensor_cautions(const lc_keyed_set *reference, const lc_keyed_set *port,
                            lc_tensor_comparison *result);

#endif
