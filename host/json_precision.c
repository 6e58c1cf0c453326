#include "host/json_precision.h"

#include "core/dtype.h"
#include "core/error.h"
#include "golden/json/json_array.h"
#include "host/tensor_reading.h"

#include <stdlib.h>

#define BLOCK (1 << 18)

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
