/* Runs a backend on rows of floats and checks every field of the states against a plain loop. */
#ifndef LC_TESTS_CORE_BACKEND_HARNESS_H
#define LC_TESTS_CORE_BACKEND_HARNESS_H

#include "core/backend.h"

/* Row pairs as floats, and the job that a backend is given for them. */
typedef struct test_rows {
    int64_t count, columns;
    float *golden, *port; /* count * columns each */

    lc_dtype golden_dtype, port_dtype;
    int64_t golden_padding, port_padding; /* NaN elements before each row */
    lc_row_pair *pairs;                   /* at first, all rows */

    /* Set by store_rows(). */
    void *golden_stored, *port_stored;
    lc_source golden_source, port_source;
    lc_row_job job;
    lc_row_state *states;
} test_rows;

/* Golden logits are normal with deviation `spread`; the port adds `shift` and normal `noise`. */
test_rows random_rows(int64_t count, int64_t columns, double spread, double noise, double shift);
void free_rows(test_rows *rows);

/* Rounds the floats to their dtypes, copies them into exactly sized buffers and fills the job. */
void store_rows(test_rows *rows);

typedef enum expectation {
    EXPECT_EASY,   /* every field is right and the KL meets the contract */
    EXPECT_EITHER, /* that, or the row is flagged as hard */
    EXPECT_HARD
} expectation;

/* Runs the stored job and checks its states. */
void check_job(lc_backend *backend, test_rows *rows, expectation expected);

/* Stores, checks and frees. */
void check_rows(lc_backend *backend, test_rows *rows, expectation expected);

void assert_same_states(const lc_row_state *got, const lc_row_state *want, int64_t count);

#endif
