#include "cuda/row_scan.h"

#include "cuda/row_job.h"
#include "cuda/thread_team.h"

#include <cmath>
#include <vector>

namespace lc {
namespace {

struct Request {
    int64_t pair_index;
    double centre; /* as in RowTask */
};

/* Scans every pair, then once more those for which the kernel has found a better centre.
 * A batch's input is a RowTask for each pair, another for each ranked pair, and the staged rows. */
class RowScan final : public BatchedJob {
  public:
    RowScan(const lc_row_job &scanned, RowSide golden_side, RowSide port_side, int thread_count,
            lc_row_state *results)
        : job(scanned), variant(variant_for(scanned)), ranks{scanned.ranks}, golden(golden_side),
          port(port_side), threads(thread_count), states(results) {}

    lc_status run(Pipeline &pipeline, cudaStream_t stream, lc_error *error) {
        requests.resize(job.pair_count);
        for (int64_t i = 0; i < job.pair_count; i++)
            requests[i] = {i, NAN};
        repeats.reserve(job.pair_count); // Growing could throw while the GPU has work queued.
        LC_TRY(pipeline.run(*this, job.pair_count, stream, error));
        requests.swap(repeats);
        ranks.count = 0; // The first round has answered.
        return pipeline.run(*this, static_cast<int64_t>(requests.size()), stream, error);
    }

    BatchBytes bytes_for(int64_t count) const override {
        return {task_bytes(count) + count * pair_pitch(), ranks.output_bytes(count),
                std::max(scan_scratch_bytes(variant, count, columns()),
                         rank_scratch_bytes(ranks.most_in(count), columns()))};
    }

    lc_status fill(Batch batch, char *input, lc_error *error) const override {
        auto *tasks = reinterpret_cast<RowTask *>(input);
        for (int64_t i = 0; i < batch.count; i++) {
            const lc_row_pair &pair = pair_at(batch.first + i);
            tasks[i] = {golden.staged_pitch ? i : pair.golden_row,
                        port.staged_pitch ? i : pair.port_row, pair.next_token,
                        requests[batch.first + i].centre};
        }
        const Batch ranked = ranks.in(batch);
        for (int64_t i = 0; i < ranked.count; i++)
            tasks[batch.count + i] = tasks[ranks.pair_indices[ranked.first + i] - batch.first];
        if (pair_pitch() == 0)
            return LC_OK;
        const auto stage_row = [&](int64_t index, lc_error *row_error) {
            const RowSide &side = index % 2 == 0 ? golden : port;
            if (side.staged_pitch == 0)
                return LC_OK;
            char *const staged = input + staged_offset(side, batch) + index / 2 * pair_pitch();
            return lc_source_read(side.rows.source, side.start_of(pair_at(batch.first + index / 2)),
                                  columns(), staged, row_error);
        };
        return run_tasks(2 * batch.count, threads, std::cref(stage_row), error);
    }

    lc_status launch(Batch batch, DeviceMemory memory, cudaStream_t stream,
                     lc_error *error) const override {
        const auto *tasks = reinterpret_cast<const RowTask *>(memory.input);
        auto *results = reinterpret_cast<RowResult *>(memory.output);
        const ScanArguments scan = {matrix_of(golden, batch, memory),
                                    matrix_of(port, batch, memory),
                                    tasks,
                                    static_cast<int>(batch.count),
                                    columns(),
                                    0,
                                    tolerance_of(job)};
        LC_TRY(check(launch_scan(variant, scan, memory.scratch, results, stream),
                     "start the scan on the GPU", error));
        return ranks.launch(batch, scan.golden, scan.port, columns(), memory, stream, error);
    }

    void collect(Batch batch, const char *output) override {
        const auto *results = reinterpret_cast<const RowResult *>(output);
        for (int64_t i = 0; i < batch.count; i++) {
            const Request &request = requests[batch.first + i];
            states[request.pair_index] = results[i].state;
            if (std::isnan(request.centre) && !std::isnan(results[i].better_centre))
                repeats.push_back({request.pair_index, results[i].better_centre});
            else
                pairs_done++;
        }
        ranks.collect(batch, output);
        if (job.progress)
            job.progress(job.progress_user, pairs_done, job.pair_count);
    }

  private:
    const lc_row_pair &pair_at(int64_t request_index) const {
        return job.pairs[requests[request_index].pair_index];
    }

    int columns() const {
        return static_cast<int>(job.golden.columns);
    }

    size_t pair_pitch() const {
        return golden.staged_pitch + port.staged_pitch;
    }

    size_t task_bytes(int64_t count) const {
        return round_up((count + ranks.most_in(count)) * sizeof(RowTask), pack_bytes);
    }

    /* Of the side's first staged row, within the batch's input. */
    size_t staged_offset(const RowSide &side, Batch batch) const {
        return task_bytes(batch.count) + (&side == &port ? golden.staged_pitch : 0);
    }

    DeviceMatrix matrix_of(const RowSide &side, Batch batch, DeviceMemory memory) const {
        if (side.staged_pitch == 0)
            return side.in_place();
        return {memory.input + staged_offset(side, batch), static_cast<int64_t>(pair_pitch()),
                side.rows.source->dtype};
    }

    const lc_row_job &job;
    const ScanVariant &variant;
    Ranks ranks;
    RowSide golden, port;
    int threads;
    lc_row_state *states;
    std::vector<Request> requests, repeats;
    int64_t pairs_done = 0;
};

} // namespace

lc_status scan_rows(Device &device, const lc_row_job &job, lc_row_state *states, lc_error *error) {
    if (job.pair_count == 0)
        return LC_OK;
    LC_TRY(check_columns(job, error));
    RowSide golden{job.golden, &lc_row_pair::golden_row};
    RowSide port{job.port, &lc_row_pair::port_row};
    LC_TRY(choose_route(golden, job, device.index, error));
    LC_TRY(choose_route(port, job, device.index, error));

    const bool reads_in_place = golden.staged_pitch == 0 || port.staged_pitch == 0;
    return RowScan(job, golden, port, device.host_threads, states)
        .run(device.pipeline, device.stream_for(reads_in_place, job.stream), error);
}

} // namespace lc
