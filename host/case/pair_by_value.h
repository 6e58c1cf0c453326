/* Pairs the activations that no name has paired. */
#ifndef LC_HOST_CASE_PAIR_BY_VALUE_H
#define LC_HOST_CASE_PAIR_BY_VALUE_H

#include "host/case/pairing.h"

lc_status lc_pair_by_value(lc_pairing *pairing, lc_error *error);

#endif
