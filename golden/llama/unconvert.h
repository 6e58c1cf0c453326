/* Undoes llama.cpp's conversion of a model, so that a GGUF can be held against the original. */
#ifndef LC_GOLDEN_LLAMA_UNCONVERT_H
#define LC_GOLDEN_LLAMA_UNCONVERT_H

#include "golden/dump.h"

/* Whether the dump is a GGUF that holds a model, or a model's projector. */
bool lc_is_gguf_model(const lc_dump *dump);
bool lc_is_gguf_projector(const lc_dump *dump);

/* Gives the tensors of `gguf` the names, shapes, order of rows and norm offsets of those in
 * `original`. The ones that have no counterpart keep their names. `parts` takes what is still read,
 * and is for lc_record_free(). */
lc_status lc_unconvert(lc_record *gguf, const lc_record *original, lc_record *parts,
                       lc_error *error);

#endif
