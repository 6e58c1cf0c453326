/* What llama.cpp's converter calls the weights of a Hugging Face checkpoint. */
#ifndef LC_GOLDEN_LLAMA_GGUF_NAMES_H
#define LC_GOLDEN_LLAMA_GGUF_NAMES_H

#include <logitcheck/base.h>

#define LC_MAX_GGUF_NAMES 3

typedef struct lc_gguf_names {
    int count; /* 0 for a name that is not known */
    /* It depends on the model which one is used, so the first that a file has is meant. */
    struct {
        const char *before, *after; /* the layer's number stands between, if `after` is not NULL */
    } names[LC_MAX_GGUF_NAMES];
    int layer, expert;  /* -1 where the name has none */
    const char *ending; /* ".weight" or ".bias" */
} lc_gguf_names;

/* Such weights go into a file of their own, the mmproj. */
bool lc_is_projector_weight(const char *name);

lc_gguf_names lc_find_gguf_names(const char *name);

#endif
