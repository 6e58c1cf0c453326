/* The outcome of a tensor comparison, as data. Renderers read it and decide nothing. */
#ifndef LC_HOST_TENSORS_RESULT_H
#define LC_HOST_TENSORS_RESULT_H

#include "core/diff_state.h"
#include "core/tensor.h"
#include "golden/quant/encoding.h"
#include "host/tensors/rules.h"

#include <logitcheck/tensors.h>

#define LC_SHOWN_MISMATCHES 5

/* In the warning about the tensors that one GGUF cannot have. */
#define LC_TWO_FILES "llama.cpp keeps the language model and the projector in two files"

/* Indices are row-major places in the whole tensor. */
typedef struct lc_mismatch {
    int64_t index;
    lc_element reference, port;
} lc_mismatch;

/* A conversion mistake that explains a failing tensor. */
typedef struct lc_mistake {
    const char *id; /* NULL when none fits */
    char text[200];
    double value;    /* the fitted one, or NaN */
    char *other_key; /* may be NULL */
} lc_mistake;

typedef struct lc_tensor_result {
    char *name;
    bool passed;
    char reason[160]; /* why it fails */
    lc_shape shape, port_shape;
    lc_dtype dtype, port_dtype;
    const char *encoding, *port_encoding; /* NULL for a side that is not quantised */
    bool is_by_format;                    /* the port's encoding stands in for the rule */
    lc_method method;                     /* that it took to let it pass */
    double explained_l2;                  /* the relative error that the encoding should have */
    bool is_in_subtree;

    lc_tensor_rule rule; /* with every default filled in; `scores` is not kept */
    bool was_compared;   /* false when the shapes differ */
    int64_t count, allowed_bad, tail_bad;
    lc_diff_state state;
    double relative_l2, cosine;
    double passing_atol; /* infinite when none would pass */
    lc_mismatch mismatches[LC_SHOWN_MISMATCHES];
    int mismatch_count;
    lc_mistake mistake;
} lc_tensor_result;

/* A key that only the port has, with the values of one of the reference's. */
typedef struct lc_moved_key {
    const char *port; /* one of `extra` */
    char *reference;
} lc_moved_key;

/* All compared tensors whose names start with `prefix` fail for one mistake. */
typedef struct lc_subtree {
    char *prefix;
    const char *mistake;
    size_t count;
} lc_subtree;

struct lc_tensor_comparison {
    bool passed;
    char *reference_label, *port_label;
    char device[16];
    lc_messages missing, extra, unreadable; /* keys */
    lc_messages warnings;
    lc_subtree *subtrees;
    size_t subtree_count;
    lc_moved_key *moved;
    size_t moved_count, ignored_count, failed_count;
    lc_tensor_result *tensors; /* worst first */
    size_t tensor_count;
};

#endif
