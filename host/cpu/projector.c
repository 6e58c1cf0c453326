/* The head is widened one tile at a time, so it is never in memory as a whole. */
#include "host/cpu/projector.h"

#include "core/error.h"
#include "core/tensor.h"
#include "host/cpu/blas.h"

#include <assert.h>
#include <stdlib.h>

enum {
    /* For each of the three buffers. */
    BUFFER_FLOATS = 8 << 20,
    MAX_ROWS = 2048,
    MAX_COLUMNS = BUFFER_FLOATS / MAX_ROWS,
    WIDENED_AT_ONCE = 1 << 16
};

typedef struct cpu_projector {
    lc_projector base;
    const lc_cpu_kernels *kernels;
    int threads;
    const lc_head *head;
    lc_blas blas;
    float *hidden, *weights, *tile;
} cpu_projector;

static lc_status load_rows(lc_projector *projector, const lc_rows *hidden, const int64_t *rows,
                           int64_t count, int64_t at, lc_error *error) {
    assert(at >= 0 && at + count <= projector->max_rows);
    const cpu_projector *self = (cpu_projector *)projector;
    const int64_t width = self->head->width;
    for (int64_t i = 0; i < count; i++)
        LC_TRY(lc_source_read_floats(hidden->source, lc_row_start(hidden, rows[i]), width,
                                     self->hidden + (at + i) * width, error));
    return LC_OK;
}

static lc_status widen_weights(const cpu_projector *self, int64_t first, int64_t count,
                               lc_error *error) {
    lc_first_failure failure = {0};
#pragma omp parallel for schedule(dynamic) num_threads(self->threads) if (count > WIDENED_AT_ONCE)
    for (int64_t done = 0; done < count; done += WIDENED_AT_ONCE) {
        lc_error cause;
        if (lc_source_read_floats(self->head->weight, first + done,
                                  lc_min(WIDENED_AT_ONCE, count - done), self->weights + done,
                                  &cause) != LC_OK)
            lc_record_failure(&failure, &cause);
    }
    return lc_report_failure(&failure, error);
}

static lc_status project(lc_projector *projector, int64_t row_count, int64_t first_column,
                         int64_t columns, lc_source *tile, lc_error *error) {
    assert(row_count <= projector->max_rows && columns <= projector->max_columns);
    const cpu_projector *self = (cpu_projector *)projector;
    const lc_head *head = self->head;
    LC_TRY(widen_weights(self, first_column * head->width, columns * head->width, error));
    lc_multiply(&self->blas, self->threads, self->hidden, self->weights, (int)row_count,
                (int)columns, (int)head->width, self->tile);
    if (head->bias || head->scale != 1 || head->soft_cap != 0) {
#pragma omp parallel for num_threads(self->threads) if (row_count > 1)
        for (int64_t row = 0; row < row_count; row++)
            self->kernels->finish_logits(head, first_column, columns, self->tile + row * columns);
    }
    *tile = lc_memory_source(self->tile, LC_DTYPE_F32);
    return LC_OK;
}

static void close_projector(lc_projector *projector) {
    cpu_projector *self = (cpu_projector *)projector;
    free(self->hidden);
    free(self->weights);
    free(self->tile);
    free(self);
}

lc_status lc_open_cpu_projector(const lc_cpu_kernels *kernels, int threads, const lc_head *head,
                                lc_projector **projector, lc_error *error) {
    *projector = NULL;
    lc_blas blas;
    LC_TRY(lc_load_blas(&blas, error));
    cpu_projector *self = lc_allocate(1, sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    const int64_t fitting = lc_max(BUFFER_FLOATS / head->width / 2 * 2, 2);
    const lc_projector base = {lc_min(fitting, MAX_ROWS), lc_min(fitting, MAX_COLUMNS), load_rows,
                               project, close_projector};
    *self = (cpu_projector){base,
                            kernels,
                            threads,
                            head,
                            blas,
                            lc_allocate_unfilled(base.max_rows * head->width, sizeof(float)),
                            lc_allocate_unfilled(base.max_columns * head->width, sizeof(float)),
                            lc_allocate_unfilled(base.max_rows * base.max_columns, sizeof(float))};
    if (!self->hidden || !self->weights || !self->tile) {
        close_projector(&self->base);
        return lc_out_of_memory(error);
    }
    *projector = &self->base;
    return LC_OK;
}
