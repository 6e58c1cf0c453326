#include "host/compare/measure.h"

#include "core/error.h"
#include "core/memory.h"
#include "host/compare/exact.h"

#include <stdlib.h>

static bool follows(const lc_rows *rows, const lc_rows *next) {
    const int64_t distance = next->first - rows->first;
    return next->source == rows->source && next->stride == rows->stride &&
           next->columns == rows->columns && distance % rows->stride == 0 &&
           distance / rows->stride >= rows->count;
}

static int64_t extend_rows(lc_rows *rows, const lc_rows *next) {
    const int64_t first_row = (next->first - rows->first) / rows->stride;
    rows->count = first_row + next->count;
    return first_row;
}

bool lc_extend_job(lc_row_job *job, const lc_rows *golden, const lc_rows *port,
                   int64_t first_rows[LC_ROLE_COUNT]) {
    if (!follows(&job->golden, golden) || !follows(&job->port, port))
        return false;
    first_rows[LC_GOLDEN] = extend_rows(&job->golden, golden);
    first_rows[LC_PORT] = extend_rows(&job->port, port);
    return true;
}

lc_row_measure lc_measure_from_state(const lc_row_state *state, bool has_next_token) {
    lc_row_measure measure = {.lost_column = -1};
    measure.redone = !lc_row_state_kl(state, &measure.kl);
    if (measure.redone)
        return measure;

    const double golden_sum = state->peak + log(state->weight);
    /* The KL is the log-mean-exp of b - a less its mean, which gives the port's sum for free. */
    const double port_sum = golden_sum + state->centre + state->drift / state->weight + measure.kl;
    measure.sides[LC_GOLDEN] = (lc_side_measure){
        .log_sum = golden_sum,
        .next_logprob = has_next_token ? state->golden_next - golden_sum : NAN,
        .top_logit = state->golden_top.value,
        .top = state->golden_top.column,
        .non_finite = state->golden_minus_inf,
        .bits = state->golden_bits,
    };
    measure.sides[LC_PORT] = (lc_side_measure){
        .log_sum = port_sum,
        .next_logprob = has_next_token ? state->port_next - port_sum : NAN,
        .top_logit = state->port_top.value,
        .top = state->port_top.column,
        .non_finite = state->port_minus_inf,
        .bits = state->port_bits,
    };
    measure.abs_diff = (lc_difference){state->abs_diff.value, state->abs_diff.column};
    measure.rel_diff = (lc_difference){state->rel_diff.value, state->rel_diff.column};
    measure.not_close = state->not_close;
    return measure;
}

static lc_status measure_in_float(lc_backend *backend, const lc_row_job *job,
                                  lc_row_measure *measures, lc_error *error) {
    /* Zeroed states are hard rows, so a backend that skips one cannot pass it. */
    lc_row_state *states = lc_allocate(job->pair_count, sizeof *states);
    if (!states)
        return lc_out_of_memory(error);
    const lc_status status = backend->scan_rows(backend, job, states, error);
    for (int64_t i = 0; i < job->pair_count && status == LC_OK; i++)
        measures[i] = lc_measure_from_state(&states[i], job->pairs[i].next_token >= 0);
    free(states);
    return status;
}

lc_status lc_measure_rows(lc_backend *backend, const lc_measure_job *job, lc_row_measure *measures,
                          lc_error *error) {
    if (job->rows.pair_count == 0)
        return LC_OK;
    if (job->measurer)
        return job->measurer->measure(job->measurer, backend, job, measures, error);
    if (lc_needs_double(job))
        for (int64_t i = 0; i < job->rows.pair_count; i++)
            measures[i].redone = true;
    else
        LC_TRY(measure_in_float(backend, &job->rows, measures, error));
    return lc_redo_rows(job, measures, error);
}
