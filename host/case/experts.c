#include "host/case/experts.h"

#include <stdlib.h>
#include <string.h>

bool lc_has_experts(const lc_record *record) {
    const char *count = lc_record_metadata(record, "experts");
    if (count)
        return strtol(count, NULL, 10) > 1;
    for (size_t i = 0; i < record->tensor_count; i++) {
        const char *name = record->tensors[i].name;
        /* "gate" would not do: dense models have a gate_proj. */
        if (name &&
            (strcasestr(name, "expert") || strcasestr(name, "router") || strcasestr(name, "moe")))
            return true;
    }
    return false;
}
