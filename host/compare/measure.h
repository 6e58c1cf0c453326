/* Everything that is known about a pair of rows, whichever pass found it. */
#ifndef LC_HOST_COMPARE_MEASURE_H
#define LC_HOST_COMPARE_MEASURE_H

#include "core/backend.h"
#include "core/dtype.h"
#include "core/statistics.h"
#include "host/case/role.h"

/* Why a row is no distribution. */
typedef enum lc_row_fault {
    LC_FAULT_NONE,
    LC_FAULT_NAN,
    LC_FAULT_PLUS_INF,
    LC_FAULT_ALL_SUPPRESSED
} lc_row_fault;

typedef struct lc_side_measure {
    double log_sum;      /* log of the sum of exp(logit) over the compared columns */
    double next_logprob; /* NaN when the next token is unknown */
    double cut_mass;     /* probability in the columns that the other side lacks */
    double top_logit;
    int32_t top; /* the first column with the largest logit */
    int32_t non_finite;
    uint32_t bits; /* as in lc_row_state */
    lc_row_fault fault : 3;
    int32_t fault_column : 29;
} lc_side_measure;

/* Packed, since each of millions of rows has two. */
typedef struct __attribute__((packed, aligned(4))) lc_difference {
    double value;
    int32_t column;
} lc_difference;

static inline void lc_keep_larger(lc_difference *largest, double value, int64_t column) {
    if (lc_is_worse(value, largest->value))
        *largest = (lc_difference){value, (int32_t)column};
}

/* Of the golden's distribution over some columns of a row; see flatness.h. */
typedef struct lc_flatness {
    double allowed; /* how many are not suppressed; 0 where nobody looked */
    double log_sum, entropy;
} lc_flatness;

typedef struct lc_row_measure {
    double kl; /* NaN when a side has a fault */
    lc_difference abs_diff, rel_diff;
    lc_side_measure sides[LC_ROLE_COUNT];
    int32_t not_close;
    int32_t lost_column; /* the first -inf in the port that the golden does not suppress, or -1 */
    union {
        double covered_mass;  /* for a lower bound: the golden's mass on the listed tokens */
        lc_flatness flatness; /* otherwise; only shards give it, for some rows */
    };
    bool is_lower_bound;
    bool redone; /* measured in double */
} lc_row_measure;

typedef struct lc_measurer lc_measurer;

typedef struct lc_measure_job {
    lc_row_job rows;                       /* of any float type */
    double clip_epsilon;                   /* 0 for none */
    int64_t logprob_ranges[LC_ROLE_COUNT]; /* see floored.h */
    int threads;
    bool is_part;                /* of longer rows, so a side may suppress all of its columns */
    const lc_measurer *measurer; /* NULL to scan the sources */
} lc_measure_job;

/* Stands in for the scan, where the logits do not exist as such. */
struct lc_measurer {
    lc_status (*measure)(const lc_measurer *self, lc_backend *backend, const lc_measure_job *job,
                         lc_row_measure *measures, lc_error *error);
};

/* Whether the backend's float32 pass has no part in the job. */
static inline bool lc_needs_double(const lc_measure_job *job) {
    return job->clip_epsilon > 0 || !lc_is_kernel_dtype(job->rows.golden.source->dtype) ||
           !lc_is_kernel_dtype(job->rows.port.source->dtype);
}

/* Extends both sides of the job, if the given rows are later ones of the same two matrices, as the
 * entries of a batch are. `first_rows` then holds the numbers that they start at. */
bool lc_extend_job(lc_row_job *job, const lc_rows *golden, const lc_rows *port,
                   int64_t first_rows[LC_ROLE_COUNT]);

/* Of a hard row it sets only `redone`. */
lc_row_measure lc_measure_from_state(const lc_row_state *state, bool has_next_token);

/* Fills one measure for each pair, within the accuracy contract. */
lc_status lc_measure_rows(lc_backend *backend, const lc_measure_job *job, lc_row_measure *measures,
                          lc_error *error);

#endif
