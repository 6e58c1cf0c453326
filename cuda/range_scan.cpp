#include "cuda/row_scan.h"

#include "cuda/row_job.h"

namespace lc {
namespace {

/* Queues each range's scan behind whatever makes that range. The states stay on the GPU between
 * them. Nothing is scanned again around a better centre, since the ranges are gone by then.
 *
 * The ranked pairs' rows are pieced together at the end of the scratch, and ranked once. */
class RangeScan final : public BatchedJob {
  public:
    RangeScan(const lc_row_job &scanned, const lc_column_ranges &shown, int gpu,
              lc_row_state *results)
        : job(scanned), ranges(shown), ranks{scanned.ranks}, device_index(gpu), states(results) {}

    BatchBytes bytes_for(int64_t count) const override {
        return {(count + ranks.most_in(count)) * sizeof(RowTask), ranks.output_bytes(count),
                kernel_scratch_bytes(count) + ranks.most_in(count) * 2 * copy_pitch()};
    }

    lc_status fill(Batch batch, char *input, lc_error * /*error*/) const override {
        auto *tasks = reinterpret_cast<RowTask *>(input);
        for (int64_t i = 0; i < batch.count; i++) {
            const lc_row_pair &pair = job.pairs[batch.first + i];
            tasks[i] = {pair.golden_row, pair.port_row, pair.next_token, NAN};
        }
        for (int64_t i = 0; i < ranks.in(batch).count; i++)
            tasks[batch.count + i] = {2 * i, 2 * i + 1, -1, NAN};
        return LC_OK;
    }

    lc_status launch(Batch batch, DeviceMemory memory, cudaStream_t stream,
                     lc_error *error) const override {
        char *const copies = memory.scratch + kernel_scratch_bytes(batch.count);
        for (int64_t first = 0; first < job.golden.columns; first += ranges.most_columns) {
            const int64_t columns = lc_min(ranges.most_columns, job.golden.columns - first);
            lc_rows golden_rows{}, port_rows{};
            LC_TRY(ranges.show(ranges.user, first, columns, &golden_rows, &port_rows, error));
            RowSide golden{golden_rows, &lc_row_pair::golden_row};
            RowSide port{port_rows, &lc_row_pair::port_row};
            LC_TRY(require_in_place(golden, error));
            LC_TRY(require_in_place(port, error));
            const ScanArguments scan = {golden.in_place(),
                                        port.in_place(),
                                        reinterpret_cast<const RowTask *>(memory.input),
                                        static_cast<int>(batch.count),
                                        static_cast<int>(columns),
                                        static_cast<int>(first),
                                        tolerance_of(job)};
            auto *results = reinterpret_cast<RowResult *>(memory.output);
            LC_TRY(check(launch_scan(variant_for(job), scan, memory.scratch, results, stream),
                         "start the scan on the GPU", error));
            LC_TRY(copy_ranked(batch, golden, first, copies, stream, error));
            LC_TRY(copy_ranked(batch, port, first, copies + copy_pitch(), stream, error));
        }
        return ranks.launch(batch, {copies, copy_pitch(), job.golden.source->dtype},
                            {copies, copy_pitch(), job.port.source->dtype},
                            static_cast<int>(job.golden.columns), memory, stream, error);
    }

    void collect(Batch batch, const char *output) override {
        for (int64_t i = 0; i < batch.count; i++)
            states[batch.first + i] = reinterpret_cast<const RowResult *>(output)[i].state;
        ranks.collect(batch, output);
    }

  private:
    size_t kernel_scratch_bytes(int64_t count) const {
        const auto columns = static_cast<int>(job.golden.columns);
        const auto widest = static_cast<int>(lc_min(ranges.most_columns, columns));
        return std::max(scan_scratch_bytes(variant_for(job), count, widest),
                        rank_scratch_bytes(ranks.most_in(count), columns));
    }

    /* Enough for a row of either side. */
    int64_t copy_pitch() const {
        return job.golden.columns * static_cast<int64_t>(sizeof(float));
    }

    lc_status require_in_place(RowSide &side, lc_error *error) const {
        LC_TRY(choose_route(side, job, device_index, error));
        if (side.staged_pitch == 0)
            return LC_OK;
        return lc_fail(error, LC_ERROR_ARGUMENT, "ranges of columns must be on cuda:%d",
                       device_index);
    }

    lc_status copy_ranked(Batch batch, const RowSide &side, int64_t first_column, char *copies,
                          cudaStream_t stream, lc_error *error) const {
        const Batch ranked = ranks.in(batch);
        const DeviceMatrix range = side.in_place();
        for (int64_t i = 0; i < ranked.count; i++) {
            const int64_t row = job.pairs[ranks.pair_indices[ranked.first + i]].*side.listed_row;
            char *const copy = copies + 2 * i * copy_pitch() + first_column * side.element_size();
            LC_TRY(check(cudaMemcpyAsync(copy, range.data + row * range.pitch,
                                         side.rows.columns * side.element_size(), cudaMemcpyDefault,
                                         stream),
                         "copy on the GPU", error));
        }
        return LC_OK;
    }

    const lc_row_job &job;
    const lc_column_ranges &ranges;
    Ranks ranks;
    int device_index;
    lc_row_state *states;
};

} // namespace

lc_status scan_ranges(Device &device, const lc_row_job &job, const lc_column_ranges &ranges,
                      lc_row_state *states, lc_error *error) {
    LC_TRY(check_columns(job, error));
    RangeScan scan(job, ranges, device.index, states);
    return device.pipeline.run(scan, job.pair_count, stream_behind(job.stream), error);
}

} // namespace lc
