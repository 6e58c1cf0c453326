/* The registry of file formats. Every list of their names or suffixes derives from it. */
#ifndef LC_GOLDEN_FORMATS_H
#define LC_GOLDEN_FORMATS_H

#include <logitcheck/base.h>

/* In the order in which they are tried: the first that recognises a file reads it. Later rows
 * of the table need no name here. */
typedef enum lc_format {
    LC_FORMAT_NPY,
    LC_FORMAT_LLAMA_BASE,
    LC_FORMAT_NPZ,
    LC_FORMAT_PICKLE,
    LC_FORMAT_TORCH,
    LC_FORMAT_GGUF,
    LC_FORMAT_JSON,
    LC_FORMAT_SAFETENSORS,
    LC_FORMAT_ONNX,
    LC_FORMAT_POLYGRAPHY,
    LC_FORMAT_LLAMA_LOGITS,
    LC_FORMAT_RAW
} lc_format;

/* As reports spell it, and as lc_dump.format holds it. */
const char *lc_format_name(lc_format format);

/* From format 0 until NULL. */
const char *lc_format_title(lc_format format);

bool lc_is_format(const char *name, lc_format format);

/* A suffix chooses a folder's files and the format of an output. What is read is always
 * recognised by its content. */
bool lc_has_format_suffix(const char *path, lc_format format);

/* The suffixes that show a file to hold tensors, from index 0 until NULL. JSON's are not among
 * them, since a folder's JSON files are mostly configs and reports. */
const char *lc_tensor_suffix(size_t index);

#endif
