#include "host/compare/listed.h"

#include "golden/names.h"
#include "host/compare/parts.h"
#include "host/compare/projected.h"

#include <inttypes.h>
#include <stdlib.h>

/* How far a float32 log-probability, on either side, may be from the true one. The bound takes the
 * most favourable values within that, so rounding cannot push it over the true KL. */
#define LOGPROB_SLACK 1e-5

/* llama-server adds up its softmax in float32, one token after another. Its values were 7e-5 off
 * on a model whose logits were exact, and each token can lose up to half a step of the sum. */
#define FLOAT32_SOFTMAX_SLACK 1e-4
#define LOST_FOR_EACH_TOKEN 0x1p-25

/* A reply may list every token of every row, so only one row is in memory at a time. */
typedef struct listed {
    lc_source source;
    lc_rows logprobs;
    const lc_source *ids; /* laid out alike; an id of -1 ends a row early */
    int64_t vocab;
    double slack, relative_slack, rest_slack;
    int64_t counts[];
} listed;

typedef struct entries {
    double *ids, *logprobs; /* one allocation, at `ids` */
    int64_t count;
} entries;

int64_t lc_listed_count(const lc_rows *rows, int64_t row) {
    return ((const listed *)rows->source->state)->counts[row];
}

/* Free found->ids whatever this returns. */
static lc_status read_entries(const listed *self, int64_t row, int64_t most, entries *found,
                              lc_error *error) {
    *found = (entries){.ids = lc_allocate_unfilled(2 * most, sizeof(double))};
    if (!found->ids)
        return lc_out_of_memory(error);
    found->logprobs = found->ids + most;
    const int64_t start = lc_row_start(&self->logprobs, row);
    LC_TRY(lc_source_read_doubles(self->ids, start, most, found->ids, error));
    while (found->count < most && found->ids[found->count] >= 0)
        found->count++;
    return lc_source_read_doubles(self->logprobs.source, start, found->count, found->logprobs,
                                  error);
}

static lc_status read_logprobs(const lc_source *source, int64_t first, int64_t count, void *buffer,
                               lc_error *error) {
    const listed *self = source->state;
    float *values = buffer;
    for (int64_t i = 0; i < count; i++)
        values[i] = -INFINITY;
    for (int64_t row = first / self->vocab; row * self->vocab < first + count; row++) {
        entries found;
        const lc_status status = read_entries(self, row, self->counts[row], &found, error);
        for (int64_t i = 0; i < found.count && status == LC_OK; i++) {
            const int64_t at = found.ids[i] < (double)self->vocab
                                   ? row * self->vocab + (int64_t)found.ids[i] - first
                                   : -1;
            if (at >= 0 && at < count)
                values[at] = (float)found.logprobs[i];
        }
        free(found.ids);
        LC_TRY(status);
    }
    return LC_OK;
}

/* What the rows have in common. */
typedef struct survey {
    uint8_t *seen; /* a bit for each id, and clear between rows */
    uint32_t bits;
    bool lists_every_token;
} survey;

static lc_status check_row(const listed *self, int64_t row, const entries *found, survey *all,
                           lc_error *error) {
    double mass = 0, last_id = 0;
    for (int64_t i = 0; i < found->count; i++) {
        const double id = found->ids[i];
        if (id >= LC_MAX_VOCAB || id != floor(id) ||
            all->seen[(size_t)id / 8] >> (size_t)id % 8 & 1)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "row %" PRId64 " lists %.15g twice, or it is no token id", row, id);
        all->seen[(size_t)id / 8] |= (uint8_t)(1 << (size_t)id % 8);
        all->bits |=
            found->logprobs[i] > LC_SUPPRESSED ? lc_float_bits((float)found->logprobs[i]) : 0;
        mass += expf((float)found->logprobs[i]);
        last_id = id > last_id ? id : last_id;
    }
    for (int64_t i = 0; i < found->count; i++)
        all->seen[(size_t)found->ids[i] / 8] = 0;
    /* The port's vocabulary may be padded less than the golden's; then its tokens hold all mass. */
    const bool is_whole = found->count == self->logprobs.columns &&
                          last_id + 1 == (double)found->count &&
                          (found->count >= self->vocab ||
                           (found->count > self->vocab / 2 && mass > 1 - LOGPROB_SLACK));
    all->lists_every_token &= is_whole || !found->count;
    /* A whole row may as well hold logits, as with vLLM's --logprobs-mode raw_logits. */
    if (mass > 1.02 && !is_whole)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the probabilities listed for row %" PRId64
                       " sum to %.3g, so these are not log-probabilities",
                       row, mass);
    return LC_OK;
}

static lc_status survey_rows(const lc_sequence *sequence, listed *self, survey *all,
                             lc_error *error) {
    for (int64_t row = 0; row < self->logprobs.count; row++) {
        entries found;
        lc_status status = read_entries(self, row, self->logprobs.columns, &found, error);
        status = status == LC_OK ? check_row(self, row, &found, all, error) : status;
        free(found.ids);
        LC_TRY(status);
        /* Only a server leaves rows out, and never the first that it gives. */
        if (!found.count && (!sequence->prompt_tokens || !row))
            return lc_fail(error, LC_ERROR_FORMAT,
                           "row %" PRId64 " lists no token, so these are not log-probabilities",
                           row);
        self->counts[row] = found.count;
    }
    return LC_OK;
}

lc_status lc_widen_listed_sequence(lc_sequence *sequence, int64_t vocab, lc_error *error) {
    const lc_rows given = sequence->logits;
    const lc_tensor *ids = lc_record_named(sequence->record, LC_NAME_TOP_IDS);
    if (!ids || !lc_shapes_equal(&ids->shape, &sequence->tensor->shape) ||
        sequence->attention_mask || sequence->gathered)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "top_logprobs needs top_ids of its shape, and no attention_mask");
    listed *self = sequence->derived =
        lc_allocate(1, sizeof *self + (size_t)given.count * sizeof *self->counts);
    if (!self)
        return lc_out_of_memory(error);
    static const lc_source_ops ops = {.read = read_logprobs};
    const bool sums_in_float32 = lc_record_metadata(sequence->record, LC_SOFTMAX_KEY) != NULL;
    *self = (listed){{.dtype = LC_DTYPE_F32, .ops = &ops, .state = self},
                     given,
                     &ids->source,
                     vocab,
                     .slack = sums_in_float32 ? FLOAT32_SOFTMAX_SLACK : LOGPROB_SLACK,
                     .rest_slack = sums_in_float32 ? (double)vocab * LOST_FOR_EACH_TOKEN : 0};
    survey all = {.seen = lc_allocate(LC_MAX_VOCAB / 8, 1), .lists_every_token = true};
    const lc_status status =
        all.seen ? survey_rows(sequence, self, &all, error) : lc_out_of_memory(error);
    free(all.seen);
    LC_TRY(status);
    /* Half a step, where every value turns out to be a 16-bit float. */
    const lc_dtype precision = lc_precision_of_bits(all.bits);
    self->relative_slack =
        precision == LC_DTYPE_F32 ? 0x1p-22 : ldexp(1, -1 - lc_dtype_mantissa_bits(precision));
    sequence->lists_every_token = all.lists_every_token;
    self->vocab = all.lists_every_token ? given.columns : vocab;
    sequence->logits = (lc_rows){&self->source, 0, self->vocab, given.count, self->vocab};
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
    const double slack = port->slack + (isfinite(log_q) ? port->relative_slack * fabs(log_q) : 0);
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
static lc_status bound_row(const lc_row_job *job, const lc_row_pair *pair, const entries *found,
                           lc_row_measure *measure, lc_error *error) {
    const listed *port = job->port.source->state;
    measure->sides[LC_PORT] =
        (lc_side_measure){.next_logprob = NAN, .top_logit = -INFINITY, .bits = UINT32_MAX};
    bins sums = {.port_slack = port->rest_slack};
    for (int64_t i = 0; i < found->count; i++) {
        const int64_t id = (int64_t)found->ids[i];
        const double log_q = found->logprobs[i];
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
    const listed *port = job->rows.port.source->state;
    for (int64_t i = 0; i < job->rows.pair_count && status == LC_OK; i++) {
        const lc_row_pair *pair = &job->rows.pairs[i];
        entries found;
        status = read_entries(port, pair->port_row, port->counts[pair->port_row], &found, error);
        status =
            status == LC_OK ? bound_row(&job->rows, pair, &found, &measures[i], error) : status;
        free(found.ids);
    }
    return status;
}

const lc_measurer lc_bound_measurer = {measure_bounds};
