/* {name} and {AXIS} in the values of a case. */
#ifndef LC_SUITE_PLACEHOLDERS_H
#define LC_SUITE_PLACEHOLDERS_H

#include "suite/case_reader.h"

bool lc_names_axis(const char *text, const char *axis);

/* {{word}} gives {word}. Any other {word} is refused at `node`, since a mistyped axis would make
 * its variants all alike; after a $ it is left to the shell. `name` is NULL while the name itself
 * is made. The result is for free(), and NULL only when out of memory. */
char *lc_expand_case_text(const lc_case_source *source, const char *name, const char *text,
                          const yaml_node_t *node);

#endif
