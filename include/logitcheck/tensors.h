/* Compares checkpoints and kernel outputs, tensor by tensor. */
#ifndef LOGITCHECK_TENSORS_H
#define LOGITCHECK_TENSORS_H

#include "arrays.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One side: a file, a folder, or arrays on the host or a GPU. */
typedef struct lc_tensor_set {
    size_t size;
    const char *path; /* PATH or PATH:NAME. When set, the arrays are not used. */
    const lc_array *arrays;
    size_t array_count;
    /* Keys and values in turn, until NULL, as lc_save() takes them; may be NULL. With them the
     * arrays mean to lc_compare() and lc_diagnose_sets() what they would in a file. */
    const char *const *metadata;
} lc_tensor_set;

static inline lc_tensor_set lc_file_tensors(const char *path) {
    lc_tensor_set set = {sizeof(lc_tensor_set), path, NULL, 0, NULL};
    return set;
}

static inline lc_tensor_set lc_array_tensors(const lc_array *arrays, size_t count) {
    lc_tensor_set set = {sizeof(lc_tensor_set), NULL, arrays, count, NULL};
    return set;
}

/* Numbers are LC_UNSET unless given. They outrank the rules' default, but no pattern's rule. */
typedef struct lc_tensors_options {
    size_t size;
    double atol, rtol;      /* |port - reference| <= atol + rtol * |reference|; default by dtype */
    double max_error_ratio; /* the share of elements that may miss that; default 0 */
    int64_t max_ulp;        /* elements this many steps apart pass too */
    const char *rules;      /* a YAML file */
    bool strict_dtype;      /* differing dtypes fail, and are not only reported */
    void *stream;           /* the cudaStream_t on which device arrays become ready */
} lc_tensors_options;

static inline lc_tensors_options lc_default_tensors_options(void) {
    lc_tensors_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.atol = options.rtol = options.max_error_ratio = LC_UNSET;
    options.max_ulp = LC_UNSET;
    return options;
}

typedef struct lc_tensor_comparison lc_tensor_comparison;

/* On LC_OK the caller owns *result; otherwise it is NULL. `options` may be NULL. */
LC_API lc_status lc_compare_tensors(lc_context *context, const lc_tensor_set *reference,
                                    const lc_tensor_set *port, const lc_tensors_options *options,
                                    lc_tensor_comparison **result, lc_error *error);

/* Reads a checkpoint or a GGUF into memory as `original` names its tensors, with quantised weights
 * as float32. Those that `original` does not have are left out. The metadata "k_quants" lists
 * those in llama.cpp's K types, with commas between. Free *result with lc_arrays_free(). */
LC_API lc_status lc_load_weights(lc_context *context, const char *path, const char *original,
                                 lc_arrays **result, lc_error *error);

/* Frees the result and nulls the pointer. */
LC_API void lc_tensor_comparison_free(lc_tensor_comparison **result);

/* False for NULL. */
LC_API bool lc_tensor_comparison_passed(const lc_tensor_comparison *result);

/* Adds a copy of `text` to the warnings of later reports. The verdict stays. */
LC_API lc_status lc_tensor_comparison_add_warning(lc_tensor_comparison *result, const char *text,
                                                  lc_error *error);

/* What --strict does: LC_ERROR_INCOMPARABLE for a pass that carries a warning, else LC_OK. */
LC_API lc_status lc_tensor_comparison_check_strict(const lc_tensor_comparison *result,
                                                   lc_error *error);

/* The report that the command prints; its JSON has every figure. Release *text with lc_free(). */
LC_API lc_status lc_tensor_comparison_report(const lc_tensor_comparison *result,
                                             lc_report_format format, char **text, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
