/* Reads the keys of one case. Mistakes stick in the YAML document. */
#ifndef LC_SUITE_CASE_READER_H
#define LC_SUITE_CASE_READER_H

#include "golden/yaml/yaml_document.h"
#include "suite/suite.h"

#define LC_MAX_MATRIX_AXES 8

typedef struct lc_case_source {
    lc_yaml *yaml;
    lc_flag_probe probe;
    /* Mappings, each outranking those before it: the defaults, the case, its variants. */
    lc_yaml_entry layers[2 + LC_MAX_MATRIX_AXES];
    size_t layer_count;
    const char *axes[LC_MAX_MATRIX_AXES], *values[LC_MAX_MATRIX_AXES];
    size_t axis_count;
    bool *used_defaults; /* one for each key of the first layer */
} lc_case_source;

/* `read` starts zeroed. Free it whatever happens. */
void lc_read_case(const lc_case_source *source, lc_suite_case *read);
void lc_free_case(lc_suite_case *read);

/* Whether `text` has the placeholder {AXIS}. */
bool lc_names_axis(const char *text, const char *axis);

/* Fills in {name} and {AXIS}. {{word}} gives {word}. Any other {word} is refused at `node`, since a
 * mistyped axis would make its variants all alike; after a $ it is left to the shell. `name` is
 * NULL while the name itself is made. The result is for free(), and NULL only when out of memory.
 */
char *lc_expand_case_text(const lc_case_source *source, const char *name, const char *text,
                          const yaml_node_t *node);

#endif
