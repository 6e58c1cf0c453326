/* Shares the rows of a job among threads and feeds them to a kernel. */
#include "host/cpu/cpu_backend.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "host/cpu/diff.h"
#include "host/cpu/projector.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Longer rows are scanned in parts of this size. It is a constant because the parts decide
     * the rounding, which must not depend on the number of threads. */
    SPAN_COLUMNS = 1 << 20,
    /* Short rows are fetched together, up to this many elements, to save system calls. */
    BLOCK_ELEMENTS = 1 << 17,
    /* What all threads together may hold of sources that are copied or mapped. */
    WINDOW_BUDGET_BYTES = 128 << 20
};

typedef struct cpu_backend {
    lc_backend base;
    const lc_cpu_kernels *kernels;
    int threads;
} cpu_backend;

typedef struct shared_scan {
    const lc_cpu_kernels *kernels;
    const lc_row_job *job;
    lc_row_state *states;
    int64_t block_rows;
    lc_first_failure failure;
    pthread_mutex_t progress_lock;
    int64_t pairs_done;
} shared_scan;

typedef struct window_pair {
    lc_window golden, port;
} window_pair;

static int64_t rows_per_block(const lc_rows *rows) {
    return rows->stride < rows->columns ? 1 : lc_max(1, BLOCK_ELEMENTS / rows->stride);
}

static int64_t window_elements(const lc_rows *rows, int64_t row_count, int64_t columns) {
    return (row_count - 1) * rows->stride + columns;
}

static int64_t window_bytes(const lc_rows *rows, int64_t block_rows) {
    if (!rows->source->ops)
        return 0;
    return window_elements(rows, block_rows, lc_min(rows->columns, SPAN_COLUMNS)) *
           (int64_t)lc_dtype_size(rows->source->dtype);
}

static int affordable_threads(const shared_scan *scan, int64_t wanted) {
    const int64_t bytes_each = window_bytes(&scan->job->golden, scan->block_rows) +
                               window_bytes(&scan->job->port, scan->block_rows);
    return (int)lc_max(1, lc_min(wanted, WINDOW_BUDGET_BYTES / lc_max(1, bytes_each)));
}

/* How many pairs, from the first, are neighbours on both sides. */
static int64_t count_adjacent(const lc_row_pair *pairs, int64_t limit) {
    int64_t count = 1;
    while (count < limit && pairs[count].golden_row == pairs[0].golden_row + count &&
           pairs[count].port_row == pairs[0].port_row + count)
        count++;
    return count;
}

static lc_status show_rows(lc_window *window, const lc_rows *rows, int64_t first_row,
                           int64_t row_count, const lc_row_span *span, const void **values,
                           lc_error *error) {
    assert(first_row >= 0 && first_row + row_count <= rows->count);
    return lc_move_window(window, lc_row_start(rows, first_row) + span->first_column,
                          window_elements(rows, row_count, span->columns), values, error);
}

static lc_values row_in_window(const lc_rows *rows, const void *window_values, int64_t index) {
    const lc_dtype dtype = rows->source->dtype;
    const int64_t offset = index * rows->stride * (int64_t)lc_dtype_size(dtype);
    return (lc_values){(const char *)window_values + offset, dtype};
}

static lc_status scan_adjacent(const shared_scan *scan, window_pair *windows, int64_t first,
                               int64_t count, lc_error *error) {
    const lc_row_job *job = scan->job;
    const lc_row_pair *pairs = job->pairs + first;
    lc_row_state *states = scan->states + first;
    for (int64_t column = 0; column < job->golden.columns; column += SPAN_COLUMNS) {
        lc_row_span span = {.first_column = (int32_t)column,
                            .columns = (int32_t)lc_min(SPAN_COLUMNS, job->golden.columns - column),
                            .count_not_close = job->count_not_close,
                            .atol = (float)job->atol,
                            .rtol = (float)job->rtol};
        const void *golden, *port;
        LC_TRY(show_rows(&windows->golden, &job->golden, pairs->golden_row, count, &span, &golden,
                         error));
        LC_TRY(show_rows(&windows->port, &job->port, pairs->port_row, count, &span, &port, error));
        for (int64_t i = 0; i < count; i++) {
            span.golden = row_in_window(&job->golden, golden, i);
            span.port = row_in_window(&job->port, port, i);
            span.next_token = pairs[i].next_token;
            const lc_row_state part = scan->kernels->scan_span(&span);
            states[i] = column == 0 ? part : lc_merge_row_states(states[i], part);
        }
    }
    return LC_OK;
}

static void report_progress(shared_scan *scan, int64_t newly_done) {
    const lc_row_job *job = scan->job;
    if (!job->progress)
        return;
    pthread_mutex_lock(&scan->progress_lock);
    scan->pairs_done += newly_done;
    job->progress(job->progress_user, scan->pairs_done, job->pair_count);
    pthread_mutex_unlock(&scan->progress_lock);
}

static lc_status scan_block(shared_scan *scan, window_pair *windows, int64_t block,
                            lc_error *error) {
    const int64_t begin = block * scan->block_rows;
    const int64_t end = lc_min(begin + scan->block_rows, scan->job->pair_count);
    for (int64_t first = begin; first < end;) {
        const int64_t count = count_adjacent(scan->job->pairs + first, end - first);
        LC_TRY(scan_adjacent(scan, windows, first, count, error));
        first += count;
    }
    report_progress(scan, end - begin);
    return LC_OK;
}

static lc_status scan_rows(lc_backend *backend, const lc_row_job *job, lc_row_state *states,
                           lc_error *error) {
    assert(job->golden.columns == job->port.columns);
    assert(job->golden.columns >= 1 && job->golden.columns <= LC_MAX_VOCAB);
    const cpu_backend *cpu = (const cpu_backend *)backend;
    shared_scan scan = {.kernels = cpu->kernels,
                        .job = job,
                        .states = states,
                        .block_rows =
                            lc_min(rows_per_block(&job->golden), rows_per_block(&job->port)),
                        .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    const int64_t blocks = lc_divide_up(job->pair_count, scan.block_rows);
#pragma omp parallel num_threads(affordable_threads(&scan, lc_min(cpu->threads, blocks)))
    {
        window_pair windows = {lc_open_window(job->golden.source),
                               lc_open_window(job->port.source)};
#pragma omp for schedule(dynamic) nowait
        for (int64_t block = 0; block < blocks; block++) {
            lc_error cause;
            if (!lc_has_failed(&scan.failure) &&
                scan_block(&scan, &windows, block, &cause) != LC_OK)
                lc_record_failure(&scan.failure, &cause);
        }
        lc_close_window(&windows.golden);
        lc_close_window(&windows.port);
    }
    pthread_mutex_destroy(&scan.progress_lock);
    return lc_report_failure(&scan.failure, error);
}

static lc_status diff_elements(lc_backend *backend, const lc_diff_job *job, lc_diff_state *state,
                               lc_error *error) {
    const cpu_backend *cpu = (const cpu_backend *)backend;
    return lc_cpu_diff(cpu->kernels, cpu->threads, job, state, error);
}

static lc_status open_projector(lc_backend *backend, const lc_head *head, void *stream,
                                lc_projector **projector, lc_error *error) {
    const cpu_backend *cpu = (const cpu_backend *)backend;
    (void)stream;
    return lc_open_cpu_projector(cpu->kernels, cpu->threads, head, projector, error);
}

static void close_backend(lc_backend *backend) {
    free(backend);
}

lc_status lc_cpu_open(lc_isa max_isa, int threads, lc_backend **backend, lc_error *error) {
    *backend = NULL;
    if (threads < 1)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the CPU needs at least 1 thread, not %d",
                       threads);
    cpu_backend *cpu = lc_allocate(1, sizeof *cpu);
    if (!cpu)
        return lc_out_of_memory(error);
    cpu->kernels = lc_choose_kernels(max_isa);
    cpu->threads = threads;
    snprintf(cpu->base.device, sizeof cpu->base.device, "cpu");
    snprintf(cpu->base.description, sizeof cpu->base.description, "%s", cpu->kernels->name);
    cpu->base.scan_rows = scan_rows;
    cpu->base.diff_elements = diff_elements;
    cpu->base.open_projector = open_projector;
    cpu->base.close = close_backend;
    *backend = &cpu->base;
    return LC_OK;
}
