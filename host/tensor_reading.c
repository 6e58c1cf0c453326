#include "host/tensor_reading.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"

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
