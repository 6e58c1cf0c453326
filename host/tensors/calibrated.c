#include "host/tensors/calibrated.h"

#include "host/tensors/quantised.h"

#include <stdlib.h>

/* Of the squared errors over the squared bounds, of which rounding alone has a third. A zero point
 * that is off by one has about 3. */
#define MOST_IN_A_TENSOR 2
#define MOST_IN_A_GROUP 8

#define FITS 4          /* rows and columns are fitted in turn */
#define MOST_GAIN 16    /* of all factors together; more is a lost scale */
#define MOST_SPREAD 0.1 /* of the logarithms, between a norm's factors and a matrix's */
#define LARGEST_ROUTER (1 << 23)

struct lc_factors {
    float *values;
    int64_t count;
    int power; /* with which a vector that takes them up shows them */
};

typedef struct fit {
    lc_tensor_pair pair;
    const lc_encoding *encoding;
    int64_t rows, width;
    float top; /* of the whole reference, as the last sweep found it */
    float *row_factors, *column_factors;
    float *reference, *port, *later; /* one row each; `later` are the encoding's columns */
    double *products, *squares;      /* for each column */
} fit;

typedef struct verdict {
    double errors, bounds;
    bool has_bad_group;
} verdict;

static float find_top(const float *values, int64_t count) {
    float top = 0;
    for (int64_t i = 0; i < count; i++)
        top = fabsf(values[i]) > top ? fabsf(values[i]) : top;
    return top;
}

/* Makes the reference's row what the quantiser saw, and adds it to the next fit of the columns. */
static void rescale_row(fit *self, int64_t row) {
    double products = 0, squares = 0;
    for (int64_t i = 0; i < self->width; i++) {
        const double scaled = self->reference[i] * self->column_factors[i];
        products += scaled * self->port[i];
        squares += scaled * scaled;
    }
    const float factor = self->row_factors[row] = products > 0 ? (float)(products / squares) : 1;
    for (int64_t i = 0; i < self->width; i++) {
        const double scaled = self->reference[i] * factor;
        self->products[i] += scaled * self->port[i];
        self->squares[i] += scaled * scaled;
        self->reference[i] = (float)scaled * self->column_factors[i] / self->later[i];
        self->port[i] /= self->later[i];
    }
}

static void judge_row(const fit *self, verdict *all) {
    const lc_encoding *encoding = self->encoding;
    const int64_t group = encoding->group ? encoding->group : self->width, span = encoding->span;
    for (int64_t first = 0; first < self->width; first += group) {
        const int64_t end = lc_min(first + group, self->width);
        const float top = find_top(self->reference + first, end - first);
        const float extra =
            encoding->limit.of_span *
            (span ? find_top(self->reference + first / span * span, span) : self->top);
        double errors = 0, bounds = 0;
        for (int64_t i = first; i < end; i++) {
            const double error = self->port[i] - self->reference[i],
                         bound = lc_error_bound(&encoding->limit, fabsf(self->reference[i]), top) +
                                 extra;
            errors += error * error;
            bounds += bound * bound;
        }
        all->has_bad_group |= !(errors <= MOST_IN_A_GROUP * bounds);
        all->errors += errors;
        all->bounds += bounds;
    }
}

static double mean_log(const float *factors, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += logf(factors[i]);
    return sum / (double)count;
}

static lc_status sweep(fit *self, bool *passes, lc_error *error) {
    const bool rescales = self->encoding->method == LC_RESCALED;
    verdict all = {0};
    float top = 0;
    for (int64_t row = 0; row < self->rows; row++) {
        LC_TRY(lc_source_read_floats(&self->pair.reference->source, row * self->width, self->width,
                                     self->reference, error));
        LC_TRY(lc_source_read_floats(&self->pair.port->source, row * self->width, self->width,
                                     self->port, error));
        if (rescales)
            rescale_row(self, row);
        top = fmaxf(top, find_top(self->reference, self->width));
        judge_row(self, &all);
    }
    self->top = top;
    for (int64_t i = 0; i < self->width && rescales; i++) {
        self->column_factors[i] =
            self->products[i] > 0 ? (float)(self->products[i] / self->squares[i]) : 1;
        self->products[i] = self->squares[i] = 0;
    }
    const double gain = rescales ? mean_log(self->row_factors, self->rows) +
                                       mean_log(self->column_factors, self->width)
                                 : 0;
    *passes = !all.has_bad_group && all.errors <= MOST_IN_A_TENSOR * all.bounds &&
              fabs(gain) < log(MOST_GAIN);
    return LC_OK;
}

/* Takes over *values. */
static lc_status keep_factors(lc_moved_scales *moved, float **values, int64_t count, int power,
                              lc_error *error) {
    struct lc_factors *items = lc_grow(moved->items, moved->count, sizeof *items);
    if (!items)
        return lc_out_of_memory(error);
    moved->items = items;
    items[moved->count++] = (struct lc_factors){*values, count, power};
    *values = NULL;
    return LC_OK;
}

static void let_pass(lc_tensor_result *result, lc_method method) {
    result->passed = true;
    result->method = method;
    result->reason[0] = '\0';
    result->state.bad = result->mismatch_count = 0;
    result->mistake = (lc_mistake){0};
}

static lc_status judge(fit *self, lc_moved_scales *moved, lc_tensor_result *result,
                       lc_error *error) {
    const lc_encoding *encoding = self->encoding;
    for (int64_t i = 0; i < self->width; i++)
        self->column_factors[i] = self->later[i] = 1;
    if (encoding->columns)
        LC_TRY(lc_source_read_floats(encoding->columns, 0, self->width, self->later, error));
    bool passes = false;
    for (int i = 0; i < (encoding->method == LC_RESCALED ? FITS : 2) && !passes; i++)
        LC_TRY(sweep(self, &passes, error));
    if (passes)
        let_pass(result, encoding->method);
    if (!passes || encoding->method != LC_RESCALED)
        return LC_OK;
    LC_TRY(keep_factors(moved, &self->row_factors, self->rows, 1, error));
    return keep_factors(moved, &self->column_factors, self->width, -1, error);
}

lc_status lc_judge_calibrated(lc_tensor_pair pair, lc_moved_scales *moved, lc_tensor_result *result,
                              lc_error *error) {
    const int64_t width = result->shape.sizes[result->shape.rank - 1], rows = result->count / width;
    float *values = lc_allocate(3 * width, sizeof *values);
    double *sums = lc_allocate(2 * width, sizeof *sums);
    fit self = {pair,
                lc_encoding_of(&pair.port->source),
                rows,
                width,
                .row_factors = lc_allocate(rows, sizeof(float)),
                .column_factors = lc_allocate(width, sizeof(float))};
    lc_status status =
        values && sums && self.row_factors && self.column_factors ? LC_OK : lc_out_of_memory(error);
    if (status == LC_OK) {
        self.reference = values, self.port = values + width, self.later = values + 2 * width;
        self.products = sums, self.squares = sums + width;
        status = judge(&self, moved, result, error);
    }
    free(values);
    free(sums);
    free(self.row_factors);
    free(self.column_factors);
    return status;
}

/* An unquantised tensor that may have taken up some factors along its last axis. */
typedef struct absorber {
    float *reference, *port;
    int64_t count, width;
    int power;     /* 1 for a vector; -1 for a router, which takes what a matrix does */
    double offset; /* 1 for norms that multiply by 1 + w */
} absorber;

/* The standard deviation of log(port / reference) in the first values, after dividing by any
 * `factors`. NaN where a sign has changed, and where the mean is beyond belief. */
static double spread_of_logs(const absorber *self, int64_t count,
                             const struct lc_factors *factors) {
    double sum = 0, squares = 0, used = 0;
    for (int64_t i = 0; i < count; i++) {
        const double reference = self->reference[i] + self->offset,
                     port = self->port[i] + self->offset;
        if (reference == 0 && port == 0)
            continue;
        const double value =
            log(port / reference) -
            (factors ? self->power * factors->power * log((double)factors->values[i % self->width])
                     : 0);
        sum += value;
        squares += value * value;
        used++;
    }
    return fabs(sum / used) < log(MOST_GAIN)
               ? sqrt(fmax(squares / used - sum * sum / (used * used), 0))
               : NAN;
}

static bool has_absorbed(const absorber *self, const lc_moved_scales *moved) {
    const double limit = fmin(MOST_SPREAD, spread_of_logs(self, self->count, NULL) / 2);
    for (const struct lc_factors *each = moved->items; each < moved->items + moved->count; each++)
        if (each->count == self->width && spread_of_logs(self, self->width, each) < limit &&
            spread_of_logs(self, self->count, each) < limit)
            return true;
    return false;
}

lc_status lc_judge_absorbed(lc_tensor_pair pair, const lc_moved_scales *moved,
                            lc_tensor_result *result, lc_error *error) {
    const int rank = result->shape.rank;
    if (rank < 1 || rank > 2 || result->port_encoding || result->count > LARGEST_ROUTER)
        return LC_OK;
    absorber self = {.count = result->count,
                     .width = result->shape.sizes[rank - 1],
                     .power = rank == 1 ? 1 : -1};
    lc_status status = lc_tensor_read_floats(pair.reference, &self.reference, error);
    status = status == LC_OK ? lc_tensor_read_floats(pair.port, &self.port, error) : status;
    for (int offset = 0; status == LC_OK && offset <= (rank == 1) && !result->passed; offset++) {
        self.offset = offset;
        if (has_absorbed(&self, moved))
            let_pass(result, LC_RESCALED);
    }
    free(self.reference);
    free(self.port);
    return status;
}

void lc_free_moved_scales(lc_moved_scales *moved) {
    for (size_t i = 0; i < moved->count; i++)
        free(moved->items[i].values);
    free(moved->items);
}
