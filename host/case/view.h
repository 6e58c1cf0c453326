/* Chosen rows of a stored tensor as a tensor of their own, so that whoever reads them need not know
 * of batches, padding or the order of the axes. Nothing is copied until it is read. */
#ifndef LC_HOST_CASE_VIEW_H
#define LC_HOST_CASE_VIEW_H

#include "core/tensor.h"

/* How the rows of [rows, width] lie among a source's elements. */
typedef enum lc_form {
    LC_AS_STORED,
    LC_TRANSPOSED,  /* [blocks, width, block_rows] */
    LC_HEADS_FIRST, /* [blocks, heads, block_rows, head_width] */
    LC_FORM_COUNT
} lc_form;

typedef struct lc_matrix {
    const lc_source *source;
    lc_form form;
    int64_t width;
    int64_t stride;                 /* as stored: between rows */
    int64_t block_rows, head_width; /* of the other forms; a transposed head is 1 wide */

    /* Unless it is NULL, `sign` times this source, which is laid out alike, is added. */
    const lc_source *addend;
    float sign;
} lc_matrix;

typedef struct lc_view {
    lc_tensor tensor; /* [row_count, width]; float32 where there is an addend */
    lc_matrix matrix;
    const int64_t *rows;
} lc_view;

/* Row i is the matrix's rows[i], or zeros for -1. `view` must not move, and borrows `name`, `rows`
 * and the sources. There is nothing to close. */
void lc_open_view(lc_view *view, const char *name, const lc_matrix *matrix, const int64_t *rows,
                  int64_t row_count);

#endif
