#include "tests/core/matrix.h"

#include "core/dtype.h"
#include "core/memory.h"
#include "tests/support/check.h"
#include "tests/support/reference.h"

#include <float.h>

#ifdef LC_TEST_CUDA
#include "tests/cuda/device_rows.h"
#endif

void set_element(matrix *self, int64_t row, int64_t column, float value) {
    const lc_dtype dtype = self->source.dtype;
    char *stored =
        (char *)self->stored + (lc_row_start(&self->rows, row) + column) * lc_dtype_size(dtype);
    lc_store_floats(&value, 1, dtype, stored);
    lc_widen_to_double(dtype, stored, 1, &self->exact[row * self->rows.columns + column]);
}

void make_matrix(matrix *self, lc_dtype dtype, int64_t count, int64_t columns, int64_t padding) {
    *self = (matrix){.bytes = count * (columns + padding) * lc_dtype_size(dtype),
                     .exact = lc_allocate(count * columns, sizeof(double)),
                     .rows = {&self->source, padding, columns + padding, count, columns}};
    self->stored = malloc(self->bytes);
    require(self->stored && self->exact, "out of memory");
    memset(self->stored, 0xff, self->bytes); /* NaN in every dtype */
    self->source = lc_memory_source(self->stored, dtype);
    lc_random random = {(uint64_t)(count * 1000003 + columns * 101 + padding)};
    for (int64_t i = 0; i < count * columns; i++)
        set_element(self, i / columns, i % columns, (float)lc_random_normal(&random));
}

static lc_status read_stored(const lc_source *source, int64_t first, int64_t count, void *buffer,
                             lc_error *error) {
    const lc_source stored = lc_memory_source(source->state, source->dtype);
    return lc_source_read(&stored, first, count, buffer, error);
}

void move_matrix(matrix *self, place where) {
    static const lc_source_ops only_read = {.read = read_stored};
    if (where == BEHIND_READ)
        self->source =
            (lc_source){.dtype = self->source.dtype, .ops = &only_read, .state = self->stored};
#ifdef LC_TEST_CUDA
    if (where == ON_DEVICE) {
        assert_cuda(cudaMalloc(&self->on_device, self->bytes));
        assert_cuda(cudaMemcpy(self->on_device, self->stored, self->bytes, cudaMemcpyHostToDevice));
        /* A copy from pageable memory may return before it lands. */
        assert_cuda(cudaDeviceSynchronize());
        self->source.data = self->on_device;
        self->source.memory = LC_MEMORY_CUDA;
    }
#endif
}

void free_matrix(matrix *self) {
#ifdef LC_TEST_CUDA
    assert_cuda(cudaFree(self->on_device));
#endif
    free(self->exact);
    free(self->stored);
}

long double reference_logit(const lc_head *head, const matrix *weight, const double *hidden,
                            int64_t column, long double *tolerance) {
    long double sum = head->bias ? head->bias[column] : 0, magnitude = fabsl(sum);
    for (int64_t i = 0; i < head->width; i++) {
        const long double term = (long double)hidden[i] * exact_row(weight, column)[i];
        sum += term;
        magnitude += fabsl(term);
    }
    *tolerance = 16 * FLT_EPSILON * magnitude * fabsf(head->scale);
    sum *= head->scale;
    return head->soft_cap != 0 ? head->soft_cap * tanhl(sum / head->soft_cap) : sum;
}
