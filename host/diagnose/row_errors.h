/* The relative error of each row of a tensor. */
#ifndef LC_HOST_DIAGNOSE_ROW_ERRORS_H
#define LC_HOST_DIAGNOSE_ROW_ERRORS_H

#include "host/case/activations.h"
#include "host/diagnose/walk.h"

/* What the long sums of a float32 model lose, as a relative error. */
#define LC_FLOAT32_NOISE 5e-6

typedef struct lc_row_error {
    /* Over the columns that are finite on both sides; for logits, about their means. */
    double golden_squares, port_squares, products, diff_squares;
    double raw_squares; /* the larger side's, not centred */
    float largest;      /* the golden's largest magnitude */
    int32_t non_finite[LC_ROLE_COUNT];
    uint32_t bits[LC_ROLE_COUNT];
    lc_row_kind kind; /* markers count as text */
    double error;     /* infinite where only one side is finite, or either is NaN */
} lc_row_error;

typedef struct lc_row_errors {
    const lc_tensor *tensors[LC_ROLE_COUNT];
    const lc_row_kind *kinds; /* for each of the golden's rows */
    bool is_logits;           /* rows may differ by a constant, and in their padded width */
    bool has_own_rows;        /* such as patches, and not the tokens' */
    int64_t count, columns;
    lc_row_error *rows; /* for free() */

    lc_dtype precision; /* the coarser one that the values really have */
    lc_error_level level, floor;
    double steady_typical; /* without the groups of a few rows, such as the decoded ones */
} lc_row_errors;

/* Half a step of the type, and at least LC_FLOAT32_NOISE. */
double lc_unit_noise(lc_dtype precision);

/* `errors` has its tensors, kinds and is_logits; the port holds at least the golden's rows. Fills
 * all else but the floor. */
lc_status lc_measure_row_errors(const lc_walk *walk, lc_row_errors *errors, lc_error *error);

/* Reads `columns` values. */
lc_status lc_read_row(const lc_tensor *tensor, int64_t row, int64_t columns, float *values,
                      lc_error *error);

#endif
