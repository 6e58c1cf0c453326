/* Times the row scan on logits that are already on the GPU, against that GPU's copy bandwidth.
 *
 *     bench_gpu_scan [ROWS COLUMNS]
 *
 * The time is the wall clock of the whole call, launches and the results' download included. */
#include "bench/gpu/against_copy.h"

namespace {

constexpr double aimed_share = 0.9;

lc_status time_scan(lc_backend *backend, const Sides &sides, double *seconds, lc_error *error) {
    const Shape shape = sides.shape;
    std::vector<lc_row_pair> pairs(shape.rows);
    for (int64_t row = 0; row < shape.rows; row++)
        pairs[row] = {row, row, row % shape.columns};
    lc_row_job job{};
    job.golden = {&sides.golden.source, 0, shape.columns, shape.rows, shape.columns};
    job.port = {&sides.port.source, 0, shape.columns, shape.rows, shape.columns};
    job.pairs = pairs.data();
    job.pair_count = shape.rows;

    std::vector<lc_row_state> states(shape.rows);
    const auto scan = [&] { return backend->scan_rows(backend, &job, states.data(), error); };
    LC_TRY(median_seconds(scan, seconds, error));
    return verify(states, exact_kls(sides.golden, sides.port, shape), error);
}

} // namespace

int main(int argc, char **argv) {
    return run_against_copy({"scan", time_scan, aimed_share}, argc, argv);
}
