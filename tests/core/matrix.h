/* Random matrices in every type and place, and the logits that they must give. */
#ifndef LC_TESTS_CORE_MATRIX_H
#define LC_TESTS_CORE_MATRIX_H

#include "core/projector.h"

typedef enum place {
    ON_HOST,
    BEHIND_READ, /* a source without an address */
#ifdef LC_TEST_CUDA
    ON_DEVICE,
#endif
    PLACE_COUNT
} place;

/* It points into itself, so it must not be copied. */
typedef struct matrix {
    double *exact; /* the stored values, without padding */
    void *stored, *on_device;
    size_t bytes;
    lc_source source;
    lc_rows rows;
} matrix;

/* Normal values in an exactly sized block on the host, with `padding` NaNs before each row. */
void make_matrix(matrix *self, lc_dtype dtype, int64_t count, int64_t columns, int64_t padding);
void set_element(matrix *self, int64_t row, int64_t column, float value);
void move_matrix(matrix *self, place where);
void free_matrix(matrix *self);

static inline const double *exact_row(const matrix *self, int64_t row) {
    return self->exact + row * self->rows.columns;
}

/* In long double. *tolerance allows for float32 sums, and is far below TF32's error. */
long double reference_logit(const lc_head *head, const matrix *weight, const double *hidden,
                            int64_t column, long double *tolerance);

#endif
