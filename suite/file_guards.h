/* Keeps a case from being judged by files that something else has written. */
#ifndef LC_SUITE_FILE_GUARDS_H
#define LC_SUITE_FILE_GUARDS_H

#include "suite/outcome.h"
#include "suite/writers.h"

/* A number that changes when the case's golden does. It leaves out files that the suite means to be
 * written: another case's port, and a file that holds both sides under different names. */
lc_status lc_stamp_golden(const lc_writers *writers, const lc_suite_case *spec, uint64_t *stamp,
                          lc_error *error);

/* Locks for a command's port and metrics file, in two folders each. Starts zeroed. */
typedef struct lc_claims {
    lc_messages paths;
    int descriptors[4];
} lc_claims;

/* Marks the case when another run is using one of its command's outputs. Release the claims
 * whatever this returns. */
lc_status lc_claim_outputs(const lc_suite *suite, lc_case_outcome *outcome, lc_claims *claims,
                           lc_error *error);
void lc_release_claims(lc_claims *claims);

#endif
