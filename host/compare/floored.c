#include "host/compare/floored.h"

#include "core/error.h"
#include "core/tensor.h"

#include <stdlib.h>

#define VALUES_AT_ONCE (1 << 22)

typedef struct row {
    float *values;
    double floor; /* -inf for a side without one */
    double shift; /* takes its values to log-probabilities */
} row;

static row describe_row(float *values, int64_t count, int64_t range) {
    float top = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        top = values[i] > top ? values[i] : top;
    double sum = 0;
    for (int64_t i = 0; i < count && !range; i++)
        sum += expf(values[i] - top);
    return range ? (row){values, top - (double)range, 0}
                 : (row){values, -INFINITY, -(top + log(sum))};
}

/* Where both are under their floors, both take the lower one. */
static void fill_rows(const row rows[LC_ROLE_COUNT], int64_t count) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const row *own = &rows[role], *other = &rows[!role];
        for (int64_t i = 0; i < count && isfinite(own->floor); i++)
            if (own->values[i] == -INFINITY)
                own->values[i] = (float)fmin(own->floor, other->values[i] == -INFINITY
                                                             ? other->floor
                                                             : other->values[i] + other->shift);
    }
}

/* `pairs` and both buffers have room for `count` rows. */
static lc_status measure_some(lc_backend *backend, const lc_measure_job *job, int64_t first,
                              int64_t count, lc_row_pair *pairs,
                              float *const buffers[LC_ROLE_COUNT], lc_row_measure *measures,
                              lc_error *error) {
    const int64_t width = job->rows.golden.columns;
    for (int64_t i = 0; i < count; i++) {
        const lc_row_pair *pair = &job->rows.pairs[first + i];
        row rows[LC_ROLE_COUNT];
        for (int role = 0; role < LC_ROLE_COUNT; role++) {
            const lc_rows *side = role == LC_GOLDEN ? &job->rows.golden : &job->rows.port;
            float *values = buffers[role] + i * width;
            LC_TRY(lc_source_read_floats(
                side->source,
                lc_row_start(side, role == LC_GOLDEN ? pair->golden_row : pair->port_row), width,
                values, error));
            rows[role] = describe_row(values, width, job->logprob_ranges[role]);
        }
        fill_rows(rows, width);
        pairs[i] = (lc_row_pair){i, i, pair->next_token};
    }
    const lc_source golden = lc_memory_source(buffers[LC_GOLDEN], LC_DTYPE_F32),
                    port = lc_memory_source(buffers[LC_PORT], LC_DTYPE_F32);
    lc_measure_job filled = *job;
    filled.rows.golden = (lc_rows){&golden, 0, width, count, width};
    filled.rows.port = (lc_rows){&port, 0, width, count, width};
    filled.rows.pairs = pairs;
    filled.rows.pair_count = count;
    filled.rows.ranks.count = 0;
    filled.rows.progress = NULL;
    filled.measurer = NULL;
    return lc_measure_rows(backend, &filled, measures + first, error);
}

static lc_status measure_floored(const lc_measurer *measurer, lc_backend *backend,
                                 const lc_measure_job *job, lc_row_measure *measures,
                                 lc_error *error) {
    (void)measurer;
    const int64_t width = job->rows.golden.columns, total = job->rows.pair_count;
    const int64_t step = lc_min(lc_max(VALUES_AT_ONCE / width, 1), total);
    float *values = lc_allocate_unfilled(LC_ROLE_COUNT * step * width, sizeof *values);
    lc_row_pair *pairs = lc_allocate(step, sizeof *pairs);
    lc_status status = values && pairs ? LC_OK : lc_out_of_memory(error);
    for (int64_t first = 0; first < total && status == LC_OK; first += step) {
        status = measure_some(backend, job, first, lc_min(step, total - first), pairs,
                              (float *const[]){values, values + step * width}, measures, error);
        if (job->rows.progress)
            job->rows.progress(job->rows.progress_user, lc_min(first + step, total), total);
    }
    free(values);
    free(pairs);
    return status;
}

const lc_measurer lc_floored_measurer = {measure_floored};
