/* Whether a case that met its gates has shown anything by that. */
#ifndef LC_HOST_COMPARE_SUBSTANCE_H
#define LC_HOST_COMPARE_SUBSTANCE_H

#include "host/compare/result.h"

/* For a judged case. It may take the pass away, or add to `doubts`. `can_read` is false where the
 * golden's logits are not at hand. */
lc_status lc_judge_substance(const lc_sequence *golden, const lc_sequence *port, bool can_read,
                             lc_case *result, lc_messages *doubts, lc_error *error);

#endif
