/* Rows whose KL is known in closed form, for checking a backend on the user's own machine. */
#ifndef LC_HOST_KNOWN_ROW_H
#define LC_HOST_KNOWN_ROW_H

#include "core/backend.h"

#define LC_MAX_COLUMN_RUNS 4

/* Equal columns in a row. A few of them make a KL that is a sum of a few terms. */
typedef struct lc_column_run {
    int count;
    float golden, port;
} lc_column_run;

typedef struct lc_known_row {
    const char *name;
    bool is_ordinary; /* the backend must serve it without help from the pass in double */
    lc_column_run runs[LC_MAX_COLUMN_RUNS];
} lc_known_row;

extern const lc_known_row lc_ordinary_row;

typedef struct lc_measured_kl {
    double kl;
    bool redone; /* by the pass in double */
} lc_measured_kl;

/* Measures a job of one pair. */
typedef lc_status (*lc_kl_fn)(lc_backend *backend, const lc_row_job *job, lc_measured_kl *result,
                              lc_error *error);

/* Measures the row, stored in the given types, and fails when it is off the contract. */
lc_status lc_check_known_row(lc_backend *backend, lc_kl_fn measure, const lc_known_row *row,
                             lc_dtype golden_dtype, lc_dtype port_dtype, lc_error *error);

/* The quick check that a device passes before its first use. */
lc_status lc_check_known_answer(lc_backend *backend, lc_error *error);

#endif
