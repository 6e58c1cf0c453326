/* Lists of ids, as options and metadata give them. Results are for free(). */
#ifndef LC_GOLDEN_INTEGER_LIST_H
#define LC_GOLDEN_INTEGER_LIST_H

#include <logitcheck/base.h>

/* Parses "1,2,3", or one list as Python, NumPy or PyTorch prints or saves it. Commas, semicolons or
 * white space separate. An empty list is an error. */
lc_status lc_parse_integer_list(const char *text, int64_t **values, size_t *count, lc_error *error);

/* Reads --tokens FILE|1,2,3. The file is a text list as above, or a dump whose `tokens` or
 * `input_ids` (or FILE:NAME, or only tensor) of all records are joined in order. */
lc_status lc_read_token_list(const char *argument, int64_t **tokens, size_t *count,
                             lc_error *error);

/* Whether that argument names a dump, which may hold more than the tokens. */
bool lc_names_dump(const char *argument);

#endif
