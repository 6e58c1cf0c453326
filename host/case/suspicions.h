/* Inputs that were probably not meant, and with which a pass shows little. Every check warns of
 * them through these functions, and so in the same words. */
#ifndef LC_HOST_CASE_SUSPICIONS_H
#define LC_HOST_CASE_SUSPICIONS_H

#include "host/case/side.h"

#include <logitcheck/preprocess.h>

/* Under whatever paths and links. Either may be NULL or hold arrays, and is then no file. */
bool lc_are_one_file(const lc_dump *dump, const lc_dump *other);

/* Whether both are the same numbers at the same address. Inputs such as tokens and pixels never
 * count, since both sides are rightly given the same ones. */
bool lc_are_one_output(const lc_tensor *tensor, const lc_tensor *other);

/* "file" or "array" where two split sides have their rows from the same one; else NULL. */
const char *lc_shared_origin(const lc_side *side, const lc_side *other);

/* `origin` is "file", "array", or NULL for no warning. */
void lc_warn_of_shared_origin(const char *origin, lc_messages *warnings);

/* Of `count` tensors for which lc_are_one_output() holds, and which may be 0. */
void lc_warn_of_shared_outputs(const char *first_name, size_t count, lc_messages *warnings);

/* The same for the activations of two sides, whatever they are called. */
void lc_warn_of_shared_activations(const lc_side *golden, const lc_side *port,
                                   lc_messages *warnings);

/* Of an inverted mask in any entry of the batch. */
void lc_warn_of_prompt(const lc_prompt *prompt, lc_messages *warnings);

/* Of an inverted mask and of transposed logits, on either side of a case. */
void lc_warn_of_layout(const lc_sequence *golden, const lc_sequence *port, lc_messages *warnings);

#endif
