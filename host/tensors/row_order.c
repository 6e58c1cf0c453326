/* Finds a weight whose rows are all there, in another order: a fused q, k and v that is grouped by
 * head, or shards that were joined the wrong way round. Rows are known by their first values. */
#include "host/tensors/mistakes.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARKS 32
#define FEWEST_MARKS 8
#define PROBES 64
#define MAX_ROWS (1 << 18)

typedef struct search {
    lc_tensor_pair pair;
    lc_agreement agreement;
    int64_t rows, width, marks;
    float *starts; /* [rows, marks], of the reference */
} search;

static bool are_alike(const search *self, const float *expected, const float *values) {
    lc_agreement all = self->agreement;
    for (int64_t i = 0; i < self->marks; i++)
        if (!lc_may_agree(&all, expected[i], values[i]))
            return false;
    return lc_agrees(&all);
}

/* *origin is -1 when the reference has no such row. The row's own place is tried first. */
static lc_status find_origin(const search *self, int64_t row, int64_t *origin, lc_error *error) {
    float start[MARKS], end[MARKS], expected_end[MARKS];
    LC_TRY(lc_source_read_floats(&self->pair.port->source, row * self->width, self->marks, start,
                                 error));
    LC_TRY(lc_source_read_floats(&self->pair.port->source, (row + 1) * self->width - self->marks,
                                 self->marks, end, error));
    for (int64_t step = 0; step < self->rows; step++) {
        *origin = (row + step) % self->rows;
        if (!are_alike(self, self->starts + *origin * self->marks, start))
            continue;
        LC_TRY(lc_source_read_floats(&self->pair.reference->source,
                                     (*origin + 1) * self->width - self->marks, self->marks,
                                     expected_end, error));
        if (are_alike(self, expected_end, end))
            return LC_OK;
    }
    *origin = -1;
    return LC_OK;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static lc_status search_rows(const search *self, lc_tensor_result *result, lc_error *error) {
    for (int64_t row = 0; row < self->rows; row++)
        LC_TRY(lc_source_read_floats(&self->pair.reference->source, row * self->width, self->marks,
                                     self->starts + row * self->marks, error));
    const int64_t probes = lc_min(PROBES, self->rows);
    int64_t block = 0, example = -1, example_origin = 0, origins[PROBES];
    for (int64_t i = 0; i < probes; i++) {
        const int64_t row = i * self->rows / probes;
        LC_TRY(find_origin(self, row, &origins[i], error));
        for (int64_t earlier = 0; earlier < i; earlier++) /* A repeated row is another mistake. */
            origins[i] = origins[i] == origins[earlier] ? -1 : origins[i];
        if (origins[i] < 0)
            return LC_OK;
        block = common_divisor(block, llabs(origins[i] - row));
        if (example < 0 && origins[i] != row)
            example = row, example_origin = origins[i];
    }
    if (block)
        lc_name_mistake(&result->mistake, "row-blocks-reordered", (double)block,
                        "the rows are reordered in blocks of %" PRId64 ": the port's row %" PRId64
                        " is the reference's row %" PRId64,
                        block, example, example_origin);
    return LC_OK;
}

lc_status lc_find_reordered_rows(lc_tensor_pair pair, lc_tensor_result *result, lc_error *error) {
    const int64_t width = result->shape.rank > 1 ? result->shape.sizes[result->shape.rank - 1] : 0;
    if (width < FEWEST_MARKS || lc_shape_count(&result->shape) / width > MAX_ROWS)
        return LC_OK;
    search self = {pair,
                   {lc_coarser_dtype(pair), .noise = lc_noise_of(pair, result)},
                   lc_shape_count(&result->shape) / width,
                   width,
                   lc_min(width, MARKS),
                   NULL};
    self.starts = lc_allocate(self.rows * self.marks, sizeof *self.starts);
    const lc_status status =
        self.starts ? search_rows(&self, result, error) : lc_out_of_memory(error);
    free(self.starts);
    return status;
}
