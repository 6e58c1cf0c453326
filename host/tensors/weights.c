/* A port's weights, for running the reference on them. */
#include "golden/quant/encoding.h"
#include "golden/reader.h"
#include "host/arrays.h"
#include "host/tensors/checkpoints.h"

#include <stdlib.h>

static lc_status list_k_quants(const lc_record *record, lc_arrays *arrays, lc_error *error) {
    lc_text names = {0};
    for (size_t i = 0; i < record->tensor_count; i++) {
        const lc_encoding *encoding = lc_encoding_of(&record->tensors[i].source);
        if (encoding && encoding->name && strstr(encoding->name, "_K"))
            lc_text_printf(&names, "%s%s", names.length ? "," : "", record->tensors[i].name);
    }
    char *list;
    LC_TRY(lc_text_finish(&names, &list, error));
    const lc_status status =
        *list ? lc_record_add_metadata(&arrays->record, "k_quants", list, error) : LC_OK;
    free(list);
    return status;
}

static lc_status load(lc_context *context, lc_keyed_set *port, lc_keyed_set *original,
                      lc_arrays *arrays, lc_error *error) {
    LC_TRY(lc_decode_sides(original, port, &arrays->warnings, error));
    LC_TRY(list_k_quants(port->dump->records, arrays, error));
    lc_name_index wanted;
    LC_TRY(lc_index_names(original->dump->records, &wanted, error));
    const lc_record *record = port->dump->records;
    lc_status status = LC_OK;
    for (size_t i = 0; i < record->tensor_count && status == LC_OK; i++) {
        if (lc_find_name(&wanted, "%s", record->tensors[i].name))
            status =
                lc_arrays_add_read(arrays, &record->tensors[i], context->options.threads, error);
        lc_dump_drop_pages(port->dump);
    }
    free(wanted.sorted);
    return status == LC_OK ? lc_dump_check_unchanged(port->dump, error) : status;
}

lc_status lc_load_weights(lc_context *context, const char *path, const char *original,
                          lc_arrays **result, lc_error *error) {
    if (result)
        *result = NULL;
    if (!context || !path || !original || !result)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a context, two paths and a place for the result are needed");
    LC_TRY(lc_arrays_create(result, error));
    const lc_tensor_set given[] = {lc_file_tensors(path), lc_file_tensors(original)};
    lc_keyed_set sets[2] = {0};
    lc_status status = LC_OK;
    for (int i = 0; i < 2 && status == LC_OK; i++)
        status = lc_open_tensors(context, &given[i], NULL, NULL, &sets[i], error);
    status = status == LC_OK ? load(context, &sets[0], &sets[1], *result, error) : status;
    lc_close_keyed_set(&sets[0]);
    lc_close_keyed_set(&sets[1]);
    return lc_arrays_finish(result, status, error);
}
