/* What the CPU and the GPU both do: turn pairs of rows, or of elements, into states. */
#ifndef LC_CORE_BACKEND_H
#define LC_CORE_BACKEND_H

#include "core/diff_state.h"
#include "core/projector.h"
#include "core/row_state.h"
#include "core/source.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lc_row_pair {
    int64_t golden_row, port_row;
    int64_t next_token; /* the column whose logits the state keeps; -1 for none */
} lc_row_pair;

/* Asks for the largest logits of some pairs: of equal ones the lower column first, NaN last.
 * A GPU answers, since copying a row to the host outlasts its scan. The CPU leaves the tables. */
typedef struct lc_rank_request {
    const int64_t *pair_indices; /* ascending */
    int64_t count;
    int size;           /* from 1 to the rows' columns */
    lc_extreme *tables; /* [count][golden, port][size] */
} lc_rank_request;

typedef struct lc_row_job {
    /* F32, BF16 or F16, mixed freely, with equal `columns`, from 1 to LC_MAX_VOCAB. */
    lc_rows golden, port;
    /* Ascending on both sides. Rows that are not listed must not be read. */
    const lc_row_pair *pairs;
    int64_t pair_count;

    bool count_not_close;
    double atol, rtol;

    lc_rank_request ranks;

    void *stream;            /* the cudaStream_t behind which device sources are ready */
    lc_progress_fn progress; /* told the pairs done; may be NULL */
    void *progress_user;
} lc_row_job;

/* Rows that exist only one range of columns at a time, as the tiles of a product do. */
typedef struct lc_column_ranges {
    int64_t most_columns;
    /* Gives both sides in the GPU's memory, ready behind the job's stream. The next call may
     * overwrite them behind that stream. */
    lc_status (*show)(void *user, int64_t first_column, int64_t columns, lc_rows *golden,
                      lc_rows *port, lc_error *error);
    void *user;
} lc_column_ranges;

/* The elements of two sources of any types, at the same places. Element number n lies at
 * first + (n / run) * stride + n % run; states give these numbers, not the places. */
typedef struct lc_diff_job {
    const lc_source *reference; /* NULL stands for zeros */
    const lc_source *port;
    int64_t first, run, stride; /* run is at least 1 */
    int64_t begin, end;         /* the element numbers to compare */
    lc_element_rule rule;

    void *stream;            /* as in lc_row_job */
    lc_progress_fn progress; /* told the elements done; may be NULL */
    void *progress_user;
} lc_diff_job;

typedef struct lc_backend lc_backend;

struct lc_backend {
    char device[16];       /* as --device spells it: "cpu", "cuda:0" */
    char description[128]; /* the instruction set or the card's name */

    /* Fills one state for each pair, in host memory, with the same bits on every run. */
    lc_status (*scan_rows)(lc_backend *backend, const lc_row_job *job, lc_row_state *states,
                           lc_error *error);
    /* As scan_rows, but the job's two sides give only their types and columns, and it waits
     * only once. NULL on the CPU, which has nothing to wait for. */
    lc_status (*scan_ranges)(lc_backend *backend, const lc_row_job *job,
                             const lc_column_ranges *ranges, lc_row_state *states, lc_error *error);
    /* Gives what lc_add_element() does, but for the rounding of the four sums. */
    lc_status (*diff_elements)(lc_backend *backend, const lc_diff_job *job, lc_diff_state *state,
                               lc_error *error);
    /* Loads the matrix library on first use. `head` must outlive the projector, which is closed
     * before the backend. Device inputs are ready behind `stream`, and tiles will be. */
    lc_status (*open_projector)(lc_backend *backend, const lc_head *head, void *stream,
                                lc_projector **projector, lc_error *error);
    void (*close)(lc_backend *backend);
};

#ifdef __cplusplus
}
#endif
#endif
