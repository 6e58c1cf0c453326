#include "host/diagnose/row_errors.h"

#include "host/compare/options.h"

#include <stdlib.h>

/* A group needs this many rows for a median of its own. */
#define MIN_GROUP_ROWS 4
#define STEADY_GROUP_ROWS 16

double lc_unit_noise(lc_dtype precision) {
    return fmax(ldexp(1, -1 - lc_dtype_mantissa_bits(precision)), LC_FLOAT32_NOISE);
}

lc_status lc_read_row(const lc_tensor *tensor, int64_t row, int64_t columns, float *values,
                      lc_error *error) {
    return lc_source_read_floats(&tensor->source, row * lc_row_width(tensor), columns, values,
                                 error);
}

/* Takes out the columns that are not finite or, for logits, suppressed on both sides. */
static int64_t keep_ordinary(float *golden, float *port, int64_t columns, bool is_logits,
                             lc_row_error *row) {
    const float lowest = is_logits ? LC_SUPPRESSED : -INFINITY;
    int is_odd = 0;
    for (int64_t i = 0; i < columns; i++)
        is_odd |= !(golden[i] > lowest) | !(port[i] > lowest) | (golden[i] == INFINITY) |
                  (port[i] == INFINITY);
    if (!is_odd)
        return columns;
    int64_t kept = 0;
    for (int64_t i = 0; i < columns; i++) {
        const float g = golden[i], p = port[i];
        if ((g <= lowest && p <= lowest) || (g == INFINITY && p == g && !is_logits))
            continue;
        row->non_finite[LC_GOLDEN] += !isfinite(g);
        row->non_finite[LC_PORT] += !isfinite(p);
        if (isfinite(g) && !isfinite(p))
            row->largest = fmaxf(row->largest, fabsf(g));
        golden[kept] = g;
        port[kept] = p;
        kept += isfinite(g) && isfinite(p);
    }
    return kept;
}

static void sum_row(const float *golden, const float *port, int64_t count, bool is_centred,
                    lc_row_error *row) {
    double g = 0, d = 0, gg = 0, gd = 0, dd = 0;
    float largest = row->largest;
    uint32_t golden_bits = 0, port_bits = 0;
#pragma omp simd reduction(+ : g, d, gg, gd, dd) reduction(max : largest) reduction(| : golden_bits, port_bits)
    for (int64_t i = 0; i < count; i++) {
        const double value = golden[i], diff = (double)port[i] - value;
        g += value;
        d += diff;
        gg += value * value;
        gd += value * diff;
        dd += diff * diff;
        largest = fabsf(golden[i]) > largest ? fabsf(golden[i]) : largest;
        golden_bits |= lc_float_bits(golden[i]);
        port_bits |= lc_float_bits(port[i]);
    }
    const double share = is_centred && count ? 1 / (double)count : 0;
    row->raw_squares = fmax(gg, gg + 2 * gd + dd);
    row->golden_squares = fmax(gg - g * g * share, 0);
    row->diff_squares = fmax(dd - d * d * share, 0);
    row->products = row->golden_squares + gd - g * d * share;
    row->port_squares = 2 * row->products - row->golden_squares + row->diff_squares;
    row->largest = largest;
    row->bits[LC_GOLDEN] = golden_bits;
    row->bits[LC_PORT] = port_bits;
}

static lc_status sum_rows(const lc_walk *walk, lc_row_errors *errors, lc_error *error) {
    const int64_t columns = errors->columns;
    lc_first_failure failure = {0};
#pragma omp parallel num_threads(walk->context->options.threads) if (errors->count * columns >     \
                                                                     1 << 18)
    {
        float *values = lc_allocate(2 * columns, sizeof *values);
#pragma omp for schedule(dynamic, 4)
        for (int64_t i = 0; i < errors->count; i++) {
            lc_row_error *row = &errors->rows[i];
            lc_error cause;
            row->kind = errors->kinds[i] == LC_MARKER_ROW ? LC_TEXT_ROW : errors->kinds[i];
            if (row->kind == LC_PADDING_ROW || lc_has_failed(&failure))
                continue;
            lc_status status = values ? LC_OK : lc_out_of_memory(&cause);
            for (int role = 0; role < LC_ROLE_COUNT && status == LC_OK; role++)
                status =
                    lc_read_row(errors->tensors[role], i, columns, values + role * columns, &cause);
            if (status != LC_OK)
                lc_record_failure(&failure, &cause);
            else
                sum_row(values, values + columns,
                        keep_ordinary(values, values + columns, columns, errors->is_logits, row),
                        errors->is_logits, row);
        }
        free(values);
    }
    return lc_report_failure(&failure, error);
}

static lc_dtype real_precision(const lc_walk *walk, const lc_row_errors *errors, int role) {
    const lc_dtype stored = errors->tensors[role]->source.dtype;
    if (!lc_dtype_is_float(stored) || lc_dtype_size(stored) < sizeof(float))
        return lc_dtype_is_float(stored) ? stored : LC_DTYPE_F32;
    uint32_t bits = 0;
    for (int64_t i = 0; i < errors->count; i++)
        bits |= errors->rows[i].bits[role];
    /* Log-probabilities of 16-bit logits fill all their bits, but a dump may say what it ran in. */
    lc_dtype found = lc_precision_of_bits(bits);
    if (found == LC_DTYPE_F32)
        lc_parse_precision(lc_record_metadata(walk->sides[role], "dtype"), &found);
    return found;
}

/* Rows near zero are measured against a tenth of the usual row. */
static void relate_errors(lc_row_errors *errors, double *scratch) {
    int64_t count = 0;
    for (int64_t i = 0; i < errors->count; i++)
        if (errors->rows[i].kind != LC_PADDING_ROW)
            scratch[count++] = errors->rows[i].golden_squares;
    const double least = 0.01 * lc_upper_median(scratch, count);
    for (lc_row_error *row = errors->rows; row < errors->rows + errors->count; row++) {
        row->error =
            row->diff_squares == 0 ? 0 : sqrt(row->diff_squares / fmax(row->golden_squares, least));
        if (row->non_finite[LC_GOLDEN] || row->non_finite[LC_PORT])
            row->error = INFINITY;
        errors->level.worst = fmax(errors->level.worst, row->error);
    }
}

/* The largest median among the groups, so that a long prompt cannot hide its image. */
static double typical_error(const lc_row_errors *errors, int64_t fewest_rows, double *scratch) {
    double typical = 0;
    for (int group = 0; group <= LC_PADDING_ROW; group++) {
        int64_t count = 0;
        const bool takes_all = group == LC_PADDING_ROW;
        for (const lc_row_error *row = errors->rows; row < errors->rows + errors->count; row++)
            if (takes_all ? row->kind != LC_PADDING_ROW : (int)row->kind == group)
                scratch[count++] = row->error;
        if (takes_all || count >= fewest_rows)
            typical = fmax(typical, lc_upper_median(scratch, count));
    }
    return typical;
}

static lc_dtype coarser(lc_dtype a, lc_dtype b) {
    return lc_unit_noise(a) > lc_unit_noise(b) ? a : b;
}

lc_status lc_measure_row_errors(const lc_walk *walk, lc_row_errors *errors, lc_error *error) {
    const lc_tensor *golden = errors->tensors[LC_GOLDEN];
    errors->columns = lc_min(lc_row_width(golden), lc_row_width(errors->tensors[LC_PORT]));
    errors->count = lc_row_count(golden);
    errors->rows = lc_allocate(errors->count, sizeof *errors->rows);
    if (!errors->rows)
        return lc_out_of_memory(error);
    LC_TRY(sum_rows(walk, errors, error));
    double *scratch = lc_allocate(errors->count, sizeof *scratch);
    if (!scratch)
        return lc_out_of_memory(error);
    relate_errors(errors, scratch);
    errors->level.typical = typical_error(errors, MIN_GROUP_ROWS, scratch);
    errors->steady_typical = typical_error(errors, STEADY_GROUP_ROWS, scratch);
    free(scratch);
    const lc_dtype a = real_precision(walk, errors, LC_GOLDEN),
                   b = real_precision(walk, errors, LC_PORT);
    lc_dtype stated = LC_DTYPE_F32;
    lc_parse_precision(lc_stated_precision(walk), &stated);
    errors->precision = coarser(coarser(a, b), stated);
    return LC_OK;
}
