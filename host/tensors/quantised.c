/* One pass reads both sides, holds each value to its bound, and gathers the report's figures. */
#include "host/tensors/quantised.h"

#include "core/dtype.h"
#include "core/widened.h"

#include <inttypes.h>
#include <stdlib.h>

#define PIECE_VALUES 8192 /* so that a piece's three arrays stay in the second-level cache */
#define INFINITY_BITS 0x7f800000U

/* Magnitudes are kept as their bits, whose largest a vector loop can find, and in which NaN wins.
 */
typedef struct sums {
    double reference, port, products, errors, bounds; /* of squares */
    uint32_t top, largest_error, largest_share;
    int32_t excess; /* the bits of the most by which an error is over its bound */
    int64_t bad;
} sums;

typedef struct sweep {
    lc_tensor_pair pair;
    const lc_encoding *encoding;
    int64_t width;
    float allowance; /* for the span, where that is the whole tensor */
    sums all;
    lc_diff_state state;
} sweep;

typedef struct piece {
    float *reference, *port, *bounds; /* one allocation */
    int64_t count;
    const char *next; /* the stored original's next piece, which need not exist */
    int64_t value_bytes;
} piece;

LC_INLINED uint32_t larger(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

LC_INLINED float find_top(const float *values, int64_t count) {
    uint32_t top = 0;
#pragma omp simd reduction(max : top)
    for (int64_t i = 0; i < count; i++)
        top = larger(top, lc_float_bits(values[i]) & INT32_MAX);
    return lc_float_from_bits(top);
}

LC_INLINED void bound_group(const lc_error_limit *limit, const float *restrict values,
                            int64_t count, float extra, float *restrict bounds) {
    const float top = find_top(values, count);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        bounds[i] = lc_error_bound(limit, fabsf(values[i]), top) + extra;
}

/* The usual lengths are spelled out, since a loop of unknown length would spend them on its set-up.
 */
LC_INLINED void bound_span(const sweep *self, const float *values, int64_t count, float *bounds) {
    const lc_error_limit limit = self->encoding->limit;
    const int64_t group = self->encoding->group ? self->encoding->group : count;
    const float extra =
        self->encoding->span > group ? limit.of_span * find_top(values, count) : self->allowance;
    for (int64_t at = 0; at < count; at += group) {
        const int64_t length = lc_min(group, count - at);
        if (length == 16)
            bound_group(&limit, values + at, 16, extra, bounds + at);
        else if (length == 32)
            bound_group(&limit, values + at, 32, extra, bounds + at);
        else
            bound_group(&limit, values + at, length, extra, bounds + at);
    }
}

LC_INLINED float share_of(float error, float reference) {
    const float magnitude = fabsf(reference);
    return error / lc_float_from_bits(lc_float_bits(magnitude) |
                                      ((0U - (magnitude == 0)) & lc_float_bits(LC_RELATIVE_FLOOR)));
}

LC_INLINED void measure_loop(const sweep *self, const piece *part, sums *found) {
    const int64_t span =
        self->encoding->span > self->encoding->group ? self->encoding->span : self->width;
    for (int64_t at = 0; at < part->count; at += span) {
        /* Otherwise memory would rest during all of this arithmetic. */
        for (int64_t byte = 0; byte < span * part->value_bytes; byte += 64)
            __builtin_prefetch(part->next + at * part->value_bytes + byte, 0, 2);
        bound_span(self, part->reference + at, span, part->bounds + at);
    }
    const float *restrict original = part->reference, *restrict decoded = part->port,
                          *restrict allowed = part->bounds;
    float reference = 0, products = 0, errors = 0, bounds = 0;
    uint32_t top = 0, largest_error = 0, largest_share = 0;
    int32_t excess = 0, bad = 0;
#pragma omp simd reduction(+ : reference, products, errors, bounds, bad) reduction(max : top, largest_error, largest_share, excess)
    for (int64_t i = 0; i < part->count; i++) {
        const float error = fabsf(decoded[i] - original[i]);
        const int32_t over = (int32_t)lc_float_bits(error - allowed[i]);
        reference += original[i] * original[i];
        products += original[i] * decoded[i];
        errors += error * error;
        bounds += allowed[i] * allowed[i];
        top = larger(top, lc_float_bits(original[i]) & INT32_MAX);
        largest_error = larger(largest_error, lc_float_bits(error));
        largest_share = larger(largest_share, lc_float_bits(share_of(error, original[i])));
        excess = over > excess ? over : excess;
        bad += over > 0;
    }
    *found = (sums){reference,     (double)errors + 2.0 * products - reference,
                    products,      errors,
                    bounds,        top,
                    largest_error, largest_share,
                    excess,        bad};
}
LC_WIDENED(measure_piece, measure_loop, (const sweep *self, const piece *part, sums *found),
           (self, part, found))

/* Of equal peaks the first counts, whichever thread comes first. */
static bool may_raise(const lc_diff_peak *peak, uint32_t bits, int64_t first) {
    const double value = lc_float_from_bits(bits);
    return value > peak->value || (value == peak->value && first < peak->index);
}

/* Looks for places only in the few pieces that hold a new one. */
static void add_piece(sweep *self, const piece *part, int64_t first, const sums *found) {
    lc_diff_state *state = &self->state;
    bool seeks_error = may_raise(&state->abs_diff, found->largest_error, first),
         seeks_share = may_raise(&state->rel_diff, found->largest_share, first);
    bool seeks_bad = found->bad && first < state->first_bad;
    for (int64_t i = 0; i < part->count && (seeks_error || seeks_share || seeks_bad); i++) {
        const float error = fabsf(part->port[i] - part->reference[i]),
                    share = share_of(error, part->reference[i]);
        if (seeks_error && lc_float_bits(error) == found->largest_error)
            state->abs_diff = (lc_diff_peak){error, first + i}, seeks_error = false;
        if (seeks_share && lc_float_bits(share) == found->largest_share)
            state->rel_diff = (lc_diff_peak){share, first + i}, seeks_share = false;
        if (seeks_bad && error > part->bounds[i])
            state->first_bad = first + i, seeks_bad = false;
    }
    sums *all = &self->all;
    *all = (sums){all->reference + found->reference,
                  all->port + found->port,
                  all->products + found->products,
                  all->errors + found->errors,
                  all->bounds + found->bounds,
                  larger(all->top, found->top),
                  larger(all->largest_error, found->largest_error),
                  0,
                  (int32_t)lc_max(all->excess, found->excess),
                  all->bad + found->bad};
}

static lc_status check_piece(sweep *self, lc_window *window, piece *part, int64_t first,
                             lc_error *error) {
    if (!part->reference)
        return lc_out_of_memory(error);
    const void *stored;
    LC_TRY(lc_move_window(window, first, part->count, &stored, error));
    lc_convert_to_float(window->source->dtype, stored, part->count, part->reference);
    part->value_bytes = (int64_t)lc_dtype_size(window->source->dtype);
    part->next = (const char *)stored + part->count * part->value_bytes;
    LC_TRY(lc_source_read(&self->pair.port->source, first, part->count, part->port, error));
    sums found;
    measure_piece(self, part, &found);
#pragma omp critical(lc_quantised_sums)
    add_piece(self, part, first, &found);
    return LC_OK;
}

static lc_status run_sweep(sweep *self, int threads, lc_error *error) {
    const int64_t total = lc_shape_count(&self->pair.port->shape);
    const int64_t step = lc_max(PIECE_VALUES / self->width, 1) * self->width;
    self->all = (sums){0};
    self->state = lc_empty_diff_state();
    lc_first_failure failure = {0};
#pragma omp parallel num_threads(threads) if (total > 16 * step)
    {
        float *values = lc_allocate_unfilled(3 * step, sizeof *values);
        lc_window window = lc_open_window(&self->pair.reference->source);
#pragma omp for schedule(dynamic, 64)
        for (int64_t first = 0; first < total; first += step) {
            piece part = {values, values ? values + step : NULL, values ? values + 2 * step : NULL,
                          .count = lc_min(step, total - first)};
            lc_error cause;
            if (!lc_has_failed(&failure) &&
                check_piece(self, &window, &part, first, &cause) != LC_OK)
                lc_record_failure(&failure, &cause);
        }
        lc_close_window(&window);
        free(values);
    }
    return lc_report_failure(&failure, error);
}

static lc_status report(const sweep *self, lc_tensor_result *result, lc_error *error) {
    lc_diff_state *state = &result->state;
    *state = self->state;
    state->reference_squares = self->all.reference;
    state->port_squares = fmax(self->all.port, 0);
    state->products = self->all.products;
    state->diff_squares = self->all.errors;
    state->bad = self->all.bad;
    result->was_compared = true;
    result->count = lc_shape_count(&result->shape);
    result->passing_atol = state->abs_diff.value;
    /* An error that is spread evenly up to its bound has a third of the bound's square. */
    result->explained_l2 = sqrt(self->all.bounds / 3 / self->all.reference);
    lc_summarise_norms(result);
    if (!state->bad)
        return LC_OK;
    lc_fail_tensor(result, "%" PRId64 " values are further off than %s explains", state->bad,
                   self->encoding->name);
    lc_mismatch *mismatch = &result->mismatches[result->mismatch_count++];
    mismatch->index = state->first_bad;
    LC_TRY(lc_read_element(self->pair.reference, mismatch->index, &mismatch->reference, error));
    return lc_read_element(self->pair.port, mismatch->index, &mismatch->port, error);
}

lc_status lc_judge_rounding(lc_tensor_pair pair, int threads, lc_tensor_result *result,
                            lc_error *error) {
    const lc_shape *shape = &pair.port->shape;
    sweep self = {pair, lc_encoding_of(&pair.port->source), .width = shape->sizes[shape->rank - 1]};
    LC_TRY(run_sweep(&self, threads, error));
    if (self.all.largest_error >= INFINITY_BITS)
        return LC_OK;
    /* The tensor's range is known only now. It nearly always settles the matter without a second
     * pass. */
    if (self.all.bad && !self.encoding->span) {
        self.allowance = self.encoding->limit.of_span * lc_float_from_bits(self.all.top);
        if (lc_float_from_bits((uint32_t)self.all.excess) > self.allowance)
            LC_TRY(run_sweep(&self, threads, error));
        else
            self.all.bad = 0;
    }
    return report(&self, result, error);
}
