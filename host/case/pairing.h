/* Decides which of the port's activations answers each of the golden's: by name where the names
 * agree, else by value, and what is then left by its place among its neighbours. */
#ifndef LC_HOST_CASE_PAIRING_H
#define LC_HOST_CASE_PAIRING_H

#include "host/case/activations.h"

typedef enum lc_paired_by {
    LC_UNPAIRED,
    LC_BY_NAME,
    LC_BY_VALUE,
    LC_BY_POSITION /* the values are too far apart to tell a fault from another tensor */
} lc_paired_by;

typedef struct lc_pair {
    const lc_tensor *golden, *port;
    int64_t port_index; /* among the port's activations */
    lc_paired_by by;
    lc_arrangement arrangement; /* without a plan where two of one name cannot be lined up */
    int residual;               /* which way of adding it the port took; 0 for none */
    lc_expected expected;
} lc_pair;

typedef struct lc_pairing {
    lc_pair *pairs; /* one for each of the golden's activations, in their order */
    lc_activations sides[LC_ROLE_COUNT];
    bool *is_taken; /* for each of the port's */
    lc_planner planner;
    bool are_too_many; /* to be paired by value */
} lc_pairing;

/* `pairing` starts zeroed. Free it whatever this returns. */
lc_status lc_pair_activations(const lc_alignment *alignment, lc_pairing *pairing, lc_error *error);

/* Pairs the golden's activations, listed as in `model`, with a third side's, by name alone. */
lc_status lc_pair_names_like(const lc_pairing *model, const lc_alignment *alignment,
                             lc_pairing *pairing, lc_error *error);
void lc_free_pairing(lc_pairing *pairing);

#endif
