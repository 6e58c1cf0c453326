/* trtexec --dumpRawBindingsToFile writes NAME.output.1.8.400.fp32.raw, or NAME.input... */
#ifndef LC_GOLDEN_RAW_BINDING_NAME_H
#define LC_GOLDEN_RAW_BINDING_NAME_H

#include "core/tensor.h"

#include <limits.h>

typedef struct lc_binding {
    char name[NAME_MAX + 1];
    lc_shape shape;
    lc_dtype dtype;
    const char *unsupported_type; /* or NULL */
} lc_binding;

/* False unless the path ends in such a name. */
bool lc_parse_binding_name(const char *path, lc_binding *binding);

#endif
