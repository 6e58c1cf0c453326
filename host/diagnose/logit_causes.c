#include "host/diagnose/logit_causes.h"

#include "host/diagnose/floors.h"
#include "host/diagnose/logit_rows.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ROWS = 128,
    FIXED_COLUMNS = 48,
    TOP_COLUMNS = 16,
    COLUMNS = FIXED_COLUMNS + TOP_COLUMNS
};

/* A fit explains the error when it leaves at most this share of its square. */
#define UNEXPLAINED_SHARE 0.4

typedef struct sampled_row {
    int64_t row;
    double values[LC_ROLE_COUNT][COLUMNS];
} sampled_row;

typedef struct sample {
    lc_walk *walk;
    const lc_row_errors *errors;
    int count;
    sampled_row rows[MAX_ROWS];
    lc_first_failure failure;
} sample;

static int64_t fixed_column(const sample *self, int index) {
    return (2 * index + 1) * self->errors->columns / (2 * (int64_t)FIXED_COLUMNS);
}

/* The top of each sixteenth of the row, which is where a cap shows. */
static void sample_row(sample *self, int64_t row, float *const values[LC_ROLE_COUNT]) {
    sampled_row *sampled = &self->rows[self->count];
    const int64_t columns = self->errors->columns;
    int64_t top = 0;
    for (int i = COLUMNS - 1; i >= 0; i--) {
        int64_t column =
            i < FIXED_COLUMNS ? fixed_column(self, i) : (i - FIXED_COLUMNS) * columns / TOP_COLUMNS;
        for (int64_t other = column;
             i >= FIXED_COLUMNS && other < (i - FIXED_COLUMNS + 1) * columns / TOP_COLUMNS; other++)
            column = values[LC_GOLDEN][other] > values[LC_GOLDEN][column] ? other : column;
        top = values[LC_GOLDEN][column] > values[LC_GOLDEN][top] ? column : top;
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            sampled->values[role][i] = values[role][column];
    }
    for (int i = 0; i < COLUMNS; i++) /* A suppressed column gives way to the top one. */
        if (sampled->values[LC_GOLDEN][i] <= LC_SUPPRESSED ||
            sampled->values[LC_PORT][i] <= LC_SUPPRESSED)
            for (int role = 0; role < LC_ROLE_COUNT; role++)
                sampled->values[role][i] = values[role][top];
    sampled->row = row;
    self->count++;
}

/* Text rows where there are enough: a real model's image rows amplify noise. */
static lc_status draw_sample(sample *self, lc_error *error) {
    const lc_row_errors *errors = self->errors;
    int64_t text_rows = 0, seen = 0;
    for (int64_t row = 0; row < errors->count; row++)
        text_rows += errors->rows[row].kind == LC_TEXT_ROW;
    const int64_t step = lc_divide_up(text_rows >= 8 ? text_rows : errors->count, MAX_ROWS);
    float *buffer = lc_allocate(2 * errors->columns, sizeof *buffer);
    float *const values[LC_ROLE_COUNT] = {buffer, buffer ? buffer + errors->columns : NULL};
    lc_status status = buffer ? LC_OK : lc_out_of_memory(error);
    for (int64_t row = 0; row < errors->count && status == LC_OK; row++) {
        const lc_row_error *measured = &errors->rows[row];
        if (measured->kind == LC_PADDING_ROW || (text_rows >= 8 && measured->kind != LC_TEXT_ROW) ||
            seen++ % step || isinf(measured->error))
            continue;
        for (int role = 0; role < LC_ROLE_COUNT && status == LC_OK; role++)
            status = lc_read_row(errors->tensors[role], row, errors->columns, values[role], error);
        if (status == LC_OK)
            sample_row(self, row, values);
    }
    free(buffer);
    return status;
}

typedef double (*curve)(double logit, double parameter);

static double scaled(double logit, double scale) {
    return logit * scale;
}

static double capped(double logit, double cap) {
    return cap * tanh(logit / cap);
}

static double centred_squares(const double *values, int count) {
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    for (int i = 0; i < count; i++)
        squares += (values[i] - sum / count) * (values[i] - sum / count);
    return squares;
}

/* What is left when the curve is applied to one side. Each row may have a constant of its own. */
static double misfit(const sample *self, int role, curve apply, double parameter) {
    double total = 0;
    for (const sampled_row *row = self->rows; row < self->rows + self->count; row++) {
        double misses[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            misses[i] = row->values[!role][i] - apply(row->values[role][i], parameter);
        total += centred_squares(misses, COLUMNS);
    }
    return total;
}

/* A ternary search over the parameter's logarithm. */
static double best_parameter(const sample *self, int role, curve apply, double low, double high) {
    for (int round = 0; round < 40; round++) {
        const double a = low * cbrt(high / low), b = high / cbrt(high / low);
        if (misfit(self, role, apply, a) < misfit(self, role, apply, b))
            high = b;
        else
            low = a;
    }
    return sqrt(low * high);
}

static bool explains(const sample *self, double left) {
    const double before = misfit(self, LC_GOLDEN, scaled, 1);
    const double spread =
        fmax(misfit(self, LC_GOLDEN, scaled, 0), misfit(self, LC_PORT, scaled, 0));
    const double noise = lc_unit_noise(self->errors->precision),
                 floor = self->errors->floor.typical;
    return left < UNEXPLAINED_SHARE * before && left <= floor * floor * spread &&
           before - left > 4 * noise * noise * spread;
}

static bool is_on_a_curve(sample *self) {
    lc_diagnosis *result = self->walk->result;
    const double scale = best_parameter(self, LC_GOLDEN, scaled, 1e-3, 1e3);
    const double caps[LC_ROLE_COUNT] = {best_parameter(self, LC_GOLDEN, capped, 1, 1e3),
                                        best_parameter(self, LC_PORT, capped, 1, 1e3)};
    const double after_cap[LC_ROLE_COUNT] = {misfit(self, LC_GOLDEN, capped, caps[LC_GOLDEN]),
                                             misfit(self, LC_PORT, capped, caps[LC_PORT])};
    const int role = after_cap[LC_PORT] < after_cap[LC_GOLDEN] ? LC_PORT : LC_GOLDEN;
    const double after_scale = misfit(self, LC_GOLDEN, scaled, scale);
    if (after_scale <= after_cap[role])
        return explains(self, after_scale) &&
               lc_add_cause(result, LC_CAUSE("logit-scale", 1 / scale),
                            "the port is the golden divided by %.3f, as by a temperature",
                            1 / scale);
    return explains(self, after_cap[role]) &&
           lc_add_cause(result, LC_CAUSE("softcap", caps[role]),
                        "the %s is c * tanh(x / c) of the %s, with c = %.3g", lc_role_name(!role),
                        lc_role_name(role), caps[role]);
}

/* The median relative error of the sampled rows against port rows this far on. */
static double error_at_shift(sample *self, int64_t shift) {
    const lc_tensor *port = self->errors->tensors[LC_PORT];
    const int64_t port_rows = lc_row_count(port);
    double errors[MAX_ROWS];
    int count = 0;
    for (const sampled_row *row = self->rows; row < self->rows + self->count;
         row += 1 + self->count / 16) {
        if (row->row + shift < 0 || row->row + shift >= port_rows)
            continue;
        double golden[FIXED_COLUMNS], misses[FIXED_COLUMNS];
        int columns = 0;
        for (int i = 0; i < FIXED_COLUMNS; i++) {
            lc_error cause;
            double value = NAN;
            if (lc_source_read_doubles(
                    &port->source, (row->row + shift) * lc_row_width(port) + fixed_column(self, i),
                    1, &value, &cause) != LC_OK)
                lc_record_failure(&self->failure, &cause);
            golden[columns] = row->values[LC_GOLDEN][i];
            misses[columns] = value - golden[columns];
            columns += value > LC_SUPPRESSED;
        }
        const double error =
            sqrt(centred_squares(misses, columns) / centred_squares(golden, columns));
        errors[count++] = isnan(error) ? INFINITY : error;
    }
    return count ? lc_upper_median(errors, count) : INFINITY;
}

static bool has_shifted_rows(sample *self) {
    const double unshifted = error_at_shift(self, 0);
    for (int shift = -LC_MAX_ROW_SHIFT;
         shift <= LC_MAX_ROW_SHIFT && !lc_is_within_floor(self->errors); shift++) {
        const double error = error_at_shift(self, shift);
        if (error <= self->errors->floor.typical && 4 * error < unshifted)
            return lc_add_cause(
                self->walk->result,
                LC_CAUSE(abs(shift) == 1 ? "rows-off-by-one" : "rows-shifted", shift),
                "the golden's row t is the port's row t %c %d: the error falls from %.2g to %.2g",
                shift < 0 ? '-' : '+', abs(shift), unshifted, error);
    }
    return false;
}

static bool has_broken_row(sample *self) {
    const lc_row_errors *errors = self->errors;
    for (int64_t i = 0; i < errors->count; i++) {
        const lc_row_error *row = &errors->rows[i];
        const int role = row->non_finite[LC_GOLDEN] ? LC_GOLDEN : LC_PORT;
        if (row->non_finite[role])
            return lc_add_cause(
                self->walk->result,
                LC_CAUSE(row->kind == LC_IMAGE_ROW ? "nan-image-row" : "nan-text-row", (double)i),
                "row %" PRId64 " of the %s has %d values that are not finite", i,
                lc_role_name(role), row->non_finite[role]);
    }
    return false;
}

lc_status lc_explain_logits(lc_walk *walk, const lc_row_errors *errors, lc_error *error) {
    static bool (*const detectors[])(sample * self) = {has_broken_row, has_shifted_rows,
                                                       is_on_a_curve};
    if (errors->level.worst == 0)
        return LC_OK;
    sample *self = lc_allocate(1, sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    self->walk = walk;
    self->errors = errors;
    lc_status status = draw_sample(self, error);
    for (size_t i = 0; status == LC_OK && i < LC_COUNT_OF(detectors) && !detectors[i](self); i++)
        continue;
    if (status == LC_OK)
        status = lc_report_failure(&self->failure, error);
    free(self);
    return status;
}
