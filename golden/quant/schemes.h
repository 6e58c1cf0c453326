/* The ways in which checkpoints spread a quantised weight over tensors. A scheme is known by the
 * names, types and shapes of those, so a lone file needs no config. */
#ifndef LC_GOLDEN_QUANT_SCHEMES_H
#define LC_GOLDEN_QUANT_SCHEMES_H

#include "golden/name_index.h"
#include "golden/quant/packed.h"

#define LC_MAX_PARTS 8

/* What only a checkpoint's config tells. */
typedef struct lc_quantiser {
    char name[64]; /* its quant_method; empty without one */
    lc_method method;
    bool has_plain_zeros; /* GPTQ's first format stores each zero point less 1 */
} lc_quantiser;

typedef struct lc_quantised_weight {
    int stem_length;    /* its name is so much of its codes' name, */
    const char *ending; /* and then this */
    lc_packed packed;
    lc_tensor *parts[LC_MAX_PARTS]; /* the codes come first */
    int part_count;
} lc_quantised_weight;

/* Leaves part_count at 0 unless `codes` are those of a weight. Tensors that are named like a
 * quantised weight but fit no scheme are an error. */
lc_status lc_find_scheme(const lc_name_index *index, const lc_quantiser *quantiser,
                         lc_tensor *codes, lc_quantised_weight *weight, lc_error *error);

#endif
