/* An lc_row_job as the kernels take it: what scans of whole rows and of ranges share. */
#ifndef LC_CUDA_ROW_JOB_H
#define LC_CUDA_ROW_JOB_H

#include "core/backend.h"
#include "core/dtype.h"
#include "core/memory.h"
#include "cuda/pipeline.h"
#include "cuda/placement.h"
#include "cuda/rank_kernel.h"

#include <algorithm>

namespace lc {

/* The golden or the port. */
struct RowSide {
    const lc_rows &rows;
    int64_t lc_row_pair::*listed_row;
    /* Bytes between staged rows, or 0 when the kernel reads them in place. Every staged row is
     * aligned, so its result does not depend on its place in a batch. */
    size_t staged_pitch = 0;

    int64_t element_size() const {
        return static_cast<int64_t>(lc_dtype_size(rows.source->dtype));
    }

    int64_t start_of(const lc_row_pair &pair) const {
        return lc_row_start(&rows, pair.*listed_row);
    }

    DeviceMatrix in_place() const {
        return {static_cast<const char *>(rows.source->data) + rows.first * element_size(),
                rows.stride * element_size(), rows.source->dtype};
    }
};

inline lc_status choose_route(RowSide &side, const lc_row_job &job, int device_index,
                              lc_error *error) {
    const lc_source *source = side.rows.source;
    if (!lc_is_kernel_dtype(source->dtype))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the GPU cannot scan %s rows",
                       lc_dtype_name(source->dtype));
    const Extent extent = {side.start_of(job.pairs[0]),
                           side.start_of(job.pairs[job.pair_count - 1]) + side.rows.columns - 1};
    bool is_in_place = false;
    LC_TRY(can_read_in_place(*source, extent, device_index, "rows", &is_in_place, error));
    if (!is_in_place)
        side.staged_pitch = round_up(side.rows.columns * side.element_size(), pack_bytes);
    return LC_OK;
}

inline lc_status check_columns(const lc_row_job &job, lc_error *error) {
    const int64_t columns = job.golden.columns;
    if (columns == job.port.columns && columns >= 1 && columns <= LC_MAX_VOCAB)
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT, "both sides need the same 1 to %d columns",
                   LC_MAX_VOCAB);
}

inline Tolerance tolerance_of(const lc_row_job &job) {
    return {job.count_not_close, static_cast<float>(job.atol), static_cast<float>(job.rtol)};
}

inline const ScanVariant &variant_for(const lc_row_job &job) {
    return choose_scan(job.golden.source->dtype, job.port.source->dtype);
}

/* A job's lc_rank_request, batch by batch. */
struct Ranks : lc_rank_request {
    int64_t most_in(int64_t pair_count) const {
        return lc_min(pair_count, count);
    }

    /* As a range of pair_indices. */
    Batch in(Batch batch) const {
        const int64_t *const all_end = pair_indices + count;
        const int64_t *begin = std::lower_bound(pair_indices, all_end, batch.first);
        const int64_t *end = std::lower_bound(begin, all_end, batch.first + batch.count);
        return {begin - pair_indices, end - begin};
    }

    /* A batch's output is a RowResult for each pair, and then the tables. */
    size_t output_bytes(int64_t pair_count) const {
        return pair_count * sizeof(RowResult) + most_in(pair_count) * 2 * size * sizeof(lc_extreme);
    }

    /* The ranked pairs' tasks follow those of all pairs. */
    lc_status launch(Batch batch, DeviceMatrix golden, DeviceMatrix port, int columns,
                     DeviceMemory memory, cudaStream_t stream, lc_error *error) const {
        const auto *tasks = reinterpret_cast<const RowTask *>(memory.input) + batch.count;
        const RankArguments rank = {golden,  port, tasks, static_cast<int>(in(batch).count),
                                    columns, size};
        auto *found =
            reinterpret_cast<lc_extreme *>(memory.output + batch.count * sizeof(RowResult));
        // The whole output is copied back, and initcheck objects to bytes that nothing wrote.
        const int64_t room = most_in(batch.count);
        if (rank.pair_count < room)
            LC_TRY(check(cudaMemsetAsync(found, 0, room * 2 * size * sizeof *found, stream),
                         "clear memory on the GPU", error));
        if (rank.pair_count == 0)
            return LC_OK;
        return check(launch_rank(rank, memory.scratch, found, stream), "rank tokens on the GPU",
                     error);
    }

    void collect(Batch batch, const char *output) const {
        const auto *found =
            reinterpret_cast<const lc_extreme *>(output + batch.count * sizeof(RowResult));
        std::copy_n(found, in(batch).count * 2 * size, tables + in(batch).first * 2 * size);
    }
};

} // namespace lc

#endif
