#include "host/compare/onsets.h"

#include "core/memory.h"
#include "host/case/experts.h"
#include "host/compare/options.h"

#include <inttypes.h>
#include <stdlib.h>

/* Noise drifts along a prompt, and some faults fade, so only the nearest rows are taken. */
#define NEAREST_ROWS 16
#define LEAST_ROWS_BEFORE 4

/* The median error must grow by this factor, and by more in proportion with fewer rows. */
#define LEAST_STEP 1.6
#define ENOUGH_ROWS 8

/* A row that chose other experts also raises the error of all that attend to it. */
#define LEAST_STEP_WITH_EXPERTS 4

/* A window may itself make a model noisier, as when it hides the first token, which heads rest on.
 * Only a noise floor can tell. */
#define LEAST_STEP_AT_A_WINDOW 6

/* The share of pairs of an earlier and a later row in which the later must be worse. */
#define LEAST_SEPARATION 0.9

/* A healthy run's relative error, in half steps of the type that it computes in. */
#define NOISE_IN_UNITS 10
#define FLOAT32_UNIT 1e-5
#define LEAST_KL 1e-9

typedef struct stretch {
    int64_t first, count;
    double values[NEAREST_ROWS];
} stretch;

/* Pictures and their markers have a noise of their own, and change that of the text after them. */
static bool is_plain_text(const lc_case *result, int64_t row) {
    return row >= 0 && row < result->row_count && lc_row_is_compared(&result->rows[row]) &&
           result->rows[row].segment != LC_IMAGE && !result->rows[row].is_marker;
}

static double median_kl(const lc_case *result, stretch *rows) {
    for (int64_t i = 0; i < rows->count; i++)
        rows->values[i] = result->rows[rows->first + i].measure->kl;
    return lc_upper_median(rows->values, rows->count);
}

/* The sum of squares around the mean, since a shift of a row changes nothing. */
static double centred(double squares, double sum, double count) {
    return fmax(squares - sum * sum / count, 0);
}

/* The KL rests on a few likely tokens, and varies tenfold from row to row in a healthy port. The
 * spread of the difference over the whole vocabulary is far steadier. `size` gains the golden's. */
static double spread_of_error(const float *golden, const float *port, int64_t vocab, double *size) {
    double count = 0, sum = 0, squares = 0, golden_sum = 0, golden_squares = 0;
    for (int64_t i = 0; i < vocab; i++) {
        if (!(golden[i] > LC_SUPPRESSED && port[i] > LC_SUPPRESSED))
            continue;
        const double value = golden[i], difference = port[i] - value;
        count++;
        sum += difference;
        squares += difference * difference;
        golden_sum += value;
        golden_squares += value * value;
    }
    *size += sqrt(centred(golden_squares, golden_sum, count) / count);
    return sqrt(centred(squares, sum, count) / count);
}

/* `size` becomes the mean spread of the golden's logits. */
static lc_status read_errors(const lc_onset_test *test, const lc_case *result, stretch *rows,
                             double *size, lc_error *error) {
    const lc_rows *golden = &test->golden->logits, *port = &test->port->logits;
    const int64_t vocab = result->vocab;
    float *values = lc_allocate_unfilled(2 * vocab, sizeof *values);
    lc_status status = values ? LC_OK : lc_out_of_memory(error);
    *size = 0;
    for (int64_t i = 0; i < rows->count && status == LC_OK; i++) {
        const int64_t row = rows->first + i;
        status =
            lc_source_read_floats(golden->source, lc_row_start(golden, row), vocab, values, error);
        if (status == LC_OK)
            status =
                lc_source_read_floats(port->source, lc_row_start(port, result->rows[row].port_row),
                                      vocab, values + vocab, error);
        if (status == LC_OK)
            rows->values[i] = spread_of_error(values, values + vocab, vocab, size);
    }
    *size /= (double)rows->count;
    free(values);
    return status;
}

static double unit_of(lc_dtype precision) {
    return fmax(ldexp(1, -1 - lc_dtype_mantissa_bits(precision)), FLOAT32_UNIT);
}

static double unit_of_golden(const lc_onset_test *test, const lc_case *result, int64_t row) {
    lc_dtype precision = result->sides[LC_GOLDEN].dtype;
    if (precision == LC_DTYPE_F32)
        precision = lc_precision_of_bits(result->rows[row].measure->sides[LC_GOLDEN].bits);
    if (precision == LC_DTYPE_F32)
        lc_parse_precision(lc_record_metadata(test->golden->record, "dtype"), &precision);
    return unit_of(precision);
}

/* The error before the row understates the noise in two cases: a port may round just as a 16-bit
 * golden does until their kernels part, and it may use its stated precision only in its cache. */
static double least_noise(const lc_onset_test *test, const lc_case *result, int64_t row,
                          double relative_error) {
    lc_dtype stated = LC_DTYPE_F32;
    lc_parse_precision(test->precision ? test->precision
                                       : lc_record_metadata(test->port->record, "precision"),
                       &stated);
    const double unused = relative_error < unit_of(stated) / 2 ? unit_of(stated) : 0;
    return NOISE_IN_UNITS * fmax(unit_of_golden(test, result, row), unused);
}

static double separation(const stretch *before, const stretch *after) {
    int64_t worse = 0;
    for (int64_t i = 0; i < before->count; i++)
        for (int64_t j = 0; j < after->count; j++)
            worse += after->values[j] > before->values[i];
    return (double)worse / (double)(before->count * after->count);
}

static double needed_step(const lc_onset_test *test, const lc_case *result, int64_t row,
                          int64_t fewer_rows) {
    double step = lc_has_experts(test->golden->record) ? LEAST_STEP_WITH_EXPERTS : LEAST_STEP;
    if (test->noise)
        step *= fmax(test->noise->rows[row].step, 1);
    else if (result->rows[row].onset == LC_ONSET_WINDOW)
        step = LEAST_STEP_AT_A_WINDOW;
    return step * fmax(ENOUGH_ROWS / (double)fewer_rows, 1);
}

/* The rows on either side of `row`, as far as the next onset. */
static void find_stretches(const lc_case *result, int64_t row, stretch *before, stretch *after) {
    *before = *after = (stretch){.first = row};
    while (before->count < NEAREST_ROWS && is_plain_text(result, before->first - 1) &&
           !(before->count && result->rows[before->first].onset)) {
        before->first--;
        before->count++;
    }
    while (after->count < NEAREST_ROWS && is_plain_text(result, row + after->count) &&
           !(after->count && result->rows[row + after->count].onset))
        after->count++;
}

static lc_status judge_onset(const lc_onset_test *test, int64_t row, lc_case *result,
                             lc_messages *doubts, lc_error *error) {
    static const char *const places[] = {[LC_ONSET_DECODING] = "the first decoded one",
                                         [LC_ONSET_CALL] = "where the port's second call starts",
                                         [LC_ONSET_WINDOW] = "where the attention window is full"};
    stretch before, after;
    find_stretches(result, row, &before, &after);
    /* Most healthy ports end here, without a row being read again. */
    if (before.count < LEAST_ROWS_BEFORE ||
        !(median_kl(result, &after) > fmax(LEAST_STEP * median_kl(result, &before), LEAST_KL)))
        return LC_OK;
    double size;
    LC_TRY(read_errors(test, result, &after, &size, error));
    LC_TRY(read_errors(test, result, &before, &size, error));
    const double earlier = lc_upper_median(before.values, before.count),
                 later = lc_upper_median(after.values, after.count);
    result->rows[row].step =
        later / fmax(earlier, size * least_noise(test, result, row, earlier / size));
    if (result->rows[row].step <
            needed_step(test, result, row, lc_min(before.count, after.count)) ||
        separation(&before, &after) < LEAST_SEPARATION)
        return LC_OK;
    lc_add_message(test->only_warns ? doubts : &result->failures,
                   "the error steps up at row %" PRId64 ", %s: a logit is typically off by %.2g in "
                   "the %" PRId64 " rows before, and by %.2g in the %" PRId64 " from there",
                   row, places[result->rows[row].onset], earlier, before.count, later, after.count);
    result->passed = test->only_warns;
    result->onset_row = row;
    return LC_OK;
}

lc_status lc_judge_onsets(const lc_onset_test *test, lc_case *result, lc_messages *doubts,
                          lc_error *error) {
    for (int64_t row = 0; row < result->row_count && !result->onset_row; row++)
        if (result->rows[row].onset)
            LC_TRY(judge_onset(test, row, result, doubts, error));
    return LC_OK;
}
