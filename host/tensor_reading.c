#include "host/tensor_reading.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "golden/json/json_array.h"

#include <stdlib.h>

#define BLOCK (1 << 18)

lc_status lc_selected_tensors(const lc_dump *dump, const lc_record *record,
                              const lc_tensor **tensors, size_t *count, lc_error *error) {
    static const char *const no_usual_names[] = {NULL};
    *tensors = record->tensors;
    *count = dump->selected ? 1 : record->tensor_count;
    return dump->selected ? lc_dump_pick(dump, record, no_usual_names, tensors, error) : LC_OK;
}

lc_status lc_read_in_parallel(const lc_source *source, int64_t first, int64_t count, int64_t piece,
                              int threads, void *buffer, lc_error *error) {
    const size_t size = lc_dtype_size(source->dtype);
    lc_first_failure failure = {0};
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (count > piece)
    for (int64_t done = 0; done < count; done += piece) {
        char *target = (char *)buffer + (size_t)done * size;
        lc_error cause;
        if (!lc_has_failed(&failure) &&
            lc_source_read(source, first + done, lc_min(piece, count - done), target, &cause) !=
                LC_OK)
            lc_record_failure(&failure, &cause);
    }
    return lc_report_failure(&failure, error);
}

lc_status lc_widen_if_rounded(lc_tensor *tensor, int64_t limit, int threads, lc_error *error) {
    if (!lc_is_json_float_source(&tensor->source))
        return LC_OK;
    lc_json_source_forbid_rounding(&tensor->source);
    const int64_t total = lc_min(limit, lc_shape_count(&tensor->shape));
    void *block = lc_allocate_unfilled(lc_min(BLOCK, total), lc_dtype_size(tensor->source.dtype));
    lc_status status = block ? LC_OK : lc_out_of_memory(error);
    for (int64_t first = 0; first < total && status == LC_OK; first += BLOCK)
        status = lc_read_in_parallel(&tensor->source, first, lc_min(BLOCK, total - first),
                                     LC_PARSED_PIECE, threads, block, error);
    free(block);
    if (status != LC_ERROR_INCOMPARABLE)
        return status;
    lc_json_source_widen(&tensor->source);
    return LC_OK;
}
