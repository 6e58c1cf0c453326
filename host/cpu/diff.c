/* Shares the elements of a job among threads, in chunks that are merged in order. */
#include "host/cpu/diff.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"

#include <assert.h>

enum {
    CHUNK = 1 << 17,
    ROUND_CHUNKS = 256,
    /* More threads would hold more memory without reading faster. */
    MAX_THREADS = 32,
    STAGED = 2048
};

static const float zeros[STAGED];

typedef struct side {
    lc_dtype dtype;
    size_t size;
    float byte_values[256];
} side;

typedef struct differ {
    const lc_cpu_kernels *kernels;
    const lc_diff_job *job;
    side reference, port;
} differ;

void lc_diff_one_by_one(const lc_diff_span *span, int64_t begin, int64_t end,
                        lc_diff_state *state) {
    const lc_values r = span->reference, p = span->port;
    const size_t reference_size = lc_dtype_size(r.dtype), port_size = lc_dtype_size(p.dtype);
    for (int64_t i = begin; i < end; i++)
        lc_add_element(state, span->rule, lc_element_at(r.dtype, reference_size, r.data, i),
                       lc_element_at(p.dtype, port_size, p.data, i), span->first_number + i);
}

static side describe_side(const lc_source *source) {
    side described = {.dtype = source ? source->dtype : LC_DTYPE_F32};
    described.size = lc_dtype_size(described.dtype);
    for (unsigned byte = 0; described.size == 1 && byte < 256; byte++)
        described.byte_values[byte] = (float)lc_decode_element(described.dtype, byte).high;
    return described;
}

static lc_values values_from(const side *of, const void *values, int64_t first) {
    return (lc_values){
        values ? (const char *)values + (size_t)first * of->size : (const void *)zeros, of->dtype};
}

static lc_values for_kernel(const side *of, lc_values values, int64_t count, float *staged) {
    if (lc_is_kernel_dtype(of->dtype))
        return values;
    for (int64_t i = 0; i < count; i++)
        staged[i] = of->size == 1 ? of->byte_values[((const uint8_t *)values.data)[i]]
                                  : (float)lc_element_at(of->dtype, of->size, values.data, i).high;
    return (lc_values){staged, LC_DTYPE_F32};
}

/* Wide integers have no vector kernel, but in a checkpoint they are nearly always equal. */
static bool add_if_equal(const differ *self, const lc_diff_span *span, lc_diff_state *state) {
    if (span->reference.dtype != span->port.dtype ||
        memcmp(span->reference.data, span->port.data, (size_t)span->count * self->port.size) != 0)
        return false;
    double values[STAGED];
    lc_widen_to_double(span->port.dtype, span->port.data, span->count, values);
    lc_diff_state equal = lc_empty_diff_state();
    for (int64_t i = 0; i < span->count; i++)
        equal.products += values[i] * values[i];
    if (!isfinite(equal.products))
        return false;
    equal.reference_squares = equal.port_squares = equal.products;
    equal.abs_diff = equal.rel_diff = (lc_diff_peak){0, span->first_number};
    *state = lc_merge_diff_states(*state, equal);
    return true;
}

static void add_piece(const differ *self, lc_diff_span span, bool is_exact, lc_diff_state *state) {
    float staged[2][STAGED];
    if (!is_exact && span.rule->is_float32 && span.rule->closeness != LC_CLOSE_RELATIVE) {
        span.reference = for_kernel(&self->reference, span.reference, span.count, staged[0]);
        span.port = for_kernel(&self->port, span.port, span.count, staged[1]);
        self->kernels->diff_span(&span, state);
    } else if (!add_if_equal(self, &span, state)) {
        lc_diff_one_by_one(&span, 0, span.count, state);
    }
}

/* With `is_exact`, indices are those of elements, and not of the tiles that hold them. */
static lc_status add_range(const differ *self, int64_t begin, int64_t end, bool is_exact,
                           lc_diff_state *state, lc_error *error) {
    const lc_diff_job *job = self->job;
    lc_window windows[2] = {lc_open_window(job->reference), lc_open_window(job->port)};
    lc_status status = LC_OK;
    while (begin < end && status == LC_OK) {
        const int64_t count = lc_min(end - begin, job->run - begin % job->run);
        const int64_t place = job->first + begin / job->run * job->stride + begin % job->run;
        const void *reference = NULL, *port = NULL;
        if (job->reference)
            status = lc_move_window(&windows[0], place, count, &reference, error);
        if (status == LC_OK)
            status = lc_move_window(&windows[1], place, count, &port, error);
        for (int64_t i = 0; i < count && status == LC_OK; i += STAGED) {
            const lc_diff_span span = {values_from(&self->reference, reference, i),
                                       values_from(&self->port, port, i), begin + i,
                                       lc_min(STAGED, count - i), &job->rule};
            add_piece(self, span, is_exact, state);
        }
        begin += count;
    }
    lc_close_window(&windows[0]);
    lc_close_window(&windows[1]);
    return status;
}

static lc_status add_round(const differ *self, int threads, int64_t begin, int64_t end,
                           lc_diff_state *state, lc_error *error) {
    lc_diff_state parts[ROUND_CHUNKS];
    lc_first_failure failure = {0};
    const int64_t chunks = lc_divide_up(end - begin, CHUNK);
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t first = begin + chunk * CHUNK;
        lc_diff_state part = lc_empty_diff_state();
        lc_error cause;
        if (!lc_has_failed(&failure) &&
            add_range(self, first, lc_min(first + CHUNK, end), false, &part, &cause) != LC_OK)
            lc_record_failure(&failure, &cause);
        parts[chunk] = part;
    }
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        *state = lc_merge_diff_states(*state, parts[chunk]);
    return lc_report_failure(&failure, error);
}

static lc_status look_closer(const differ *self, int64_t tile, lc_diff_state *close,
                             lc_error *error) {
    *close = lc_empty_diff_state();
    return tile == INT64_MAX
               ? LC_OK
               : add_range(self, tile, lc_min(tile + LC_MAX_DIFF_TILE, self->job->end), true, close,
                           error);
}

lc_status lc_cpu_diff(const lc_cpu_kernels *kernels, int threads, const lc_diff_job *job,
                      lc_diff_state *state, lc_error *error) {
    assert(job->port && job->run >= 1 && job->begin >= 0 && job->begin <= job->end);
    const differ self = {kernels, job, describe_side(job->reference), describe_side(job->port)};
    *state = lc_empty_diff_state();
    for (int64_t begin = job->begin; begin < job->end; begin += (int64_t)CHUNK * ROUND_CHUNKS) {
        const int64_t end = lc_min(begin + (int64_t)CHUNK * ROUND_CHUNKS, job->end);
        LC_TRY(add_round(&self, (int)lc_min(threads, MAX_THREADS), begin, end, state, error));
        if (job->progress)
            job->progress(job->progress_user, end - job->begin, job->end - job->begin);
    }
    lc_diff_state close;
    LC_TRY(look_closer(&self, state->first_bad, &close, error));
    state->first_bad = close.first_bad;
    LC_TRY(look_closer(&self, state->abs_diff.index, &close, error));
    state->abs_diff.index = close.abs_diff.index;
    LC_TRY(look_closer(&self, state->rel_diff.index, &close, error));
    state->rel_diff.index = close.rel_diff.index;
    return LC_OK;
}
