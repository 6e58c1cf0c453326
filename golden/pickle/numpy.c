/* NumPy's dtypes, arrays and scalars, from the arguments that its __reduce__ methods give. */
#include "golden/numpy/npy.h"
#include "golden/pickle/stages.h"

#include <stdio.h>
#include <string.h>

/* dtype(code or scalar type, align, copy) */
lc_status lc_build_numpy_dtype(lc_pickle *pickle, lc_value arguments, lc_value *result,
                               lc_error *error) {
    const lc_value what = lc_item(arguments, 0);
    LC_TRY(lc_new_value(pickle, LC_VALUE_DTYPE, result, error));
    lc_pickled_type *type = &result->object->type;
    if (what.kind == LC_VALUE_DTYPE) {
        *type = what.object->type;
        return LC_OK;
    }
    lc_word code;
    LC_TRY(lc_read_word(what, &code, error));
    type->is_supported = lc_find_numpy_dtype(code.text, &type->dtype);
    snprintf(type->name, sizeof type->name, "%.31s", code.text);
    return LC_OK;
}

/* (version, byte order, subarray, names, fields, ...) */
lc_status lc_set_dtype_state(lc_pickled_type *type, lc_value state, lc_error *error) {
    lc_word order;
    LC_TRY(lc_read_word(lc_item(state, 1), &order, error));
    if (strlen(order.text) != 1 || !strchr("<>|=", order.text[0]))
        return lc_bad_pickle(error, "a dtype has an unknown byte order");
    type->is_big_endian = order.text[0] == '>';
    if (lc_item(state, 2).kind != LC_VALUE_NONE || lc_item(state, 3).kind != LC_VALUE_NONE)
        type->is_supported = false;
    return LC_OK;
}

/* For an array that has its shape. */
static lc_status set_data(lc_pickled_array *array, lc_value type, lc_value data,
                          bool is_fortran_order, lc_error *error) {
    if (type.kind != LC_VALUE_DTYPE)
        return lc_bad_pickle(error, "an array has no dtype");
    array->type = type.object->type;
    array->is_complete = true;
    if (!array->type.is_supported)
        return LC_OK;
    if (data.kind != LC_VALUE_BYTES && data.kind != LC_VALUE_OLD_STRING)
        return lc_bad_pickle(error, "the data of an array is not bytes");
    array->stored.storage = data.object->range;
    array->stored.dtype = array->type.dtype;
    array->stored.is_big_endian = array->type.is_big_endian;
    return lc_set_dense_strides(&array->stored, is_fortran_order, error);
}

/* _reconstruct(ndarray, ...), which a state completes */
lc_status lc_build_empty_array(lc_pickle *pickle, lc_value arguments, lc_value *result,
                               lc_error *error) {
    (void)arguments;
    return lc_new_value(pickle, LC_VALUE_ARRAY, result, error);
}

/* (version, shape, dtype, is_fortran_order, data) */
lc_status lc_set_array_state(lc_pickled_array *array, lc_value state, lc_error *error) {
    const lc_value order = lc_item(state, 3);
    if (lc_item_count(state) != 5 ||
        (order.kind != LC_VALUE_BOOL && order.kind != LC_VALUE_INTEGER))
        return lc_bad_pickle(error, "an array has a state of an unknown form");
    LC_TRY(lc_read_sizes(lc_item(state, 1), &array->stored.shape, error));
    return set_data(array, lc_item(state, 2), lc_item(state, 4), order.integer != 0, error);
}

static lc_status transpose(lc_stored_array *array, lc_value axis_order, lc_error *error) {
    const lc_stored_array before = *array;
    lc_shape axes;
    LC_TRY(lc_read_sizes(axis_order, &axes, error));
    unsigned seen = 0;
    for (int i = 0; i < axes.rank && axes.sizes[i] < before.shape.rank; i++) {
        seen |= 1U << axes.sizes[i];
        array->shape.sizes[i] = before.shape.sizes[axes.sizes[i]];
        array->strides[i] = before.strides[axes.sizes[i]];
    }
    if (axes.rank != before.shape.rank || seen != (1U << axes.rank) - 1)
        return lc_bad_pickle(error, "the axis order of an array is not a permutation");
    return LC_OK;
}

/* _frombuffer(data, dtype, shape, order[, axis order]), of protocol 5 */
lc_status lc_build_buffer_array(lc_pickle *pickle, lc_value arguments, lc_value *result,
                                lc_error *error) {
    lc_word order;
    LC_TRY(lc_read_word(lc_item(arguments, 3), &order, error));
    if (strlen(order.text) != 1 || !strchr("CFK", order.text[0]))
        return lc_bad_pickle(error, "an array has an unknown order");
    LC_TRY(lc_new_value(pickle, LC_VALUE_ARRAY, result, error));
    lc_pickled_array *array = &result->object->array;
    LC_TRY(lc_read_sizes(lc_item(arguments, 2), &array->stored.shape, error));
    LC_TRY(
        set_data(array, lc_item(arguments, 1), lc_item(arguments, 0), order.text[0] == 'F', error));
    return order.text[0] == 'K' ? transpose(&array->stored, lc_item(arguments, 4), error) : LC_OK;
}

/* scalar(dtype, data) */
lc_status lc_build_numpy_scalar(lc_pickle *pickle, lc_value arguments, lc_value *result,
                                lc_error *error) {
    LC_TRY(lc_new_value(pickle, LC_VALUE_ARRAY, result, error));
    lc_pickled_array *array = &result->object->array;
    array->is_numpy_scalar = true;
    return set_data(array, lc_item(arguments, 0), lc_item(arguments, 1), false, error);
}
