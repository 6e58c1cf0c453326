#include "host/diagnose/onset.h"

#include <inttypes.h>

/* Rounding errors grow slowly along a prompt, so only the rows next to the onset are compared. */
#define SPAN 96
#define LEAST_ROWS_BEFORE 6
#define LEAST_ROWS_AFTER 4
#define SMALLEST_WINDOW 16

/* docs/internals/accuracy.md gives the healthy runs that stay under these. */
#define SIGNIFICANCE 6.0
#define PLAIN_RISE 3.0
#define FAINT_RISE 1.4
#define LEAST_OTHER_CUTS 6

/* The logarithms of some rows' errors. */
typedef struct sample {
    double count, mean, variance;
} sample;

/* Image rows carry another tower's noise. */
static sample sample_rows(const lc_row_errors *errors, int64_t row, int direction) {
    const double least = 0.01 * lc_unit_noise(errors->precision);
    double count = 0, sum = 0, squares = 0;
    for (; row >= 0 && row < errors->count && count < SPAN; row += direction) {
        const lc_row_error *each = &errors->rows[row];
        if (each->kind == LC_PADDING_ROW || each->kind == LC_IMAGE_ROW)
            continue;
        const double value = log(fmax(each->error, least));
        count++;
        sum += value;
        squares += value * value;
    }
    return (sample){count, sum / count, fmax(squares - sum * sum / count, 0) / (count - 1)};
}

typedef struct cut {
    double before, after; /* geometric means */
    bool is_significant, is_full;
} cut;

static cut cut_at(const lc_row_errors *errors, int64_t row) {
    const sample before = sample_rows(errors, row - 1, -1), after = sample_rows(errors, row, 1);
    if (before.count < LEAST_ROWS_BEFORE || after.count < LEAST_ROWS_AFTER)
        return (cut){.before = 1, .after = 1};
    const double spread = sqrt(before.variance / before.count + after.variance / after.count);
    return (cut){exp(before.mean), exp(after.mean),
                 after.mean - before.mean > SIGNIFICANCE * spread,
                 before.count == SPAN && 2 * after.count >= SPAN};
}

/* A change of subject moves a healthy port's error too. So a faint rise must be far over all that
 * this port shows at earlier rows. */
static bool stands_alone(const lc_row_errors *errors, int64_t onset, double rise) {
    int count = 0;
    for (int64_t row = onset - SPAN; row >= 2 * (int64_t)SPAN; row -= SPAN / 2, count++) {
        const cut other = cut_at(errors, row);
        if (2 * fabs(log(other.after / other.before)) > log(rise))
            return false;
    }
    return count >= LEAST_OTHER_CUTS;
}

/* What comes before an image's end sees no image, and so has less noise than what follows. */
static bool is_near_an_image(const lc_row_errors *errors, int64_t row) {
    for (int64_t i = lc_max(row - SPAN, 0); i < lc_min(row + SPAN, errors->count); i++)
        if (errors->rows[i].kind == LC_IMAGE_ROW)
            return true;
    return false;
}

static bool blame_at(lc_walk *walk, const lc_row_errors *errors, const lc_row_errors *before,
                     int64_t row, bool is_decoding) {
    const cut own = cut_at(errors, row);
    const cut given = before ? cut_at(before, row) : (cut){.before = 1, .after = 1};
    const double unit = lc_unit_noise(errors->precision);
    const double rise = own.after / own.before / fmax(given.after / given.before, 1);
    /* Rows that are exact, as where both sides share their kernels, tell nothing of the noise. */
    if (!own.is_significant || own.before < 0.1 * unit || own.after < 2 * unit)
        return false;
    if (rise < PLAIN_RISE &&
        (rise < FAINT_RISE || is_decoding || !own.is_full || !stands_alone(errors, row, rise)))
        return false;
    lc_diagnosis *result = walk->result;
    result->pattern = is_decoding ? "starts-at-decode" : "starts-at-row";
    lc_blame_stage(result, errors->tensors[LC_GOLDEN]->name,
                   "the error is within the noise of %s, but steps up from %.2g to %.2g at row "
                   "%" PRId64 "%s",
                   lc_dtype_name(errors->precision), own.before, own.after, row,
                   is_decoding ? ", where decoding starts" : "");
    lc_add_message(&result->candidates, "%s",
                   is_decoding ? "the KV cache, or the positions or the mask while decoding"
                               : "a sliding window, or a chunk of the prefill, that ends there");
    return true;
}

bool lc_blame_onset(lc_walk *walk, const lc_row_errors *errors, const lc_row_errors *before) {
    /* The error steps up from a near tie too, since later rows attend to it. */
    if (walk->has_seen_near_ties)
        return false;
    int64_t first = 0, decoded = 0;
    while (first < errors->count && errors->rows[first].kind == LC_PADDING_ROW)
        first++;
    while (decoded < errors->count && errors->rows[decoded].kind != LC_DECODED_ROW)
        decoded++;
    if (decoded < errors->count && blame_at(walk, errors, before, decoded, true))
        return true;
    for (int64_t size = SMALLEST_WINDOW; first + size < errors->count; size *= 2)
        if (!is_near_an_image(errors, first + size) &&
            blame_at(walk, errors, before, first + size, false))
            return true;
    return false;
}
