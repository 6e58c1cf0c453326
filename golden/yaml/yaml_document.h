/* YAML files that people write, with errors that give the line. The first error sticks, so a run
 * of reads needs one check, when the document is closed. */
#ifndef LC_GOLDEN_YAML_YAML_DOCUMENT_H
#define LC_GOLDEN_YAML_YAML_DOCUMENT_H

#include "core/error.h"

#include <yaml.h>

typedef struct lc_yaml {
    const char *path;
    yaml_document_t document;
    lc_error refusal;
} lc_yaml;

/* After it succeeds, close the document. *root is a mapping. */
lc_status lc_yaml_open(const char *path, lc_yaml *yaml, const yaml_node_t **root, lc_error *error);
lc_status lc_yaml_close(lc_yaml *yaml, lc_error *error);

void lc_yaml_refuse(lc_yaml *yaml, const yaml_node_t *node, const char *format, ...) LC_PRINTF(3);

static inline size_t lc_yaml_line(const yaml_node_t *node) {
    return node->start_mark.line + 1;
}

typedef struct lc_yaml_entry {
    const char *key; /* in a list, the name that was given for it */
    const yaml_node_t *key_node, *value;
} lc_yaml_entry;

/* Both give the entry at `index`, or false after the last. Null counts as empty, and a scalar as a
 * list of one. Start at 0, which is when a key that occurs twice is refused and `<<` is merged. */
bool lc_yaml_pair(lc_yaml *yaml, const lc_yaml_entry *mapping, size_t index, lc_yaml_entry *entry);
bool lc_yaml_item(lc_yaml *yaml, const lc_yaml_entry *list, size_t index, lc_yaml_entry *entry);

/* These give "", 0 or false for a value that they refuse. Numbers are finite and not negative;
 * a fraction such as 1/128 is one too. */
const char *lc_yaml_text(lc_yaml *yaml, const lc_yaml_entry *entry);
double lc_yaml_number(lc_yaml *yaml, const lc_yaml_entry *entry);
int64_t lc_yaml_integer(lc_yaml *yaml, const lc_yaml_entry *entry, int64_t min);

/* A copy of `text`, for free(). A failure sticks like any other. */
char *lc_yaml_keep(lc_yaml *yaml, const char *text);
void lc_yaml_out_of_memory(lc_yaml *yaml);

/* Whether the key is `name`, with '-' for any '_'. */
bool lc_yaml_key_is(const lc_yaml_entry *entry, const char *name);

#endif
