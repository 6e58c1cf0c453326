/* What the tensor in one file of a folder is called. */
#ifndef LC_GOLDEN_FOLDER_PART_NAMES_H
#define LC_GOLDEN_FOLDER_PART_NAMES_H

#include "core/text.h"

/* Whether an engine writes such a file for each tensor: ONNX's .pb, trtexec's .raw, and the .pt
 * of SGLang's dumper. */
bool lc_is_engine_part(const char *file);

/* SGLang's dumper saves {"value": tensor, "meta": {...}}, with the name in the file's. */
bool lc_is_dumper_part(const char *file);

/* Adds nothing to `name` for a tensor that is no part of the dump. */
void lc_name_part(const char *file, const char *tensor, lc_text *name);

#endif
