/* The outcome of a comparison, as data. Renderers read it and decide nothing. */
#ifndef LC_HOST_COMPARE_RESULT_H
#define LC_HOST_COMPARE_RESULT_H

#include "core/text.h"
#include "golden/json/tokenizer.h"
#include "host/case/align.h"
#include "host/compare/measure.h"

#include <logitcheck/compare.h>

#define LC_DEFAULT_MAX_KL 0.1
/* On SmolVLM a healthy bfloat16 port reaches 0.23 at a marker. */
#define LC_DEFAULT_MAX_MARKER_KL 0.5
#define LC_DEFAULT_RTOL 1e-5
#define LC_MAX_TOP_K 1000

/* The probability that may lie in the columns that the other side lacks. Healthy padding with
 * zeros holds some of the port's; beyond half, the port mostly samples ids that do not exist. */
#define LC_MAX_CUT_MASS 1e-4
#define LC_MAX_PADDING_MASS 0.5

/* LC_UNSET where a gate does not apply. */
typedef struct lc_gates {
    double max_kl, max_mean_kl, atol, rtol;
    bool is_default, follow_noise_floor;
    double max_masked_mean_kl; /* only with a noise floor */
    /* These are 0 where they do not apply. */
    double max_marker_kl, max_tie_kl; /* for rows that are noisier than others */
    double given_mean_kl; /* the user's, which also covers the rows with a gate of their own */
} lc_gates;

static inline bool lc_is_set(double option) {
    return option != LC_UNSET;
}

typedef enum lc_segment {
    LC_TEXT_BEFORE,
    LC_IMAGE,
    LC_TEXT_AFTER, /* all text that follows the first vision token */
    LC_SEGMENT_COUNT
} lc_segment;

/* One row of the golden. There may be millions, so it is kept small. */
typedef struct lc_row {
    int64_t token;                 /* -1 when unknown */
    int64_t port_row;              /* -1 for padding, skipped rows and rows that the port lacks */
    const lc_row_measure *measure; /* NULL when the row was not read */
    int32_t next_token;            /* -1 when unknown */
    float own_gate; /* where a right port may be far noisier than in other rows; else 0 */
    float step;     /* by which the error grows at an onset; 0 where that was not measured */
    lc_segment segment : 8;
    lc_onset onset : 8;
    bool masked;
    bool is_marker; /* of an image, yet not masked */
} lc_row;

/* Whether the KL gates apply to the row. */
static inline bool lc_row_is_compared(const lc_row *row) {
    return row->measure && !row->masked;
}

static inline bool lc_row_is_over_gate(const lc_gates *gates, const lc_row *row) {
    return lc_row_is_compared(row) && lc_is_set(gates->max_kl) &&
           !(row->measure->kl < fmax(gates->max_kl, row->own_gate));
}

typedef struct lc_ranked_token {
    int64_t id;
    double logit, probability;
} lc_ranked_token;

typedef struct lc_top_k {
    int64_t row; /* the last compared one */
    int count;   /* 0 when there are no tables */
    lc_ranked_token *tables[LC_ROLE_COUNT];
    int overlap;
    double jaccard, rank_agreement;
} lc_top_k;

/* The largest value of something and where it is; `row` is -1 when there was none. */
typedef struct lc_peak {
    double value;
    int64_t row, column;
} lc_peak;

typedef struct lc_case {
    lc_messages failures; /* why the case fails */
    lc_messages warnings; /* until the comparison takes them over */
    bool passed;
    bool is_empty;        /* nothing failed, but a gate had nothing to judge */
    bool is_misaligned;   /* its tokens differ, or it lacks rows */
    bool is_lower_bound;  /* the port lists only its top tokens */
    bool is_inconclusive; /* and that bound is under the gates */
    char *prompt;         /* may be NULL */
    int64_t row_count, vocab;
    lc_row *rows;
    lc_row_measure *measures; /* of its whole batch, in the first case of that; else NULL */
    int64_t first_rows_in_batch[LC_ROLE_COUNT];
    struct {
        lc_dtype dtype;
        int64_t vocab;
        lc_peak cut_mass; /* over gated rows */
        int64_t non_finite;
    } sides[LC_ROLE_COUNT];
    lc_vision_ids vision;
    lc_gates gates; /* with a noise floor, each case has its own */

    int64_t compared_rows, masked_rows, unread_rows, padding_rows, redone_rows;
    int64_t marker_rows; /* among the compared ones */
    int64_t tied_rows;   /* that met their gate only as a router's ties */
    int64_t onset_row;   /* where the error steps up; 0 for none */
    lc_peak max_kl, max_abs_diff, max_rel_diff;
    double mean_kl, masked_mean_kl;             /* NaN without such rows */
    double min_covered_mass, mean_covered_mass; /* of a lower bound */
    int64_t not_close;
    int64_t top_1_matches;
    double perplexity_ratio; /* port over golden; NaN when no next token is known */
    double lost_logprob;     /* its logarithm's sum, over so many rows: */
    int64_t predicted_rows;
    lc_top_k top_k;
} lc_case;

/* Over the compared rows of all cases. What those do not give is NaN. */
typedef struct lc_overall {
    int64_t prompts, rows;
    double mean_kl, mean_low, mean_high; /* with its 95% interval */
    double p50, p90, p99, p999, max;
    double top_1_agreement, perplexity_ratio;
    const lc_case **worst_first; /* all cases: the failed ones, and then by their mean KL */
} lc_overall;

/* What a warning about one case starts with: "case 2: ", or nothing if it is the only one. */
typedef struct lc_case_prefix_text {
    char text[32];
} lc_case_prefix_text;
lc_case_prefix_text lc_case_prefix(size_t index, size_t count);

struct lc_comparison {
    bool passed, is_inconclusive, is_lower_bound;
    char *labels[LC_ROLE_COUNT];
    char
        *tensors[LC_ROLE_COUNT]; /* that gave the first case its rows; "logits" if it has no name */
    char *heads[LC_ROLE_COUNT];  /* describes a projected side's LM head, or NULL */
    char device[16], device_description[128];
    lc_gates gates;
    lc_case *cases;
    size_t case_count;
    lc_overall overall;
    const char *advice; /* static, or NULL */
    lc_messages warnings;
    lc_tokenizer *tokenizer; /* may be NULL */
};

#endif
