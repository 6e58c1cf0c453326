/* What the pairs so far say of an activation whose values do not show its partner. A port that
 * dumps a module mostly does so in every layer, and between the same neighbours. */
#ifndef LC_HOST_CASE_NEIGHBOURS_H
#define LC_HOST_CASE_NEIGHBOURS_H

#include "host/case/pairing.h"

typedef struct lc_neighbours {
    int64_t before, after; /* the port's indices that its partner lies between */
    bool is_kind_dumped;
} lc_neighbours;

/* Names such as t0, t1 keep the order of execution, and hashes do not. */
bool lc_is_port_in_order(const lc_pairing *pairing);

lc_neighbours lc_find_neighbours(const lc_pairing *pairing, int64_t index);

/* Whether the port dumps that module, as far as the layers before it show. */
typedef enum lc_expectation {
    LC_FIRST_OF_ITS_KIND,
    LC_EXPECTED,
    LC_UNEXPECTED
} lc_expectation;
lc_expectation lc_expectation_of(const lc_pairing *pairing, int64_t index);

/* Whether the port has added the residual here, although it had not in an earlier layer. */
bool lc_has_lone_residual(const lc_pairing *pairing, const lc_pair *own);

/* The way that the port took for other activations of this kind; 0 if there is none. */
int lc_usual_residual(const lc_pairing *pairing, int64_t index);

/* A fault can make a tensor equal to another of the golden's: without its residual, a layer's
 * output is its MLP's. Gives such a lone match to the gap that it leaves in the next few modules.
 */
void lc_move_strays(lc_pairing *pairing);

#endif
