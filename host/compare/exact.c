#include "host/compare/exact.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"

#include <stdlib.h>

/* Real vocabularies fit in one chunk, so their rows are read and exponentiated once. */
#define CHUNK_COLUMNS (1 << 19)
#define BUFFER_BUDGET (128 << 20)

typedef struct side_buffer {
    lc_window window;
    int64_t row_start;
    double *logits;
    double *weights; /* exp(logit - peak) */
    double peak;     /* outside the gaps */
    /* Both in units of the weights. Clipping raises each weight to `floor`. */
    double floor, total;
} side_buffer;

typedef struct workspace {
    const lc_measure_job *job;
    side_buffer sides[LC_ROLE_COUNT];
    int64_t first, count; /* the columns that are loaded */
    bool has_weights;
} workspace;

static bool is_gap(double golden, double port) {
    return golden <= LC_SUPPRESSED && port <= LC_SUPPRESSED;
}

static lc_status load_chunk(workspace *work, int64_t first, lc_error *error) {
    if (work->first == first)
        return LC_OK;
    work->first = first;
    work->count = lc_min(CHUNK_COLUMNS, work->job->rows.golden.columns - first);
    work->has_weights = false;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        side_buffer *side = &work->sides[role];
        const void *stored = NULL;
        LC_TRY(lc_move_window(&side->window, side->row_start + first, work->count, &stored, error));
        lc_widen_to_double(side->window.source->dtype, stored, work->count, side->logits);
    }
    return LC_OK;
}

static lc_status load_weights(workspace *work, int64_t first, lc_error *error) {
    LC_TRY(load_chunk(work, first, error));
    side_buffer *golden = &work->sides[LC_GOLDEN];
    side_buffer *port = &work->sides[LC_PORT];
    for (int64_t i = 0; i < work->count && !work->has_weights; i++) {
        if (is_gap(golden->logits[i], port->logits[i]))
            golden->logits[i] = port->logits[i] = -INFINITY;
        golden->weights[i] = exp(golden->logits[i] - golden->peak);
        port->weights[i] = exp(port->logits[i] - port->peak);
    }
    work->has_weights = true;
    return LC_OK;
}

static void survey_side(const side_buffer *side, int64_t first, int64_t count, int64_t next_token,
                        lc_side_measure *measure) {
    for (int64_t i = 0; i < count; i++) {
        const double logit = side->logits[i];
        if (!isfinite(logit)) {
            measure->non_finite++;
            if (logit != -INFINITY && measure->fault == LC_FAULT_NONE) {
                measure->fault = isnan(logit) ? LC_FAULT_NAN : LC_FAULT_PLUS_INF;
                measure->fault_column = (int32_t)(first + i);
            }
        } else if (logit > LC_SUPPRESSED) {
            measure->bits |= lc_float_bits((float)logit);
        }
        if (logit > measure->top_logit) {
            measure->top_logit = logit;
            measure->top = (int32_t)(first + i);
        }
    }
    if (next_token >= first && next_token < first + count)
        measure->next_logprob = side->logits[next_token - first];
}

static bool is_close(const lc_row_job *job, double golden, double abs_diff) {
    if (!isfinite(abs_diff))
        return false;
    if (job->golden.source->dtype == LC_DTYPE_F64 || job->port.source->dtype == LC_DTYPE_F64)
        return abs_diff <= job->atol + job->rtol * fabs(golden);
    return lc_is_close((float)abs_diff, (float)golden, (float)job->atol, (float)job->rtol);
}

static void survey_differences(workspace *work, lc_row_measure *measure) {
    const lc_row_job *job = &work->job->rows;
    for (int64_t i = 0; i < work->count; i++) {
        const double golden = work->sides[LC_GOLDEN].logits[i];
        const double port = work->sides[LC_PORT].logits[i];
        if (is_gap(golden, port))
            continue;
        side_buffer *sides = work->sides;
        sides[LC_GOLDEN].peak = golden > sides[LC_GOLDEN].peak ? golden : sides[LC_GOLDEN].peak;
        sides[LC_PORT].peak = port > sides[LC_PORT].peak ? port : sides[LC_PORT].peak;
        const double abs_diff = fabs(port - golden);
        const double scale = golden == 0 ? LC_RELATIVE_FLOOR : fabs(golden);
        lc_keep_larger(&measure->abs_diff, abs_diff, work->first + i);
        lc_keep_larger(&measure->rel_diff, isinf(abs_diff) ? abs_diff : abs_diff / scale,
                       work->first + i);
        measure->not_close += job->count_not_close && !is_close(job, golden, abs_diff);
        if (port == -INFINITY && measure->lost_column < 0)
            measure->lost_column = (int32_t)(work->first + i);
    }
}

static lc_status survey_row(workspace *work, int64_t next_token, lc_row_measure *measure,
                            lc_error *error) {
    for (int64_t first = 0; first < work->job->rows.golden.columns; first += CHUNK_COLUMNS) {
        LC_TRY(load_chunk(work, first, error));
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            survey_side(&work->sides[role], first, work->count, next_token, &measure->sides[role]);
        survey_differences(work, measure);
    }
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_side_measure *side = &measure->sides[role];
        if (side->fault == LC_FAULT_NONE && side->top_logit <= LC_SUPPRESSED && !work->job->is_part)
            side->fault = LC_FAULT_ALL_SUPPRESSED;
        if (work->sides[role].peak == -INFINITY)
            work->sides[role].peak = 0; /* which makes every weight 0, and not NaN */
    }
    return LC_OK;
}

static double at_least(double value, double floor) {
    return value > floor ? value : floor;
}

static lc_status sum_weights(workspace *work, lc_error *error) {
    work->sides[LC_GOLDEN].total = work->sides[LC_PORT].total = 0;
    for (int64_t first = 0; first < work->job->rows.golden.columns; first += CHUNK_COLUMNS) {
        LC_TRY(load_weights(work, first, error));
        for (int role = 0; role < LC_ROLE_COUNT; role++) {
            side_buffer *side = &work->sides[role];
            double sum = 0;
            for (int64_t i = 0; i < work->count; i++)
                sum += at_least(side->weights[i], side->floor);
            side->total += sum;
        }
    }
    return LC_OK;
}

/* Sums p * g(log q - log p). Since p and q each sum to 1 that is the KL, yet no term is negative
 * and an error in the totals enters only squared. */
static lc_status sum_divergence(workspace *work, double *kl, lc_error *error) {
    const side_buffer *golden = &work->sides[LC_GOLDEN];
    const side_buffer *port = &work->sides[LC_PORT];
    const double golden_floor = log(golden->floor);
    const double port_floor = log(port->floor);
    const double total_ratio = golden->total / port->total;
    const double log_total_ratio = log(total_ratio);
    double sum = 0;
    for (int64_t first = 0; first < work->job->rows.golden.columns; first += CHUNK_COLUMNS) {
        LC_TRY(load_weights(work, first, error));
        for (int64_t i = 0; i < work->count; i++) {
            const double p = at_least(golden->weights[i], golden->floor);
            const double q = at_least(port->weights[i], port->floor) * total_ratio;
            const double log_ratio = at_least(port->logits[i] - port->peak, port_floor) -
                                     at_least(golden->logits[i] - golden->peak, golden_floor) +
                                     log_total_ratio;
            if (p == 0)
                sum += q;
            else if (fabs(log_ratio) < 0x1p-10)
                sum += p * lc_exp_excess(log_ratio, 0);
            else
                sum += at_least(q - p - p * log_ratio, 0);
        }
    }
    *kl = sum / golden->total;
    return LC_OK;
}

static lc_status redo_row(workspace *work, const lc_row_pair *pair, lc_row_measure *measure,
                          lc_error *error) {
    const lc_measure_job *job = work->job;
    *measure = (lc_row_measure){.kl = NAN, .lost_column = -1, .redone = true};
    work->first = -1;
    work->sides[LC_GOLDEN].row_start = lc_row_start(&job->rows.golden, pair->golden_row);
    work->sides[LC_PORT].row_start = lc_row_start(&job->rows.port, pair->port_row);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        work->sides[role].peak = measure->sides[role].top_logit = -INFINITY;
        work->sides[role].floor = 0;
        measure->sides[role].next_logprob = NAN;
    }
    LC_TRY(survey_row(work, pair->next_token, measure, error));
    LC_TRY(sum_weights(work, error));

    bool has_fault = false;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        side_buffer *side = &work->sides[role];
        lc_side_measure *found = &measure->sides[role];
        has_fault |= found->fault != LC_FAULT_NONE;
        found->log_sum = found->fault == LC_FAULT_NONE ? side->peak + log(side->total) : NAN;
        found->next_logprob -= side->total == 0 ? 0 : found->log_sum;
        side->floor = job->clip_epsilon * side->total;
    }
    if (has_fault || work->sides[LC_GOLDEN].total == 0) {
        measure->kl = has_fault ? NAN : 0;
        return LC_OK;
    }
    if (job->clip_epsilon > 0) {
        LC_TRY(sum_weights(work, error));
    } else if (measure->lost_column >= 0) {
        measure->kl = INFINITY;
        return LC_OK;
    }
    return sum_divergence(work, &measure->kl, error);
}

static bool open_workspace(workspace *work, int64_t columns) {
    const lc_row_job *rows = &work->job->rows;
    work->sides[LC_GOLDEN].window = lc_open_window(rows->golden.source);
    work->sides[LC_PORT].window = lc_open_window(rows->port.source);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        side_buffer *side = &work->sides[role];
        side->logits = malloc(2 * (size_t)columns * sizeof(double));
        if (!side->logits)
            return false;
        side->weights = side->logits + columns;
    }
    return true;
}

static void close_workspace(workspace *work) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_close_window(&work->sides[role].window);
        free(work->sides[role].logits);
    }
}

static void report_progress(const lc_measure_job *job, int64_t *done) {
    if (!job->rows.progress || !lc_needs_double(job))
        return;
#pragma omp critical(lc_exact_progress)
    job->rows.progress(job->rows.progress_user, ++*done, job->rows.pair_count);
}

static int count_workers(const lc_measure_job *job, int64_t redo_count, int64_t columns) {
    const int64_t workspace_bytes = columns * LC_ROLE_COUNT * 3 * (int64_t)sizeof(double);
    /* A thread costs milliseconds to start and to end, which a few short rows do not repay. */
    const int64_t useful = lc_min(redo_count, lc_divide_up(redo_count * columns, 1 << 15));
    return (int)lc_min(lc_min(job->threads, useful), BUFFER_BUDGET / workspace_bytes);
}

lc_status lc_redo_rows(const lc_measure_job *job, lc_row_measure *measures, lc_error *error) {
    int64_t redo_count = 0;
    for (int64_t i = 0; i < job->rows.pair_count; i++)
        redo_count += measures[i].redone;
    if (redo_count == 0)
        return LC_OK;

    const int64_t columns = lc_min(CHUNK_COLUMNS, job->rows.golden.columns);
    lc_first_failure failure = {0};
    int64_t done = 0;
#pragma omp parallel num_threads(count_workers(job, redo_count, columns))
    {
        workspace work = {.job = job};
        lc_error own_error;
        const bool is_open = open_workspace(&work, columns);
#pragma omp for schedule(dynamic)
        for (int64_t i = 0; i < job->rows.pair_count; i++) {
            if (!measures[i].redone || lc_has_failed(&failure))
                continue;
            const lc_status status =
                is_open ? redo_row(&work, &job->rows.pairs[i], &measures[i], &own_error)
                        : lc_out_of_memory(&own_error);
            if (status != LC_OK)
                lc_record_failure(&failure, &own_error);
            report_progress(job, &done);
        }
        close_workspace(&work);
    }
    return lc_report_failure(&failure, error);
}
