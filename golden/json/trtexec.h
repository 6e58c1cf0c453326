/* What `trtexec --exportOutput` writes: a list with one object for each output, which holds its
 * "name", its "dimensions" such as "1x16x400", and its flat "values". */
#ifndef LC_GOLDEN_JSON_TRTEXEC_H
#define LC_GOLDEN_JSON_TRTEXEC_H

#include "golden/dump.h"
#include "golden/json/json_cursor.h"

/* If the dump's records are such objects, replaces them by one record of named, shaped tensors. */
lc_status lc_join_trtexec_outputs(lc_dump *dump, lc_error *error);

/* With an output allocator, trtexec prints a sentence inside the list of values. If the cursor is
 * at such a list, this moves it past the sentence. */
bool lc_skip_trtexec_remark(lc_json_cursor *cursor);

#endif
