/* Times variants of the scan against a kernel that only reads, and prints the fastest as a line
 * for cuda/scan_tuning.h.
 *
 *     bench_gpu_sweep [ROWS COLUMNS]
 *
 * The time is from the launch until both kernels have finished. Nothing is copied within it. */
#include "bench/gpu/against_copy.h"
#include "bench/gpu/sweep/variants.h"

#include <functional>
#include <numeric>

namespace {

template <class Item>
lc_status download(const lc::Buffer &buffer, std::vector<Item> &items, lc_error *error) {
    return lc::check(cudaMemcpy(items.data(), buffer.data(), items.size() * sizeof(Item),
                                cudaMemcpyDeviceToHost),
                     "download the results", error);
}

Packs packs_of(const Matrix &matrix, Shape shape) {
    return {matrix.device.data(), static_cast<int64_t>(bytes_of(matrix, shape) / lc::pack_bytes)};
}

lc_status xor_on_host(Packs packs, uint32_t *checksum, lc_error *error) {
    std::vector<uint32_t> words(1 << 22);
    const size_t word_count = packs.count * lc::pack_bytes / sizeof(uint32_t);
    for (size_t done = 0; done < word_count; done += words.size()) {
        words.resize(std::min(words.size(), word_count - done));
        LC_TRY(lc::check(cudaMemcpy(words.data(), static_cast<const uint32_t *>(packs.data) + done,
                                    words.size() * sizeof(uint32_t), cudaMemcpyDeviceToHost),
                         "download the logits", error));
        *checksum = std::accumulate(words.begin(), words.end(), *checksum, std::bit_xor());
    }
    return LC_OK;
}

lc_status time_reading(const Sides &sides, double *seconds, lc_error *error) {
    const Packs golden = packs_of(sides.golden, sides.shape);
    const Packs port = packs_of(sides.port, sides.shape);
    std::vector<uint32_t> checksums(read_warps);
    lc::Buffer output{lc::Buffer::on_device};
    LC_TRY(output.reserve(read_warps * sizeof(uint32_t), error));
    const auto read = [&] {
        return lc::check(launch_read(golden, port, reinterpret_cast<uint32_t *>(output.data())),
                         "start reading", error);
    };
    LC_TRY(median_seconds(read, seconds, error));
    LC_TRY(download(output, checksums, error));
    uint32_t checksum = std::accumulate(checksums.begin(), checksums.end(), 0U, std::bit_xor());
    LC_TRY(xor_on_host(golden, &checksum, error));
    LC_TRY(xor_on_host(port, &checksum, error));
    return checksum == 0 ? LC_OK : lc_fail(error, LC_ERROR_DEVICE, "some words were not read");
}

lc::DeviceMatrix matrix_of(const Matrix &matrix, Shape shape) {
    const lc_dtype dtype = matrix.source.dtype;
    return {matrix.device.data(), shape.columns * static_cast<int64_t>(lc_dtype_size(dtype)),
            dtype};
}

lc_status time_variant(const lc::ScanVariant &variant, const Sides &sides,
                       const std::vector<long double> &exact, double *seconds, lc_error *error) {
    const auto rows = static_cast<int>(sides.shape.rows);
    const auto columns = static_cast<int>(sides.shape.columns);
    std::vector<lc::RowTask> tasks(rows);
    for (int row = 0; row < rows; row++)
        tasks[row] = {row, row, row % columns, NAN};
    std::vector<lc::RowResult> results(rows);
    lc::Buffer input{lc::Buffer::on_device}, output{lc::Buffer::on_device};
    lc::Buffer scratch{lc::Buffer::on_device};
    LC_TRY(input.reserve(rows * sizeof(lc::RowTask), error));
    LC_TRY(output.reserve(rows * sizeof(lc::RowResult), error));
    LC_TRY(scratch.reserve(lc::scan_scratch_bytes(variant, rows, columns), error));
    // The memory may be the last variant's, whose right results must not pass for this one's.
    LC_TRY(lc::check(cudaMemset(output.data(), 0, rows * sizeof(lc::RowResult)),
                     "clear the results", error));
    LC_TRY(lc::check(
        cudaMemcpy(input.data(), tasks.data(), rows * sizeof(lc::RowTask), cudaMemcpyHostToDevice),
        "upload the tasks", error));

    const lc::ScanArguments arguments = {matrix_of(sides.golden, sides.shape),
                                         matrix_of(sides.port, sides.shape),
                                         reinterpret_cast<const lc::RowTask *>(input.data()),
                                         rows,
                                         columns,
                                         0,
                                         {}};
    const auto scan = [&] {
        return lc::check(lc::launch_scan(variant, arguments, scratch.data(),
                                         reinterpret_cast<lc::RowResult *>(output.data()), nullptr),
                         "start the scan", error);
    };
    LC_TRY(median_seconds(scan, seconds, error));
    LC_TRY(download(output, results, error));
    std::vector<lc_row_state> states(rows);
    for (int row = 0; row < rows; row++)
        states[row] = results[row].state;
    return verify(states, exact, error);
}

const char *constant_for(int dtype) {
    return dtype == LC_DTYPE_F32 ? "LC_DTYPE_F32" : "LC_DTYPE_BF16";
}

void print_tuning(const char *label, const lc::ScanTuning &tuning, double seconds, double limit) {
    printf("%-8s{%s, %s, %d, %d, %d, %d}, %.4f ms, %.1f%% of reading\n", label,
           constant_for(tuning.golden_dtype), constant_for(tuning.port_dtype), tuning.block_warps,
           tuning.resident_warps, tuning.part_tiles, tuning.prefetch_tiles, 1e3 * seconds,
           100 * limit / seconds);
}

lc_status sweep(Shape shape, Types types, lc_error *error) {
    Sides sides{shape, {}, {}};
    LC_TRY(make_logits(types.golden, types.port, shape, sides.golden, sides.port, error));
    const std::vector<long double> exact = exact_kls(sides.golden, sides.port, shape);
    double limit = 0, least = 0;
    LC_TRY(time_reading(sides, &limit, error));
    const size_t bytes = bytes_of(sides.golden, shape) + bytes_of(sides.port, shape);
    printf("%s/%s: reading %.4f ms, %.0f GB/s\n", lc_dtype_name(types.golden),
           lc_dtype_name(types.port), 1e3 * limit, 1e-9 * static_cast<double>(bytes) / limit);

    const lc::ScanVariant &built = lc::choose_scan(types.golden, types.port);
    LC_TRY(time_variant(built, sides, exact, &least, error));
    print_tuning("built", built.tuning, least, limit);
    lc::ScanTuning best = built.tuning;
    for (const lc::ScanVariant &variant : sweep_variants()) {
        if (variant.tuning.golden_dtype != types.golden || variant.tuning.port_dtype != types.port)
            continue;
        double seconds = 0;
        LC_TRY(time_variant(variant, sides, exact, &seconds, error));
        print_tuning("", variant.tuning, seconds, limit);
        best = seconds < least ? variant.tuning : best;
        least = std::min(least, seconds);
    }
    print_tuning("best", best, least, limit);
    return LC_OK;
}

} // namespace

int main(int argc, char **argv) {
    return run_type_pairs("sweep", argc, argv, sweep);
}
