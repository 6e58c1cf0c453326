/* Python lists of numbers, which can be as long as any array. */
#include "core/dtype.h"
#include "golden/io/binary_source.h"
#include "golden/pickle/stages.h"

#include <math.h>

enum {
    MIN_RUN = 32,
    BATCH = 1024 /* Python appends 1000 items at a time. */
};

static lc_status add_run(lc_pickle *pickle, lc_values *list, const lc_value *items, size_t count,
                         lc_error *error) {
    int64_t words[BATCH];
    for (size_t i = 0; i < count; i++)
        words[i] = items[i].integer; /* or the bits of a float */
    lc_value run;
    LC_TRY(lc_new_value(pickle, LC_VALUE_RUN, &run, error));
    run.object->run.kind = items[0].kind;
    LC_TRY(lc_start_scratch_range(pickle->loader, &run.object->run.range, error));
    LC_TRY(lc_extend_scratch_range(&run.object->run.range, words, count * sizeof *words, error));
    return lc_push_value(pickle, list, run, error);
}

lc_status lc_extend_list(lc_pickle *pickle, lc_values *list, const lc_value *items, size_t count,
                         lc_error *error) {
    for (size_t at = 0, length; at < count; at += length) {
        length = 1;
        while (at + length < count && length < BATCH && items[at + length].kind == items[at].kind)
            length++;
        if (length >= MIN_RUN && lc_is_plain_number(items[at].kind))
            LC_TRY(add_run(pickle, list, items + at, length, error));
        else
            for (size_t i = 0; i < length; i++)
                LC_TRY(lc_push_value(pickle, list, items[at + i], error));
    }
    return LC_OK;
}

/* The numbers are walked twice: to choose a dtype that loses nothing, and to store them. */
typedef struct walk {
    lc_pickle *pickle;
    lc_stored_array *array;
    bool is_array, is_storing;
    bool has_bool, has_integer, has_float, exceeds_float32, exceeds_float64;
    char buffer[1 << 16];
    size_t buffered;
} walk;

static lc_status flush(walk *self, lc_error *error) {
    const size_t size = self->buffered;
    self->buffered = 0;
    return lc_extend_scratch_range(&self->array->storage, self->buffer, size, error);
}

static lc_status visit_number(walk *self, lc_value number, lc_error *error) {
    const bool is_float = number.kind == LC_VALUE_FLOAT;
    const double real = is_float ? number.real : (double)number.integer;
    const float narrow = (float)real;
    if (!self->is_storing) {
        self->has_bool |= number.kind == LC_VALUE_BOOL;
        self->has_integer |= number.kind == LC_VALUE_INTEGER;
        self->has_float |= is_float;
        self->exceeds_float32 |= (double)narrow != real && !isnan(real);
        self->exceeds_float64 |= !is_float && fabs(real) >= 0x1p53;
        return LC_OK;
    }
    const lc_dtype dtype = self->array->dtype;
    char *to = self->buffer + self->buffered;
    if (dtype == LC_DTYPE_F32)
        memcpy(to, &narrow, sizeof narrow);
    else if (dtype == LC_DTYPE_F64)
        memcpy(to, &real, sizeof real);
    else
        memcpy(to, &number.integer, lc_dtype_size(dtype));
    self->buffered += lc_dtype_size(dtype);
    return self->buffered == sizeof self->buffer ? flush(self, error) : LC_OK;
}

static int64_t run_length(lc_value run) {
    return run.object->run.range.size / (int64_t)sizeof(int64_t);
}

static lc_status visit_run(walk *self, lc_value run, lc_error *error) {
    int64_t words[BATCH];
    const lc_file_range *range = &run.object->run.range;
    LC_TRY(lc_file_read(range->file, range->offset, (size_t)range->size, words, error));
    for (int64_t i = 0; i < run_length(run); i++)
        LC_TRY(visit_number(self, (lc_value){.kind = run.object->run.kind, .integer = words[i]},
                            error));
    return LC_OK;
}

/* list(array) gives NumPy scalars. */
static lc_status visit_scalar(walk *self, const lc_pickled_array *scalar, lc_error *error) {
    const lc_stored_array *stored = &scalar->stored;
    self->is_array = scalar->is_numpy_scalar && scalar->type.is_supported &&
                     stored->dtype != LC_DTYPE_C64_PARTS && !stored->is_big_endian &&
                     !lc_dtype_is_packed(stored->dtype);
    if (!self->is_array)
        return LC_OK;
    int64_t bits = 0;
    double real;
    LC_TRY(lc_file_read(stored->storage.file, stored->storage.offset, (size_t)stored->storage.size,
                        &bits, error));
    lc_widen_to_double(stored->dtype, &bits, 1, &real);
    if (lc_dtype_is_float(stored->dtype))
        return visit_number(self, (lc_value){.kind = LC_VALUE_FLOAT, .real = real}, error);
    self->is_array = stored->dtype != LC_DTYPE_U64 || bits >= 0;
    const lc_value number = {.kind =
                                 stored->dtype == LC_DTYPE_BOOL ? LC_VALUE_BOOL : LC_VALUE_INTEGER,
                             .integer = stored->storage.size == 8 ? bits : (int64_t)real};
    return visit_number(self, number, error);
}

static int64_t length_of(lc_value sequence) {
    int64_t length = 0;
    for (size_t i = 0; i < lc_item_count(sequence); i++) {
        const lc_value item = lc_item(sequence, i);
        length += item.kind == LC_VALUE_RUN ? run_length(item) : 1;
    }
    return length;
}

static lc_status visit(walk *self, lc_value value, int axis, lc_error *error) {
    const lc_shape *shape = &self->array->shape;
    if (axis < shape->rank) {
        const int64_t length = length_of(value);
        LC_TRY(lc_pickle_use_steps(self->pickle, length, error));
        self->is_array = lc_is_sequence(value) && length == shape->sizes[axis];
        for (size_t i = 0; i < lc_item_count(value) && self->is_array; i++)
            LC_TRY(visit(self, lc_item(value, i), axis + 1, error));
        return LC_OK;
    }
    if (value.kind == LC_VALUE_RUN)
        return visit_run(self, value, error);
    if (value.kind == LC_VALUE_ARRAY)
        return visit_scalar(self, &value.object->array, error);
    self->is_array = lc_is_plain_number(value.kind);
    return self->is_array ? visit_number(self, value, error) : LC_OK;
}

lc_status lc_store_numbers(lc_pickle *pickle, lc_value sequence, lc_stored_array *array,
                           bool *is_array, lc_error *error) {
    *array = (lc_stored_array){0};
    for (lc_value level = sequence; lc_is_sequence(level) && array->shape.rank < LC_MAX_RANK;
         level = lc_item(level, 0)) {
        LC_TRY(lc_pickle_use_steps(pickle, (int64_t)lc_item_count(level), error));
        array->shape.sizes[array->shape.rank++] = length_of(level);
    }
    walk self = {.pickle = pickle, .array = array};
    LC_TRY(visit(&self, sequence, 0, error));
    *is_array = self.is_array && !(self.has_float && self.exceeds_float64);
    if (!*is_array)
        return LC_OK;
    if (self.has_float)
        array->dtype = self.exceeds_float32 ? LC_DTYPE_F64 : LC_DTYPE_F32;
    else
        array->dtype = self.has_bool && !self.has_integer ? LC_DTYPE_BOOL : LC_DTYPE_I64;
    self.is_storing = true;
    LC_TRY(lc_start_scratch_range(pickle->loader, &array->storage, error));
    LC_TRY(visit(&self, sequence, 0, error));
    LC_TRY(flush(&self, error));
    return lc_set_dense_strides(array, false, error);
}
