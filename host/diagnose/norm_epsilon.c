/* An RMSNorm with another epsilon scales each row by sqrt((m + e) / (m + e')), where m is its
 * input's mean square. Rounding is unbiased, so over many values even a tiny scale shows. */
#include "host/diagnose/activation_causes.h"

#include <stdlib.h>

enum {
    MAX_ROWS = 256,
    MIN_ROWS = 4
};

/* How many standard errors the scale must stand out, over rows and over channels alike: a rounded
 * weight moves all rows, and a rounded row factor all channels. */
#define SIGNIFICANCE 6.0

typedef struct moments {
    double count, sum, squares;
} moments;

static void add_value(moments *to, double value) {
    to->count++;
    to->sum += value;
    to->squares += value * value;
}

static double mean_of(moments of) {
    return of.sum / of.count;
}

static double variance_of(moments of) {
    return fmax(of.squares / of.count - mean_of(of) * mean_of(of), 0);
}

static bool is_significant(moments of) {
    return fabs(mean_of(of)) > SIGNIFICANCE * sqrt(variance_of(of) / (of.count - 1));
}

typedef struct fit {
    lc_activation *activation;
    const lc_row_errors *input, *output;
    int count;
    int64_t rows[MAX_ROWS];
    double growth[MAX_ROWS], mean_square[MAX_ROWS]; /* port / expected - 1, and m */
    moments *channels;
} fit;

/* Whether output = weight * input / rms, for some weight, in two rows. */
static bool normalises(const fit *self, int64_t row, int64_t other) {
    float *x = lc_fetch_row(self->activation, self->input, LC_GOLDEN, row),
          *y = lc_fetch_row(self->activation, self->output, LC_GOLDEN, row);
    float *u = lc_fetch_row(self->activation, self->input, LC_GOLDEN, other),
          *v = lc_fetch_row(self->activation, self->output, LC_GOLDEN, other);
    const double ratio =
        sqrt(self->input->rows[row].golden_squares / self->input->rows[other].golden_squares);
    double miss = 0, size = 0, likeness = 0;
    for (int64_t i = 0; x && y && u && v && i < self->output->columns; i++) {
        const double a = ratio * y[i] * u[i], b = (double)v[i] * x[i];
        miss += (a - b) * (a - b);
        size += b * b;
        likeness += (double)x[i] * u[i];
    }
    free(x);
    free(y);
    free(u);
    free(v);
    const bool are_distinct = likeness * likeness < 0.9 * self->input->rows[row].golden_squares *
                                                        self->input->rows[other].golden_squares;
    return are_distinct && miss < 0.01 * size;
}

/* Rows whose input is the same on both sides, so that any scale comes from the norm. */
static void choose_rows(fit *self) {
    const double noise = 0.6 * lc_unit_noise(self->input->precision);
    for (int64_t row = 0; row < self->output->count && self->count < MAX_ROWS; row++) {
        const lc_row_error *input = &self->input->rows[row];
        const lc_row_kind group = self->output->rows[row].kind;
        if (group != LC_IMAGE_ROW && group != LC_PADDING_ROW && input->error <= noise &&
            input->golden_squares > 0)
            self->rows[self->count++] = row;
    }
}

/* What a right norm makes of the port's input, as a factor on the golden's output; for free().
 * A tiny error in one of a trained model's huge channels scales the whole row. */
static float *expected_factors(const fit *self, int64_t row) {
    float *golden = lc_fetch_row(self->activation, self->input, LC_GOLDEN, row),
          *factors = lc_fetch_row(self->activation, self->input, LC_PORT, row);
    const lc_row_error *sums = &self->input->rows[row];
    const double scale = sqrt(sums->golden_squares / sums->port_squares);
    for (int64_t i = 0; factors && i < self->input->columns; i++)
        factors[i] = golden && golden[i] != 0 ? (float)(scale * factors[i] / golden[i]) : 0;
    free(golden);
    return factors;
}

static void measure_growth(fit *self, int index) {
    const int64_t row = self->rows[index], columns = self->output->columns;
    float *golden = lc_fetch_row(self->activation, self->output, LC_GOLDEN, row),
          *port = lc_fetch_row(self->activation, self->output, LC_PORT, row),
          *factors = expected_factors(self, row);
    const double smallest = 0.05 * sqrt(self->output->rows[row].golden_squares / (double)columns);
    moments ratios = {0};
    for (int64_t i = 0; golden && port && factors && i < columns; i++) {
        /* A factor far under 1 comes from an input near 0, whose ratio is all noise. */
        if (fabsf(golden[i]) > smallest && factors[i] > 0.5) {
            const double growth = (double)port[i] / golden[i] / factors[i] - 1;
            add_value(&ratios, growth);
            add_value(&self->channels[i], growth);
        }
    }
    free(factors);
    free(golden);
    free(port);
    self->growth[index] = mean_of(ratios);
    self->mean_square[index] = self->input->rows[row].golden_squares / (double)columns;
}

static bool judge(const fit *self) {
    moments rows = {0}, channels = {0}, misses = {0};
    double products = 0, squares = 0;
    for (int i = 0; i < self->count; i++) {
        add_value(&rows, self->growth[i]);
        products += (pow(1 + self->growth[i], -2) - 1) / self->mean_square[i];
        squares += pow(self->mean_square[i], -2);
    }
    for (int64_t i = 0; i < self->output->columns; i++)
        if (self->channels[i].count)
            add_value(&channels, mean_of(self->channels[i]));
    const double change = products / squares, noise = lc_unit_noise(self->output->precision);
    for (int i = 0; i < self->count; i++)
        add_value(&misses, self->growth[i] - (1 / sqrt(1 + change / self->mean_square[i]) - 1));
    /* A trained model's rows differ so much in size that the fit itself spreads them. */
    const bool is_exact = misses.squares < 1e-3 * rows.squares;
    const bool is_real = (is_significant(rows) || is_exact) && is_significant(channels) &&
                         fabs(mean_of(rows)) > fmax(noise / 16, 5e-6);
    /* It must do as well as one constant scale, and be a change between usual epsilons. */
    const bool fits = misses.squares / misses.count <= 1.2 * variance_of(rows) &&
                      misses.squares < 0.25 * rows.squares + misses.count * noise * noise / 16;
    if (!is_real || !fits || fabs(change) < 4e-7 || change < -2e-5 || change > 2e-3)
        return false;
    return lc_add_cause(
        self->activation->walk->result, LC_CAUSE("norm-eps", change),
        "%d rows with equal inputs are scaled by %+.3g%%, as by an epsilon that is %s by %.2g",
        self->count, 100 * mean_of(rows), change > 0 ? "larger" : "smaller", fabs(change));
}

static bool fits_with_input(lc_activation *activation, const lc_row_errors *input) {
    fit self = {.activation = activation, .input = input, .output = lc_last_step(activation)};
    choose_rows(&self);
    if (self.count < MIN_ROWS ||
        !(normalises(&self, self.rows[self.count - 1], self.rows[self.count / 2 - 1]) ||
          normalises(&self, self.rows[1], self.rows[self.count / 2])))
        return false;
    self.channels = lc_allocate_for(activation, input->columns, sizeof *self.channels);
    for (int i = 0; self.channels && i < self.count; i++)
        measure_growth(&self, i);
    const bool fits = self.channels && judge(&self);
    free(self.channels);
    return fits;
}

bool lc_has_other_epsilon(lc_activation *self) {
    const lc_row_errors *output = lc_last_step(self);
    int tried = 0;
    for (const lc_row_errors *input = output;
         input > self->steps && tried < LC_KEPT_STEPS && output->level.worst > 0;) {
        input--;
        if (!lc_are_alike(input, output))
            continue;
        tried++;
        if (fits_with_input(self, input))
            return true;
    }
    return false;
}
