#include "host/compare/listed.h"

#include "golden/names.h"
#include "host/compare/parts.h"
#include "host/compare/projected.h"

#include <inttypes.h>
#include <stdlib.h>

/* How far a float32 log-probability, on either side, may be from the true one. The bound takes the
 * most favourable values within that, so rounding cannot push it over the true KL. */
#define LOGPROB_SLACK 1e-5

/* One allocation: the entries follow the struct, and then one row of scratch. */
typedef struct listed {
    lc_source source;
    int64_t rows, k, vocab;
    double relative_slack;
    double *ids, *logprobs; /* [rows, k]; an id of -1 ends a row early */
} listed;

static int64_t count_in_row(const listed *self, int64_t row) {
    int64_t count = 0;
    while (row < self->rows && count < self->k && self->ids[row * self->k + count] >= 0)
        count++;
    return count;
}

int64_t lc_listed_count(const lc_rows *rows, int64_t row) {
    return count_in_row(rows->source->state, row);
}

/* Within one row. */
static lc_status read_logprobs(const lc_source *source, int64_t first, int64_t count, void *buffer,
                               lc_error *error) {
    (void)error;
    const listed *self = source->state;
    const int64_t row = first / self->vocab;
    float *values = buffer;
    for (int64_t i = 0; i < count; i++)
        values[i] = -INFINITY;
    for (int64_t i = 0, listed_count = count_in_row(self, row); i < listed_count; i++) {
        const int64_t at = (int64_t)self->ids[row * self->k + i] - first % self->vocab;
        if (at >= 0 && at < count)
            values[at] = (float)self->logprobs[row * self->k + i];
    }
    return LC_OK;
}

/* `ids` has room for a row's, which may be the whole vocabulary. */
static lc_status check_row(const listed *self, int64_t row, double *ids, lc_error *error) {
    const int64_t count = count_in_row(self, row);
    memcpy(ids, self->ids + row * self->k, (size_t)count * sizeof *ids);
    lc_sort_doubles(ids, count);
    double mass = 0;
    for (int64_t i = 0; i < count; i++) {
        mass += exp(self->logprobs[row * self->k + i]);
        if (ids[i] >= LC_MAX_VOCAB || ids[i] != floor(ids[i]) || (i > 0 && ids[i - 1] == ids[i]))
            return lc_fail(error, LC_ERROR_FORMAT,
                           "row %" PRId64 " lists %.15g twice, or it is no token id", row, ids[i]);
    }
    if (count == 0 || mass > 1.02)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the probabilities listed for row %" PRId64
                       " sum to %.3g, so these are not log-probabilities",
                       row, mass);
    return LC_OK;
}

/* Half a step, where every value turns out to be a 16-bit float. */
static double find_relative_slack(const listed *self) {
    uint32_t bits = 0;
    for (int64_t i = 0; i < self->rows * self->k; i++)
        if (self->ids[i] >= 0 && self->logprobs[i] > LC_SUPPRESSED)
            bits |= lc_float_bits((float)self->logprobs[i]);
    const lc_dtype precision = lc_precision_of_bits(bits);
    return precision == LC_DTYPE_F32 ? 0x1p-22 : ldexp(1, -1 - lc_dtype_mantissa_bits(precision));
}

lc_status lc_widen_listed_sequence(lc_sequence *sequence, int64_t vocab, lc_error *error) {
    const lc_rows given = sequence->logits;
    const lc_tensor *ids = lc_record_named(sequence->record, LC_NAME_TOP_IDS);
    if (!ids || !lc_shapes_equal(&ids->shape, &sequence->tensor->shape) ||
        sequence->attention_mask || sequence->gathered)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "top_logprobs needs top_ids of its shape, and no attention_mask");
    const int64_t count = given.count * given.columns;
    listed *self = sequence->derived =
        lc_allocate(1, sizeof *self + (size_t)(2 * count + given.columns) * sizeof(double));
    if (!self)
        return lc_out_of_memory(error);
    static const lc_source_ops ops = {.read = read_logprobs};
    double *entries = (double *)(self + 1);
    *self = (listed){{.dtype = LC_DTYPE_F32, .ops = &ops, .state = self},
                     given.count,
                     given.columns,
                     vocab,
                     0,
                     entries,
                     entries + count};
    LC_TRY(lc_source_read_doubles(&ids->source, given.first, count, self->ids, error));
    LC_TRY(lc_source_read_doubles(given.source, given.first, count, self->logprobs, error));
    for (int64_t row = 0; row < self->rows; row++)
        LC_TRY(check_row(self, row, entries + 2 * count, error));
    self->relative_slack = find_relative_slack(self);
    /* The row of the prompt's last token has no entry. */
    sequence->logits = (lc_rows){&self->source, 0, vocab,
                                 given.count + (sequence->token_count == given.count + 1), vocab};
    return LC_OK;
}

lc_status lc_widen_listed_side(const lc_side *golden, lc_side *port, lc_error *error) {
    for (size_t i = 0; i < golden->sequence_count; i++) {
        if (golden->sequences[i].content == LC_LISTED_TOKENS)
            return lc_fail(error, LC_ERROR_ARGUMENT,
                           "%s: top log-probabilities can only be the port; the golden comes first",
                           golden->label);
        if (i >= port->sequence_count || port->sequences[i].content != LC_LISTED_TOKENS)
            continue;
        const lc_status status = lc_widen_listed_sequence(
            &port->sequences[i], golden->sequences[i].logits.columns, error);
        LC_TRY(lc_dump_name_failure(port->dump, status, error));
    }
    return LC_OK;
}

static double towards(double value, double target, double slack) {
    return value < target ? fmin(value + slack, target) : fmax(value - slack, target);
}

/* Sums of probabilities, with how far rounding may have moved the port's. */
typedef struct bins {
    double divergence, golden_mass, port_mass, port_slack;
} bins;

static void add_listed_token(const listed *port, int64_t id, double log_p, double log_q, bins *sums,
                             lc_row_measure *measure) {
    const double slack = LOGPROB_SLACK + (isfinite(log_q) ? port->relative_slack * fabs(log_q) : 0);
    const double nearest_q = towards(log_q, log_p, slack);
    sums->divergence += lc_mass_divergence(towards(log_p, nearest_q, LOGPROB_SLACK), nearest_q);
    sums->golden_mass += exp(log_p);
    sums->port_mass += exp(log_q);
    sums->port_slack += exp(log_q) * expm1(slack);
    lc_side_measure *side = &measure->sides[LC_PORT];
    if (isnan(log_q) && side->fault == LC_FAULT_NONE) {
        side->fault = LC_FAULT_NAN;
        side->fault_column = (int32_t)id;
    }
    if (log_q > side->top_logit) {
        side->top_logit = log_q;
        side->top = (int32_t)id;
    }
    side->non_finite += !isfinite(log_q);
    if (log_p > LC_SUPPRESSED || log_q > LC_SUPPRESSED) {
        lc_keep_larger(&measure->abs_diff, fabs(log_q - log_p), id);
        lc_keep_larger(&measure->rel_diff,
                       fabs(log_q - log_p) / fmax(fabs(log_p), LC_RELATIVE_FLOOR), id);
    }
}

/* `measure` comes from the golden row against itself. */
static lc_status bound_row(const lc_row_job *job, const lc_row_pair *pair, lc_row_measure *measure,
                           lc_error *error) {
    const listed *port = job->port.source->state;
    measure->sides[LC_PORT] =
        (lc_side_measure){.next_logprob = NAN, .top_logit = -INFINITY, .bits = UINT32_MAX};
    bins sums = {0};
    for (int64_t i = 0, count = count_in_row(port, pair->port_row); i < count; i++) {
        const int64_t id = (int64_t)port->ids[pair->port_row * port->k + i];
        const double log_q = port->logprobs[pair->port_row * port->k + i];
        double logit = -INFINITY;
        if (id < port->vocab)
            LC_TRY(lc_source_read_doubles(job->golden.source,
                                          lc_row_start(&job->golden, pair->golden_row) + id, 1,
                                          &logit, error));
        add_listed_token(port, id, logit - measure->sides[LC_GOLDEN].log_sum, log_q, &sums,
                         measure);
        if (id == pair->next_token)
            measure->sides[LC_PORT].next_logprob = log_q;
    }
    const double unlisted = fmax(1 - sums.golden_mass, 0);
    const double port_rest = towards(fmax(1 - sums.port_mass, 0), unlisted, sums.port_slack);
    const double golden_rest = towards(unlisted, port_rest, sums.golden_mass * LOGPROB_SLACK);
    const bool has_fault = measure->sides[LC_GOLDEN].fault != LC_FAULT_NONE ||
                           measure->sides[LC_PORT].fault != LC_FAULT_NONE;
    measure->kl =
        has_fault ? NAN : sums.divergence + lc_mass_divergence(log(golden_rest), log(port_rest));
    measure->is_lower_bound = true;
    measure->covered_mass = fmin(sums.golden_mass, 1);
    return LC_OK;
}

static lc_status measure_bounds(const lc_measurer *measurer, lc_backend *backend,
                                const lc_measure_job *job, lc_row_measure *measures,
                                lc_error *error) {
    (void)measurer;
    lc_row_pair *pairs = lc_allocate(job->rows.pair_count, sizeof *pairs);
    if (!pairs)
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < job->rows.pair_count; i++)
        pairs[i] = (lc_row_pair){job->rows.pairs[i].golden_row, job->rows.pairs[i].golden_row,
                                 job->rows.pairs[i].next_token};
    lc_measure_job alone = *job;
    alone.rows.port = alone.rows.golden;
    alone.rows.pairs = pairs;
    alone.rows.ranks.count = 0;
    alone.measurer = &lc_tile_measurer;
    lc_status status = lc_measure_rows(backend, &alone, measures, error);
    free(pairs);
    for (int64_t i = 0; i < job->rows.pair_count && status == LC_OK; i++)
        status = bound_row(&job->rows, &job->rows.pairs[i], &measures[i], error);
    return status;
}

const lc_measurer lc_bound_measurer = {measure_bounds};
