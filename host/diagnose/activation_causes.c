#include "host/diagnose/activation_causes.h"

#include "host/diagnose/floors.h"
#include "host/diagnose/row_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

#define FLOAT16_LARGEST 65504
#define MAX_FITTED_ROWS 256

/* A fit explains an error when it leaves no more than this share, and only noise. */
#define UNEXPLAINED_SHARE 0.25

void *lc_allocate_for(lc_activation *self, int64_t count, size_t item_size) {
    void *items = lc_allocate(count, item_size);
    self->walk->result->is_out_of_memory |= !items;
    return items;
}

float *lc_fetch_row(lc_activation *self, const lc_row_errors *step, int role, int64_t row) {
    lc_error cause;
    float *values = lc_allocate_for(self, step->columns, sizeof *values);
    if (!values || lc_read_row(step->tensors[role], row, step->columns, values, &cause) == LC_OK)
        return values;
    lc_record_failure(&self->failure, &cause);
    free(values);
    return NULL;
}

static bool is_not_finite(lc_activation *self) {
    const lc_row_errors *step = lc_last_step(self);
    int64_t counts[LC_ROLE_COUNT] = {0};
    float largest = 0;
    for (int64_t i = 0; i < step->count; i++)
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            counts[role] += step->rows[i].non_finite[role];
    for (size_t back = 0; back < 2 && back < self->step_count; back++)
        for (int64_t i = 0; i < (step - back)->count; i++)
            largest = fmaxf(largest, (step - back)->rows[i].largest);
    if (!counts[LC_GOLDEN] && !counts[LC_PORT])
        return false;
    /* A norm squares its input, so far smaller values can overflow inside it. */
    if (!counts[LC_GOLDEN] && step->precision == LC_DTYPE_F16 &&
        largest * largest > FLOAT16_LARGEST) {
        lc_cause cause = LC_CAUSE("overflow", largest);
        cause.is_probable = largest < FLOAT16_LARGEST;
        return lc_add_cause(self->walk->result, cause,
                            "%" PRId64
                            " float16 values are not finite, where the golden reaches %.5g",
                            counts[LC_PORT], largest);
    }
    return lc_add_cause(self->walk->result, LC_CAUSE("non-finite", NAN),
                        "%" PRId64 " of the port's values and %" PRId64
                        " of the golden's are not finite",
                        counts[LC_PORT], counts[LC_GOLDEN]);
}

/* Any scale fits such an output, with a factor of 0. */
static bool is_all_zero(lc_activation *self) {
    const lc_row_errors *step = lc_last_step(self);
    for (int64_t i = 0; i < step->count; i++)
        if (step->rows[i].bits[LC_PORT] << 1)
            return false;
    return lc_add_cause(self->walk->result, LC_CAUSE("all-zero", NAN),
                        "every value of the port's is 0");
}

static bool explains(const lc_activation *self, double left, double before, double golden_squares) {
    const double noise =
        2 * self->walk->tower.carried.typical + 2 * lc_unit_noise(lc_last_step(self)->precision);
    return left < UNEXPLAINED_SHARE * UNEXPLAINED_SHARE * before &&
           left <= noise * noise * golden_squares;
}

static bool is_scaled(lc_activation *self) {
    const lc_row_errors *step = lc_last_step(self);
    double golden = 0, port = 0, products = 0, diff = 0;
    /* Rows count alike, or an attention sink alone would decide. */
    for (const lc_row_error *row = step->rows; row < step->rows + step->count; row++) {
        const double weight = row->golden_squares > 0 ? 1 / row->golden_squares : 0;
        golden += weight * row->golden_squares;
        port += weight * row->port_squares;
        products += weight * row->products;
        diff += weight * row->diff_squares;
    }
    const double scale = products / golden;
    return explains(self, port - scale * products, diff, fmax(port, golden * 1e-12)) &&
           lc_add_cause(self->walk->result, LC_CAUSE("scale", scale),
                        "the port is the golden times %.4g, within noise", scale);
}

typedef struct column_sums {
    double diff, diff_squares, golden_squares, products;
} column_sums;

static bool fit_columns(lc_activation *self, const column_sums *columns, double rows) {
    const lc_row_errors *step = lc_last_step(self);
    double before = 0, after_offset = 0, after_scale = 0, golden = 0, offsets = 0;
    for (const column_sums *column = columns; column < columns + step->columns; column++) {
        before += column->diff_squares;
        golden += column->golden_squares;
        offsets += column->diff * column->diff / (rows * rows);
        after_offset += column->diff_squares - column->diff * column->diff / rows;
        after_scale += column->diff_squares -
                       (column->golden_squares > 0
                            ? column->products * column->products / column->golden_squares
                            : 0);
    }
    /* Where all rows are alike, any error looks like an offset. So one fit must beat the other. */
    const double size = sqrt(offsets / (double)step->columns);
    if (explains(self, after_offset, before, golden) && 4 * after_offset < after_scale)
        return lc_add_cause(self->walk->result, LC_CAUSE("offset", size),
                            "every row differs by one vector, of RMS %.3g, within noise", size);
    return explains(self, after_scale, before, golden + before) && 4 * after_scale < after_offset &&
           lc_add_cause(self->walk->result, LC_CAUSE("channel-scale", NAN),
                        "each channel is the golden's times a factor of its own, within noise");
}

static bool differs_by_channel(lc_activation *self) {
    const lc_row_errors *step = lc_last_step(self);
    column_sums *columns = lc_allocate_for(self, step->columns, sizeof *columns);
    int64_t used = 0;
    for (int64_t row = 0; columns && row < step->count;
         row += lc_divide_up(step->count, MAX_FITTED_ROWS)) {
        if (step->rows[row].kind == LC_PADDING_ROW)
            continue;
        float *golden = lc_fetch_row(self, step, LC_GOLDEN, row),
              *port = lc_fetch_row(self, step, LC_PORT, row);
        for (int64_t i = 0; golden && port && i < step->columns; i++) {
            const double diff = (double)port[i] - golden[i];
            columns[i].diff += diff;
            columns[i].diff_squares += diff * diff;
            columns[i].golden_squares += (double)golden[i] * golden[i];
            columns[i].products += diff * golden[i];
        }
        used++;
        free(golden);
        free(port);
    }
    const bool fits = used >= 8 && fit_columns(self, columns, (double)used);
    free(columns);
    return fits;
}

/* Each list holds all that can give its rows, since a sharp pattern leaves no other candidates.
 * The first token attends to itself alone, so nothing in the scores can change its row. */
static const char *const by_hint[LC_HINT_COUNT][6] = {
    [LC_HINT_DECODING] =
        {"the KV cache",
         "the positions, the mask or the attention kernel while decoding, or in a later chunk",
         "a sliding window that fills up only then"},
    [LC_HINT_FUTURE] = {"no causal mask on one side, so that a token sees its future"},
    [LC_HINT_ONSET] = {"a sliding window that ends at that row",
                       "a chunk of the prefill, or a block of the KV cache, that starts there",
                       "positions that are rounded, rescaled or restarted from there on"},
    [LC_HINT_SCORES] =
        {"the rotary base, scaling, pairing or precision, the M-RoPE sections, or the positions",
         "the softmax scale, or a cap or a bias on the scores",
         "q or k: their projections, norms or order of heads",
         "earlier keys that are hidden or stale"},
    [LC_HINT_VALUES] = {"query heads that read the wrong KV head",
                        "v or the output: a transposed or permuted weight, or a lost bias",
                        "a mask that lets in the padding or the future",
                        "a step before this one that was not dumped",
                        "the scores, but only with attention sinks or a bidirectional prefix"},
};

static void add_candidates(lc_diagnosis *result, const char *const *candidates) {
    for (; *candidates; candidates++)
        lc_add_message(&result->candidates, "%s", *candidates);
}

typedef struct module_kind {
    const char *name_part, *candidates[5], *next_dump;
} module_kind;

static const module_kind *kind_of(const char *name) {
    static const module_kind kinds[] = {
        {"norm",
         {"the norm's weight, a missing +1 on it, or its epsilon",
          "RMSNorm in place of LayerNorm, or the reverse",
          "something added to the stream just before it"},
         "this module's input"},
        {"att",
         {"the rotary base, scaling or precision, or the M-RoPE sections",
          "rotary pairs taken as neighbours in place of halves",
          "the mask (causal, padding or sliding window), the softmax scale or the KV cache",
          "a transposed or permuted weight, or query heads that read the wrong KV head"},
         "q and k before and after the rotation, and the attention's output before its projection"},
        {"mlp",
         {"another activation function", "gate and up projections swapped",
          "a transposed weight or a lost bias"},
         "the input and the output of the activation function"},
        {"embed",
         {"another table, or a scale on it", "the order of the patch kernel's axes"},
         "the weights, for `logitcheck tensors`"},
        {"",
         {"a weight of this module; `logitcheck tensors` checks them",
          "a step between this module and the one before"},
         "the outputs of this module's parts"},
    };
    const char *dot = strrchr(name, '.');
    const module_kind *kind = kinds;
    while (!strcasestr(dot ? dot : name, kind->name_part))
        kind++;
    return kind;
}

void lc_list_module_candidates(lc_diagnosis *result) {
    add_candidates(result, kind_of(result->stage)->candidates);
}

static void list_candidates(const lc_activation *self) {
    lc_diagnosis *result = self->walk->result;
    const lc_row_errors *step = lc_last_step(self);
    const module_kind *kind = kind_of(result->stage);
    const lc_row_pattern pattern = lc_find_row_pattern(self->walk, step);
    const bool is_attention = strcmp(kind->name_part, "att") == 0;
    lc_suggest_noise(self->walk, step);
    /* Another step may lie behind an attention that was not dumped. But that it hits all rows is
     * just as true of its own faults. */
    if (is_attention || (pattern.is_sharp && pattern.hint != LC_HINT_VALUES &&
                         strcmp(kind->name_part, "embed") != 0))
        add_candidates(result, by_hint[pattern.hint]);
    /* Where the blame went back to an earlier step, the rows are not that one's. */
    if (!is_attention || !pattern.is_sharp ||
        strcmp(result->stage, step->tensors[LC_GOLDEN]->name) != 0)
        add_candidates(result, kind->candidates);
    if (step->precision == LC_DTYPE_F32 && step->level.worst < 0.02)
        lc_add_message(&result->candidates, "TF32 or 16-bit arithmetic behind a float32 output");
    result->next_dump = kind->next_dump;
}

void lc_explain_activation(lc_activation *self) {
    static bool (*const detectors[])(lc_activation * self) = {
        is_not_finite, is_all_zero,          lc_skips_layer,     lc_drops_residual,
        is_scaled,     lc_has_other_epsilon, lc_drops_deepstack, differs_by_channel};
    for (size_t i = 0; i < LC_COUNT_OF(detectors); i++)
        if (detectors[i](self))
            return;
    lc_blame_the_jump(self->walk, lc_last_step(self));
    if (self->walk->result->stage)
        list_candidates(self);
}
