/* Times the row scan on logits that are already on the GPU, against that GPU's copy bandwidth.
 *
 *     bench_gpu_scan [ROWS COLUMNS]
 *
 * The time is the wall clock of the whole call, launches and the results' download included.
 * against_torch.py reads these lines. */
#include "bench/gpu/logits.h"
#include "bench/gpu/timing.h"

#include <cstdio>
#include <vector>

namespace {

constexpr double target_share = 0.85;

lc_status measure(Shape shape, lc_dtype dtype, lc_error *error) {
    lc_backend *backend = nullptr;
    LC_TRY(lc_cuda_open(0, 1, &backend, error));
    const std::unique_ptr<lc_backend, void (*)(lc_backend *)> closer(backend, backend->close);
    Matrix golden, port;
    LC_TRY(make_logits(dtype, shape, golden, port, error));
    std::vector<lc_row_pair> pairs(shape.rows);
    for (int64_t row = 0; row < shape.rows; row++)
        pairs[row] = {row, row, row % shape.columns};
    lc_row_job job{};
    job.golden = {&golden.source, 0, shape.columns, shape.rows, shape.columns};
    job.port = {&port.source, 0, shape.columns, shape.rows, shape.columns};
    job.pairs = pairs.data();
    job.pair_count = shape.rows;

    std::vector<lc_row_state> states(shape.rows);
    double scan_seconds = 0, copy_seconds = 0;
    const auto scan = [&] { return backend->scan_rows(backend, &job, states.data(), error); };
    LC_TRY(median_seconds(scan, &scan_seconds, error));
    LC_TRY(verify(states, golden, port, shape, error));

    // Copying one matrix onto the other moves as many bytes as reading both.
    const size_t bytes = shape.rows * shape.columns * lc_dtype_size(dtype);
    const auto copy = [&] {
        return lc::check(cudaMemcpyAsync(port.device.data(), golden.device.data(), bytes,
                                         cudaMemcpyDeviceToDevice, nullptr),
                         "copy on the GPU", error);
    };
    LC_TRY(median_seconds(copy, &copy_seconds, error));

    const double gigabytes = 2e-9 * static_cast<double>(bytes), share = copy_seconds / scan_seconds;
    printf("%s: scan %.4f ms, %.0f GB/s; copy %.0f GB/s; %.1f%% of copy (target %.0f%%: %s)\n",
           lc_dtype_name(dtype), 1e3 * scan_seconds, gigabytes / scan_seconds,
           gigabytes / copy_seconds, 100 * share, 100 * target_share,
           share >= target_share ? "met" : "MISSED");
    return LC_OK;
}

} // namespace

int main(int argc, char **argv) {
    Shape shape;
    if (argc != 1 &&
        !(argc == 3 && parse_size(argv[1], &shape.rows) && parse_size(argv[2], &shape.columns))) {
        fprintf(stderr, "usage: bench_gpu_scan [ROWS COLUMNS]\n");
        return 2;
    }
    using std::to_string;
    return run_benchmark(
        to_string(shape.rows) + " x " + to_string(shape.columns),
        [&](lc_dtype dtype, lc_error *error) { return measure(shape, dtype, error); });
}
