/* Deepstack features are added to the image rows between layers, where no module's output shows it.
 * A feature is any earlier tensor with one row for each image row. */
#include "host/diagnose/activation_causes.h"
#include "host/diagnose/row_patterns.h"

#include <stdlib.h>

enum {
    MAX_ROWS = 32
};

/* Cosines, summed over rows. */
typedef struct evidence {
    double rows;
    double dropped, doubled, added;
    double slope;
} evidence;

/* If the golden is w * (x + f) / rms and the port is w * (x + share * f) / rms, for any weight w or
 * no norm at all, then port * (x + f) and golden * (x + share * f) are parallel. */
static double parallelism(float *const rows[4], int64_t columns, double share) {
    const float *golden = rows[0], *port = rows[1], *stream = rows[2], *feature = rows[3];
    double products = 0, first = 0, second = 0;
    for (int64_t i = 0; i < columns; i++) {
        const double a = (double)port[i] * (stream[i] + feature[i]),
                     b = golden[i] * (stream[i] + share * feature[i]);
        products += a * b;
        first += a * a;
        second += b * b;
    }
    return products / sqrt(first * second);
}

static double slope_on_feature(float *const rows[4], int64_t columns) {
    double products = 0, squares = 0;
    for (int64_t i = 0; i < columns; i++) {
        products += ((double)rows[1][i] - rows[0][i]) * rows[3][i];
        squares += (double)rows[3][i] * rows[3][i];
    }
    return products / squares;
}

static evidence weigh(lc_activation *self, const lc_row_errors *stream,
                      const lc_row_errors *feature) {
    const lc_row_errors *step = lc_last_step(self);
    evidence found = {0};
    for (int64_t row = 0, image_row = 0; row < step->count; row++) {
        if (step->rows[row].kind != LC_IMAGE_ROW ||
            image_row++ % lc_divide_up(feature->count, MAX_ROWS))
            continue;
        float *const rows[4] = {lc_fetch_row(self, step, LC_GOLDEN, row),
                                lc_fetch_row(self, step, LC_PORT, row),
                                lc_fetch_row(self, stream, LC_GOLDEN, row),
                                lc_fetch_row(self, feature, LC_GOLDEN, image_row - 1)};
        if (rows[0] && rows[1] && rows[2] && rows[3]) {
            found.rows++;
            found.dropped += parallelism(rows, step->columns, 0);
            found.added += parallelism(rows, step->columns, 1);
            found.doubled += parallelism(rows, step->columns, 2);
            found.slope += slope_on_feature(rows, step->columns);
        }
        for (int i = 0; i < 4; i++)
            free(rows[i]);
    }
    return found;
}

static bool name_cause(lc_activation *self, const char *feature, evidence found, bool may_guess) {
    lc_diagnosis *result = self->walk->result;
    const double unexplained = 0.05 * (found.rows - found.added), slope = found.slope / found.rows;
    if (found.rows - found.dropped < unexplained)
        return lc_add_cause(result, LC_CAUSE("deepstack-dropped", 0),
                            "the golden's image rows have '%s' added, and the port's do not",
                            feature);
    if (found.rows - found.doubled < unexplained)
        return lc_add_cause(result, LC_CAUSE("deepstack-doubled", 2),
                            "the port's image rows have '%s' added twice", feature);
    return may_guess && strstr(feature, "deepstack") && fabs(slope + 1) < 0.2 &&
           lc_add_cause(result, LC_PROBABLE_CAUSE("deepstack-dropped", 1 + slope),
                        "the error in the image rows is %.2f times '%s'", slope, feature);
}

bool lc_drops_deepstack(lc_activation *self) {
    const lc_row_errors *step = lc_last_step(self), *stream = step - 1;
    int64_t image_rows = 0;
    for (int64_t row = 0; row < step->count; row++)
        image_rows += step->rows[row].kind == LC_IMAGE_ROW;
    if (self->step_count < 2 || !(lc_share_hit(step, LC_IMAGE_ROW) > 0.5) ||
        !lc_are_alike(stream, step))
        return false;
    /* A whole layer may lie between, and then only the trace of the feature is left. */
    for (int may_guess = 0; may_guess < 2; may_guess++)
        for (const lc_row_errors *feature = self->steps; feature < stream; feature++)
            if (feature->count == image_rows && feature->columns == step->columns &&
                name_cause(self, feature->tensors[LC_GOLDEN]->name, weigh(self, stream, feature),
                           may_guess))
                return true;
    return false;
}
