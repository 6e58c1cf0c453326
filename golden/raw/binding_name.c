#include "golden/raw/binding_name.h"

#include "core/decimal.h"
#include "golden/reader.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *ending;
    lc_dtype dtype;
    const char *unsupported;
} types[] = {{".fp32.raw", LC_DTYPE_F32, NULL},  {".fp16.raw", LC_DTYPE_F16, NULL},
             {".bf16.raw", LC_DTYPE_BF16, NULL}, {".fp8.raw", LC_DTYPE_F8_E4M3, NULL},
             {".int8.raw", LC_DTYPE_I8, NULL},   {".uint8.raw", LC_DTYPE_U8, NULL},
             {".int32.raw", LC_DTYPE_I32, NULL}, {".int64.raw", LC_DTYPE_I64, NULL},
             {".bool.raw", LC_DTYPE_BOOL, NULL}, {".fp4.raw", LC_DTYPE_U8, "fp4"},
             {".int4.raw", LC_DTYPE_U8, "int4"}};

static bool parse_sizes(const char *at, const char *end, lc_shape *shape) {
    *shape = (lc_shape){0};
    for (int64_t size; at < end;)
        if (*at++ != '.' || !(at = lc_parse_integer(at, end, &size)) || size < 0 ||
            lc_add_axis(shape, size, NULL) != LC_OK)
            return false;
    return at == end;
}

bool lc_parse_binding_name(const char *path, lc_binding *binding) {
    static const char *const roles[] = {".output", ".input"};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t type = 0;
    while (type < LC_COUNT_OF(types) && !lc_has_suffix(name, types[type].ending))
        type++;
    if (type == LC_COUNT_OF(types))
        return false;
    binding->dtype = types[type].dtype;
    binding->unsupported_type = types[type].unsupported;
    const char *const end = name + strlen(name) - strlen(types[type].ending);
    for (const char *at = name + 1; at < end; at++) {
        for (size_t i = 0; i < LC_COUNT_OF(roles); i++) {
            if (strncmp(at, roles[i], strlen(roles[i])) == 0 &&
                parse_sizes(at + strlen(roles[i]), end, &binding->shape)) {
                snprintf(binding->name, sizeof binding->name, "%.*s", (int)(at - name), name);
                return true;
            }
        }
    }
    return false;
}
