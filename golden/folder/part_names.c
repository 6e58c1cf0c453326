#include "golden/folder/part_names.h"

#include "core/tensor.h"
#include "golden/formats.h"
#include "golden/raw/binding_name.h"

#include <string.h>

#define SEPARATOR "___"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool lc_is_dumper_part(const char *file) {
    return lc_has_suffix(file, ".pt") && strstr(file, SEPARATOR "name=") &&
           strstr(file, SEPARATOR "dump_index=");
}

bool lc_is_engine_part(const char *file) {
    lc_binding binding;
    return lc_has_format_suffix(file, LC_FORMAT_ONNX) || lc_parse_binding_name(file, &binding) ||
           lc_is_dumper_part(file);
}

/* "step=1___rank=0___dump_index=7___name=mlp___layer_id=3.pt" holds "step=1/mlp.layer_id=3". The
 * first step and rank go without a prefix, so that a lone forward pass has plain names. */
static void name_dumped(const char *file, lc_text *name) {
    const char *const end = file + strlen(file) - strlen(".pt");
    bool is_past_name = false;
    for (const char *at = file; at < end;) {
        const char *next = strstr(at, SEPARATOR);
        const int length = (int)((next ? next : end) - at);
        if (is_past_name) {
            lc_text_printf(name, ".%.*s", length, at);
        } else if (starts_with(at, "name=")) {
            lc_text_append(name, at + strlen("name="), (size_t)length - strlen("name="));
            is_past_name = true;
        } else if (!starts_with(at, "dump_index=") &&
                   (length < 2 || !starts_with(at + length - 2, "=0"))) {
            lc_text_printf(name, "%.*s/", length, at);
        }
        at += length + (next ? (int)strlen(SEPARATOR) : 0);
    }
}

void lc_name_part(const char *file, const char *tensor, lc_text *name) {
    const char *dot = strrchr(file, '.');
    if (lc_is_dumper_part(file)) {
        if (!starts_with(tensor, "value"))
            return;
        name_dumped(file, name);
        lc_text_add(name, tensor + strlen("value"));
    } else if (dot && strcmp(tensor, LC_UNNAMED) == 0 &&
               !lc_has_format_suffix(file, LC_FORMAT_SAFETENSORS)) {
        lc_text_append(name, file, (size_t)(dot - file));
    } else {
        lc_text_add(name, tensor);
    }
}
