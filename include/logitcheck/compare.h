/* Compares a port's logits with the golden ones, token by token. */
#ifndef LOGITCHECK_COMPARE_H
#define LOGITCHECK_COMPARE_H

#include "tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One side of a comparison: a file, or an array of [batch, rows, vocab] logits. */
typedef struct lc_logits {
    size_t size;
    const char *path; /* FILE or FILE:NAME. When set, the fields below are not used. */

    const void *data; /* aligned to its element size */
    lc_dtype dtype;   /* F32, BF16, F16 or F64 */
    lc_memory memory;
    int64_t batch; /* each entry is a case of its own */
    int64_t rows;
    int64_t vocab;
    int64_t row_stride;   /* in elements; 0 means vocab */
    int64_t batch_stride; /* in elements; 0 means rows * row_stride */

    /* Both are optional, in host memory, and hold batch * rows entries. */
    const int64_t *tokens;
    const int64_t *attention_mask; /* 0 marks padding */

    /* A dump in memory, or NULL. It gives the tokens, the mask and the metadata, and the logits too
     * unless `data` is set. */
    const lc_tensor_set *dump;
} lc_logits;

static inline lc_logits lc_array_logits(const void *data, lc_dtype dtype, int64_t rows,
                                        int64_t vocab) {
    lc_logits logits = {sizeof(lc_logits),
                        NULL,
                        data,
                        dtype,
                        LC_MEMORY_HOST,
                        1,
                        rows,
                        vocab,
                        0,
                        0,
                        NULL,
                        NULL,
                        NULL};
    return logits;
}

static inline lc_logits lc_file_logits(const char *path) {
    lc_logits logits = lc_array_logits(NULL, LC_DTYPE_F32, 0, 0);
    logits.path = path;
    return logits;
}

typedef struct lc_compare_options {
    size_t size;

    /* Gates. When none of the first three is set, max_kl_div is 0.1. */
    double max_kl_div;  /* every unmasked row's KL must be below it */
    double max_mean_kl; /* the mean over unmasked rows must be below it */
    double atol;        /* |port - golden| <= atol + rtol * |golden|, masked rows included */
    double rtol;        /* needs atol; 1e-5 when unset */

    /* Which tokens are masked: the first of mask_ids, model, the golden file's metadata and
     * Qwen vision ids recognised in the tokens. */
    const char *model; /* a preset's name or a model folder */
    const int64_t *mask_ids;
    size_t mask_id_count;
    bool no_mask;
    bool skip_masked; /* never read masked rows; refused together with atol */

    /* The input tokens of all cases, one after another, where the inputs hold none. */
    const int64_t *tokens;
    size_t token_count;

    bool skip_first_token;
    int64_t token_size;         /* compare only rows below this one */
    double clip_logits_epsilon; /* raise probabilities to this floor and renormalise */
    int top_k;                  /* size of the last row's tables; default 10, 0 for none */
    const char *tokenizer;      /* a tokenizer.json, to show tokens as text */

    /* The cudaStream_t on which device arrays become ready; NULL is the default stream.
     * The work is queued behind it, and the call returns when that work is done. */
    void *stream;

    /* Projects a side that holds hidden states: `hidden_states` in a file, or an array as wide as
     * the head. A head is a model folder, a file, or arrays: one, or "weight" and "bias". */
    const lc_tensor_set *lm_head;
    const lc_tensor_set *port_lm_head; /* where the port has its own */
    double logit_scale, soft_cap;      /* they outrank the head's config.json; a cap of 0 is none */

    /* A port that lists only its top log-probabilities may pass by its lower bound on the KL. */
    bool accept_lower_bound;

    /* A dump of the reference's own run at the port's dtype. Its KL sets or tightens the gates. */
    const char *noise_floor;
    const lc_tensor_set *noise_floor_set; /* the same in memory, in its place */

    /* "float32", "bfloat16" or "float16": the coarsest type that the port computes in, whatever it
     * saves. It sets the floors of a diagnosis, and loosens no KL gate. May be NULL. */
    const char *precision;
} lc_compare_options;

static inline lc_compare_options lc_default_compare_options(void) {
    lc_compare_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.max_kl_div = options.max_mean_kl = options.atol = options.rtol = LC_UNSET;
    options.clip_logits_epsilon = options.logit_scale = options.soft_cap = LC_UNSET;
    options.token_size = LC_UNSET;
    options.top_k = 10;
    return options;
}

typedef struct lc_comparison lc_comparison;

/* On LC_OK the caller owns *result and asks it for the verdict; otherwise *result is NULL.
 * `options` may be NULL for the defaults. */
LC_API lc_status lc_compare(lc_context *context, const lc_logits *golden, const lc_logits *port,
                            const lc_compare_options *options, lc_comparison **result,
                            lc_error *error);

/* Frees the result and nulls the pointer. */
LC_API void lc_comparison_free(lc_comparison **result);

/* False for NULL, so an unchecked error cannot read as a pass. */
LC_API bool lc_comparison_passed(const lc_comparison *result);

/* Whether it did not pass only because a lower bound under the gate proves nothing. */
LC_API bool lc_comparison_is_inconclusive(const lc_comparison *result);

LC_API size_t lc_comparison_case_count(const lc_comparison *result);

typedef struct lc_case_summary {
    size_t size; /* set it before the call */
    bool passed;
    int64_t rows;          /* of the golden */
    int64_t vocab;         /* columns compared */
    int64_t compared_rows; /* rows whose KL is gated */
    double max_kl;
    int64_t max_kl_row;
    double mean_kl;
    double max_abs_diff;
} lc_case_summary;

LC_API lc_status lc_comparison_summary(const lc_comparison *result, size_t case_index,
                                       lc_case_summary *summary, lc_error *error);

/* The names of the per-token arrays, from index 0 until NULL: "kl", "kl_raw", "masked", ... */
LC_API const char *lc_per_token_name(size_t index);

/* Writes one value for each golden row; `capacity` must be at least the summary's rows. */
LC_API lc_status lc_comparison_per_token(const lc_comparison *result, size_t case_index,
                                         const char *name, double *values, size_t capacity,
                                         lc_error *error);

/* Adds a copy of `text` to the warnings of later reports. The verdict stays. */
LC_API lc_status lc_comparison_add_warning(lc_comparison *result, const char *text,
                                           lc_error *error);

/* What --strict does: LC_ERROR_INCOMPARABLE for a pass that carries a warning, else LC_OK. */
LC_API lc_status lc_comparison_check_strict(const lc_comparison *result, lc_error *error);

/* The report that the command prints. Release *text with lc_free(). */
LC_API lc_status lc_comparison_report(const lc_comparison *result, lc_report_format format,
                                      char **text, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
