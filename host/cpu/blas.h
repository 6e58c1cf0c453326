/* A CBLAS, loaded on first use: linking one would slow down every start. */
#ifndef LC_HOST_CPU_BLAS_H
#define LC_HOST_CPU_BLAS_H

#include <logitcheck/base.h>

typedef struct lc_blas {
    void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                  const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
    /* OpenBLAS has these; they are NULL for others. */
    int (*get_threads)(void);
    void (*set_threads)(int threads);
} lc_blas;

/* The library stays loaded, since its threads outlive any one use. Under a memory limit OpenBLAS
 * gets as many threads as fit, and it is LC_ERROR_MEMORY when not even one does. */
lc_status lc_load_blas(lc_blas *blas, lc_error *error);

/* product[rows, columns] = left[rows, width] * right[columns, width]^T, all contiguous. It uses
 * fewer than `threads` when there is no room to start them. */
void lc_multiply(const lc_blas *blas, int threads, const float *left, const float *right, int rows,
                 int columns, int width, float *product);

#endif
