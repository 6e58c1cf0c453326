#include "host/case/view.h"

#include "core/dtype.h"
#include "core/error.h"

#include <assert.h>

enum {
    ADDED_AT_ONCE = 1024
};

/* Where an element is stored, and how many of its row follow it there, itself included. */
static int64_t place_of(const lc_matrix *matrix, int64_t row, int64_t column, int64_t *run) {
    if (matrix->form == LC_AS_STORED) {
        *run = matrix->width - column;
        return row * matrix->stride + column;
    }
    const int64_t block = row / matrix->block_rows, head = column / matrix->head_width;
    *run = matrix->head_width - column % matrix->head_width;
    return block * matrix->block_rows * matrix->width +
           (head * matrix->block_rows + row % matrix->block_rows) * matrix->head_width +
           column % matrix->head_width;
}

static lc_status read_sums(const lc_matrix *matrix, int64_t place, int64_t count, float *sums,
                           lc_error *error) {
    float added[ADDED_AT_ONCE];
    LC_TRY(lc_source_read_floats(matrix->source, place, count, sums, error));
    LC_TRY(lc_source_read_floats(matrix->addend, place, count, added, error));
    for (int64_t i = 0; i < count; i++)
        sums[i] += matrix->sign * added[i];
    return LC_OK;
}

static lc_status read_view(const lc_source *source, int64_t first, int64_t count, void *buffer,
                           lc_error *error) {
    const lc_view *view = source->state;
    const lc_matrix *matrix = &view->matrix;
    assert(first >= 0 && first + count <= lc_shape_count(&view->tensor.shape));
    const size_t size = lc_dtype_size(source->dtype);
    for (int64_t at = first, run = 0; at < first + count; at += run) {
        const int64_t row = view->rows[at / matrix->width];
        const int64_t place = place_of(matrix, lc_max(row, 0), at % matrix->width, &run);
        run = lc_min(matrix->addend ? lc_min(run, ADDED_AT_ONCE) : run, first + count - at);
        void *into = (char *)buffer + (size_t)(at - first) * size;
        if (row < 0)
            memset(into, 0, (size_t)run * size);
        else if (matrix->addend)
            LC_TRY(read_sums(matrix, place, run, into, error));
        else
            LC_TRY(lc_source_read(matrix->source, place, run, into, error));
    }
    return LC_OK;
}

void lc_open_view(lc_view *view, const char *name, const lc_matrix *matrix, const int64_t *rows,
                  int64_t row_count) {
    static const lc_source_ops ops = {.read = read_view};
    assert(matrix->width > 0 && (matrix->form == LC_AS_STORED || matrix->head_width > 0));
    const lc_dtype dtype = matrix->addend ? LC_DTYPE_F32 : matrix->source->dtype;
    *view = (lc_view){
        {name, {2, {row_count, matrix->width}}, {.dtype = dtype, .ops = &ops, .state = view}},
        *matrix,
        rows};
}
