/* Makes two checkpoints comparable: decodes what only one of them has quantised, and gives a GGUF
 * the other side's names. */
#ifndef LC_HOST_TENSORS_CHECKPOINTS_H
#define LC_HOST_TENSORS_CHECKPOINTS_H

#include "host/tensors/keyed.h"

/* For sides that are open and have no keys yet. */
lc_status lc_decode_sides(lc_keyed_set *reference, lc_keyed_set *port, lc_messages *warnings,
                          lc_error *error);

/* Why a key may be missing from a side, when just that side is a GGUF. */
typedef enum lc_absence {
    LC_MISSING,
    LC_IN_OTHER_FILE, /* llama.cpp keeps the language model and the projector apart */
    LC_NOT_MAPPED     /* its name in a GGUF is not known */
} lc_absence;

lc_absence lc_explain_absence(const lc_keyed_set *lacking, const lc_keyed_set *other,
                              const char *key);

#endif
