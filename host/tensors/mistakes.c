#include "host/tensors/mistakes.h"

#include "core/dtype.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    SAMPLES = 1024,
    MAX_HEAD_SIZE = 1024,
    EARLY_SAMPLES = 32 /* after so many, a guess that is far off is given up */
};

/* A guess fits a quantised port when it leaves at most this many times the format's error. */
#define NOISE_MARGIN 2
#define FOUR_BIT_NOISE 0.15

typedef struct sample {
    lc_tensor_pair pair;
    lc_dtype coarser;
    double noise; /* the relative L2 error that quantisation may leave; 0 without */
    int count;
    int64_t indices[SAMPLES]; /* into the reference */
    double reference[SAMPLES], port[SAMPLES];
    lc_first_failure failure; /* a failed read gives NaN, which fits nothing */
} sample;

/* The port's index for an index of the reference. */
typedef struct permutation {
    int64_t (*apply)(const struct permutation *self, const lc_shape *shape, int64_t index);
    int axis, other_axis;
    int64_t head_size;
    bool is_inverse;
} permutation;

static double read_value(sample *self, const lc_tensor *tensor, int64_t index) {
    lc_element element;
    lc_error cause;
    if (lc_read_element(tensor, index, &element, &cause) == LC_OK)
        return element.high + element.low;
    lc_record_failure(&self->failure, &cause);
    return NAN;
}

double lc_noise_of(lc_tensor_pair pair, const lc_tensor_result *known) {
    if (!lc_encoding_of(&pair.port->source))
        return 0;
    return NOISE_MARGIN * (known && known->explained_l2 > 0
                               ? fmin(known->explained_l2, FOUR_BIT_NOISE)
                               : FOUR_BIT_NOISE);
}

static void draw_sample(sample *self, const lc_tensor_result *known) {
    const int64_t total = lc_shape_count(&self->pair.reference->shape);
    self->coarser = lc_coarser_dtype(self->pair);
    self->noise = lc_noise_of(self->pair, known);
    for (int i = 0; known && total > SAMPLES && i < known->mismatch_count; i++)
        self->indices[self->count++] = known->mismatches[i].index;
    if (known && total > SAMPLES && known->state.abs_diff.value > 0)
        self->indices[self->count++] = known->state.abs_diff.index;
    /* Multiples of the golden ratio spread evenly, and line up with no axis. */
    for (int i = 0; self->count < lc_min(total, SAMPLES); i++)
        self->indices[self->count++] =
            total <= SAMPLES ? i : (int64_t)(fmod((i + 1) * 0.6180339887498949, 1) * (double)total);
    for (int i = 0; i < self->count; i++) {
        self->reference[i] = read_value(self, self->pair.reference, self->indices[i]);
        self->port[i] = read_value(self, self->pair.port, self->indices[i]);
    }
}

static double rounding_step(lc_dtype dtype, double magnitude) {
    return ldexp(fmax(fabs(magnitude), ldexp(1, lc_dtype_min_exponent(dtype))),
                 -lc_dtype_mantissa_bits(dtype));
}

bool lc_agree_when_rounded(lc_dtype dtype, double expected, double value) {
    return value == expected ||
           (isfinite(expected) && fabs(value - expected) <= rounding_step(dtype, expected));
}

bool lc_may_agree(lc_agreement *all, double expected, double value) {
    if (!all->noise)
        return lc_agree_when_rounded(all->dtype, expected, value);
    all->errors += (value - expected) * (value - expected);
    all->squares += expected * expected;
    return ++all->count < EARLY_SAMPLES || all->errors <= all->squares;
}

static lc_agreement start_agreement(const sample *self) {
    return (lc_agreement){.dtype = self->coarser, .noise = self->noise};
}

static bool is_unchanged(const sample *self) {
    lc_agreement all = start_agreement(self);
    for (int i = 0; i < self->count; i++)
        if (!lc_may_agree(&all, self->reference[i], self->port[i]))
            return false;
    return lc_agrees(&all);
}

/* Both ways, or a stray value among the port's zeros would never be looked at. */
static bool fits_permuted(sample *self, permutation order) {
    permutation back = order;
    back.is_inverse = !order.is_inverse;
    lc_agreement all = start_agreement(self);
    for (int i = 0; i < self->count; i++) {
        const int64_t index = order.apply(&order, &self->pair.reference->shape, self->indices[i]);
        const int64_t origin = back.apply(&back, &self->pair.port->shape, self->indices[i]);
        if (!lc_may_agree(&all, self->reference[i], read_value(self, self->pair.port, index)) ||
            !lc_may_agree(&all, read_value(self, self->pair.reference, origin), self->port[i]))
            return false;
    }
    return lc_agrees(&all);
}

static lc_shape swap_axes(lc_shape values, int axis, int other_axis) {
    const int64_t kept = values.sizes[axis];
    values.sizes[axis] = values.sizes[other_axis];
    values.sizes[other_axis] = kept;
    return values;
}

static int64_t transpose(const permutation *self, const lc_shape *shape, int64_t index) {
    const lc_shape at = swap_axes(lc_coordinates(shape, index), self->axis, self->other_axis);
    const lc_shape swapped = swap_axes(*shape, self->axis, self->other_axis);
    return lc_index_of(&swapped, &at);
}

/* Within each head, from the two halves that rotate together to neighbouring pairs, or back. */
static int64_t interleave(const permutation *self, const lc_shape *shape, int64_t index) {
    lc_shape at = lc_coordinates(shape, index);
    const int64_t row = at.sizes[self->axis] % self->head_size, half = self->head_size / 2;
    at.sizes[self->axis] +=
        (self->is_inverse ? row % 2 * half + row / 2 : row % half * 2 + row / half) - row;
    return lc_index_of(shape, &at);
}

static int64_t swap_halves(const permutation *self, const lc_shape *shape, int64_t index) {
    lc_shape at = lc_coordinates(shape, index);
    const int64_t size = shape->sizes[self->axis];
    at.sizes[self->axis] = (at.sizes[self->axis] + size / 2) % size;
    return lc_index_of(shape, &at);
}

bool lc_name_mistake(lc_mistake *mistake, const char *id, double value, const char *format, ...) {
    mistake->id = id;
    mistake->value = value;
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(mistake->text, sizeof mistake->text, format, arguments);
    va_end(arguments);
    return true;
}

static bool has_halves_swapped(sample *self, lc_mistake *mistake) {
    const lc_shape *shape = &self->pair.reference->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] % 2 == 0 &&
            fits_permuted(self, (permutation){swap_halves, axis, 0, 0, false}))
            return lc_name_mistake(mistake, "halves-swapped", axis,
                                   "the two halves along axis %d are swapped, as when a fused "
                                   "weight is [up, gate] for [gate, up]",
                                   axis);
    return false;
}

/* The port's values are codes of 8 bits that fill their range, with the reference's signs but far
 * larger. */
static bool lacks_scales(sample *self, lc_mistake *mistake) {
    bool are_floats = true, are_integers = true;
    double top = 0, reference_top = 0, products = 0, squares = 0;
    for (int i = 0; i < self->count; i++) {
        const double code = self->port[i];
        are_floats &= code == lc_round_to_dtype(LC_DTYPE_F8_E4M3, code) && fabs(code) <= 448;
        are_integers &= code == round(code) && fabs(code) <= 128;
        top = fmax(top, fabs(code));
        reference_top = fmax(reference_top, fabs(self->reference[i]));
        products += code * self->reference[i];
        squares += fabs(code * self->reference[i]);
    }
    return (are_floats || are_integers) && top >= 32 && top > 8 * reference_top &&
           products > 0.99 * squares && lc_dtype_is_float(self->pair.reference->source.dtype) &&
           lc_name_mistake(mistake, "scales-missing", NAN,
                           "the scales are missing: the port holds this weight's %s codes as if "
                           "they were its values",
                           are_integers ? "int8" : "FP8");
}

static bool is_transposed(sample *self, lc_mistake *mistake) {
    const lc_shape *shape = &self->pair.reference->shape;
    for (int second = shape->rank - 1; second > 0; second--) {
        for (int first = second - 1; first >= 0; first--) {
            const lc_shape swapped = swap_axes(*shape, first, second);
            if (lc_shapes_equal(&swapped, &self->pair.port->shape) &&
                fits_permuted(self, (permutation){transpose, first, second, 0, false}))
                return lc_name_mistake(mistake, "transposed", NAN,
                                       "transposed: axes %d and %d are swapped", first, second);
        }
    }
    return false;
}

static bool is_interleaved(sample *self, lc_mistake *mistake) {
    const lc_shape *shape = &self->pair.reference->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        for (int64_t size = 4; size <= lc_min(shape->sizes[axis], MAX_HEAD_SIZE); size += 2)
            for (int is_inverse = 0; is_inverse < 2 && shape->sizes[axis] % size == 0; is_inverse++)
                if (fits_permuted(self, (permutation){interleave, axis, 0, size, is_inverse}))
                    return lc_name_mistake(
                        mistake, "qk-interleaved", (double)size,
                        "q/k rows are interleaved: along axis %d, in heads of %d, the port has %s",
                        axis, (int)size,
                        is_inverse ? "halves where the reference has pairs"
                                   : "pairs where the reference has halves");
    return false;
}

static bool rounds_to(const sample *self, lc_dtype dtype, const double *exact,
                      const double *rounded) {
    bool any_changed = false;
    for (int i = 0; i < self->count; i++) {
        if (rounded[i] != lc_round_to_dtype(dtype, exact[i]))
            return false;
        any_changed |= rounded[i] != exact[i];
    }
    return any_changed;
}

static bool is_rounded(sample *self, lc_mistake *mistake) {
    static const lc_dtype narrow[] = {LC_DTYPE_F32,        LC_DTYPE_BF16,    LC_DTYPE_F16,
                                      LC_DTYPE_F8_E4M3,    LC_DTYPE_F8_E5M2, LC_DTYPE_F8_E4M3FNUZ,
                                      LC_DTYPE_F8_E5M2FNUZ};
    for (size_t i = 0;
         i < LC_COUNT_OF(narrow) && lc_dtype_is_float(self->pair.reference->source.dtype); i++) {
        if (rounds_to(self, narrow[i], self->reference, self->port))
            return lc_name_mistake(mistake, "rounded", NAN,
                                   "only rounded: the port is the reference in %s",
                                   lc_dtype_name(narrow[i]));
        if (rounds_to(self, narrow[i], self->port, self->reference))
            return lc_name_mistake(mistake, "rounded", NAN,
                                   "only rounded: the reference is the port in %s",
                                   lc_dtype_name(narrow[i]));
    }
    return false;
}

/* The line must fit within rounding, and explain much more than rounding would. */
static bool fits_line(const sample *self, double scale, double offset) {
    double residual = 0, unexplained = 0;
    lc_agreement all = start_agreement(self);
    for (int i = 0; i < self->count; i++) {
        const double r = self->reference[i], p = self->port[i],
                     miss = fabs(p - (scale * r + offset));
        if (self->noise
                ? !lc_may_agree(&all, scale * r, p - offset)
                : !(miss <= 2 * rounding_step(self->coarser,
                                              fmax(fabs(p), fmax(fabs(scale * r), fabs(offset))))))
            return false;
        residual += miss;
        unexplained += fabs(p - r);
    }
    return self->count > 1 && lc_agrees(&all) && 4 * residual < unexplained;
}

static bool is_offset(sample *self, lc_mistake *mistake) {
    double offset = 0;
    for (int i = 0; i < self->count; i++)
        offset += (self->port[i] - self->reference[i]) / self->count;
    if (fits_line(self, 1, round(offset)))
        offset = round(offset);
    return fits_line(self, 1, offset) &&
           lc_name_mistake(
               mistake, "offset", offset, "off by a constant: the port is the reference %+.5g%s",
               offset,
               fabs(offset) == 1 ? ", as when a norm's weight has its 1 added twice or never" : "");
}

static bool is_scaled(sample *self, lc_mistake *mistake) {
    double products = 0, squares = 0;
    for (int i = 0; i < self->count; i++) {
        products += self->reference[i] * self->port[i];
        squares += self->reference[i] * self->reference[i];
    }
    const double scale = products / squares;
    return fits_line(self, scale, 0) &&
           lc_name_mistake(mistake, "scaled", scale, "scaled: the port is the reference times %.5g",
                           scale);
}

static void try_all(sample *self, lc_mistake *mistake) {
    const lc_shape *shape = &self->pair.reference->shape, *port_shape = &self->pair.port->shape;
    if (!lc_shapes_equal(shape, port_shape)) {
        if (!is_transposed(self, mistake) && is_unchanged(self))
            lc_name_mistake(mistake, "reshaped", NAN,
                            "the same values in the same order, in another shape");
        return;
    }
    if (is_rounded(self, mistake) || is_unchanged(self))
        return;
    (void)(lacks_scales(self, mistake) || is_offset(self, mistake) || is_scaled(self, mistake) ||
           is_transposed(self, mistake) || is_interleaved(self, mistake) ||
           has_halves_swapped(self, mistake));
}

lc_status lc_find_mistake(lc_tensor_pair pair, lc_tensor_result *result, lc_error *error) {
    const int64_t count = lc_shape_count(&pair.reference->shape);
    if (count == 0 || count != lc_shape_count(&pair.port->shape))
        return LC_OK;
    sample self = {.pair = pair};
    draw_sample(&self, result);
    try_all(&self, &result->mistake);
    LC_TRY(lc_report_failure(&self.failure, error));
    return !result->mistake.id && result->was_compared && !is_unchanged(&self)
               ? lc_find_reordered_rows(pair, result, error)
               : LC_OK;
}

lc_status lc_have_same_values(lc_tensor_pair pair, bool *are_same, lc_error *error) {
    sample self = {.pair = pair};
    draw_sample(&self, NULL);
    *are_same = is_unchanged(&self);
    return lc_report_failure(&self.failure, error);
}
