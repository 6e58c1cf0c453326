/* Saves the per-token arrays. Several cases make [cases, rows], the shorter ones padded as if
 * with unread rows. */
#include "cli/outputs.h"
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/formats.h"
#include "golden/io/output.h"
#include "golden/write.h"
#include "host/compare/per_token.h"

#include <inttypes.h>

typedef struct array_view {
    const lc_comparison *result;
    lc_per_token_array array;
    int64_t width;
} array_view;

static lc_status read_array(const lc_source *source, int64_t first, int64_t count, void *buffer,
                            lc_error *error) {
    static const lc_row absent = {.token = -1};
    const array_view *view = source->state;
    (void)error;
    for (int64_t i = 0; i < count; i++) {
        const lc_case *owner = &view->result->cases[(first + i) / view->width];
        const int64_t row = (first + i) % view->width;
        const double value =
            lc_per_token_value(view->array, row < owner->row_count ? &owner->rows[row] : &absent);
        if (source->dtype == LC_DTYPE_BOOL)
            ((uint8_t *)buffer)[i] = value != 0;
        else if (source->dtype == LC_DTYPE_I64)
            ((int64_t *)buffer)[i] = (int64_t)value;
        else
            ((double *)buffer)[i] = value;
    }
    return LC_OK;
}

static lc_status write_tensors(const lc_comparison *result, const char *path, lc_error *error) {
    static const lc_source_ops ops = {.read = read_array};
    int64_t width = 0;
    for (size_t i = 0; i < result->case_count; i++)
        width = lc_max(width, result->cases[i].row_count);
    const lc_shape shape = result->case_count == 1
                               ? (lc_shape){1, {width}}
                               : (lc_shape){2, {(int64_t)result->case_count, width}};
    array_view views[LC_PER_TOKEN_COUNT];
    lc_tensor tensors[LC_PER_TOKEN_COUNT];
    for (int array = 0; array < LC_PER_TOKEN_COUNT; array++) {
        views[array] = (array_view){result, array, width};
        tensors[array] = (lc_tensor){
            .name = lc_per_token_name(array),
            .shape = shape,
            .source = {.dtype = lc_per_token_dtype(array), .ops = &ops, .state = &views[array]}};
    }
    if (lc_has_format_suffix(path, LC_FORMAT_NPY))
        return lc_write_npy(path, &tensors[LC_PER_TOKEN_KL], error);
    const lc_record record = {.tensors = tensors, .tensor_count = LC_PER_TOKEN_COUNT};
    return lc_write_safetensors(path, &record, error);
}

static void add_csv_row(lc_text *csv, size_t case_index, int64_t row_index, const lc_row *row) {
    lc_text_printf(csv, "%zu,%" PRId64, case_index, row_index);
    for (int array = 0; array < LC_PER_TOKEN_COUNT; array++) {
        const double value = lc_per_token_value(array, row);
        if (lc_per_token_dtype(array) == LC_DTYPE_F64)
            lc_text_printf(csv, ",%s", lc_format_double(value).text);
        else
            lc_text_printf(csv, ",%" PRId64, (int64_t)value);
    }
    lc_text_add(csv, "\n");
}

static lc_status write_csv(const lc_comparison *result, const char *path, lc_error *error) {
    lc_text csv = {0};
    lc_text_add(&csv, "case,row");
    for (int array = 0; array < LC_PER_TOKEN_COUNT; array++)
        lc_text_printf(&csv, ",%s", lc_per_token_name(array));
    lc_text_add(&csv, "\n");
    for (size_t i = 0; i < result->case_count; i++)
        for (int64_t row = 0; row < result->cases[i].row_count; row++)
            add_csv_row(&csv, i, row, &result->cases[i].rows[row]);
    const lc_status status =
        csv.failed ? lc_out_of_memory(error) : lc_write_file(path, csv.data, csv.length, error);
    lc_text_free(&csv);
    return status;
}

lc_status lc_check_per_token_path(const char *path, lc_error *error) {
    if (lc_has_format_suffix(path, LC_FORMAT_NPY) || lc_has_suffix(path, ".csv") ||
        lc_has_format_suffix(path, LC_FORMAT_SAFETENSORS))
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT,
                   "%s: a per-token file must end in .npy, .csv or .safetensors", path);
}

lc_status lc_write_per_token(const lc_comparison *result, const char *path, lc_error *error) {
    LC_TRY(lc_check_per_token_path(path, error));
    if (result->is_lower_bound && lc_has_format_suffix(path, LC_FORMAT_NPY))
        return lc_fail(
            error, LC_ERROR_ARGUMENT,
            "%s: a .npy file cannot say that its KL is a lower bound; use .csv or .safetensors",
            path);
    return lc_has_suffix(path, ".csv") ? write_csv(result, path, error)
                                       : write_tensors(result, path, error);
}
