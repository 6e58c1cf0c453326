/* What `trtexec --exportOutput` writes: a list with one object for each output, which holds its
 * "name", its "dimensions" such as "1x16x400", and its flat "values". */
#ifndef LC_GOLDEN_JSON_TRTEXEC_H
#define LC_GOLDEN_JSON_TRTEXEC_H

#include "golden/dump.h"

/* If the dump's records are such objects, replaces them by one record of named, shaped tensors. */
lc_status lc_join_trtexec_outputs(lc_dump *dump, lc_error *error);

#endif
