/* Times lc_compare() on hidden states and a head that are already on the GPU, against the bare
 * cuBLAS products, and measures the GPU memory that it adds.
 *
 *     bench_gpu_projection [ROWS WIDTH VOCAB] */
#include "bench/gpu/timing.h"
#include "core/dtype.h"
#include "cuda/blas.h"
#include "tests/support/reference.h"

#include <logitcheck/logitcheck.h>

#include <cstdio>
#include <numeric>

namespace {

/* The reference is slow, so the hidden states repeat a few rows, each in its own memory. */
constexpr int64_t distinct_rows = 7;
constexpr double aimed_share = 0.8, aimed_megabytes = 256;
constexpr double kl_tolerance = 1e-3; /* relative */

struct Shape {
    int64_t rows = 2048, width = 2048, vocab = 151936;
};

struct Inputs {
    Shape shape;
    lc_dtype dtype;
    lc::Buffer head{lc::Buffer::on_device};
    lc::Buffer hidden{lc::Buffer::on_device}; /* the golden's rows, then the port's */
    long double exact_kl[distinct_rows] = {};

    size_t row_bytes() const {
        return shape.width * lc_dtype_size(dtype);
    }

    char *hidden_row(int64_t row) const {
        return hidden.data() + row * row_bytes();
    }
};

/* Stores a row in the inputs' type, and returns the values that this leaves. */
std::vector<double> store(const std::vector<float> &values, lc_dtype dtype, char *stored) {
    const auto count = static_cast<int64_t>(values.size());
    std::vector<double> exact(count);
    lc_store_floats(values.data(), count, dtype, stored);
    lc_widen_to_double(dtype, stored, count, exact.data());
    return exact;
}

lc_status upload(const std::vector<char> &stored, lc::Buffer &buffer, lc_error *error) {
    LC_TRY(buffer.reserve(stored.size(), error));
    LC_TRY(
        lc::check(cudaMemcpy(buffer.data(), stored.data(), stored.size(), cudaMemcpyHostToDevice),
                  "upload the inputs", error));
    return lc::check(cudaDeviceSynchronize(), "upload the inputs", error);
}

/* The logits have a deviation of 3, and the port's hidden states are 2% off. */
lc_status make_inputs(Inputs &inputs, lc_error *error) {
    const auto [rows, width, vocab] = inputs.shape;
    const size_t row_bytes = inputs.row_bytes();
    std::vector<char> stored(2 * rows * row_bytes);
    std::vector<float> values(width);
    std::vector<std::vector<double>> hidden; /* golden and port in turn */
    for (int64_t row = 0; row < rows; row++) {
        lc_random random = {static_cast<uint64_t>(1 + row % distinct_rows)};
        std::fill(values.begin(), values.end(), 0);
        for (int side = 0; side < 2; side++) {
            for (float &value : values)
                value += static_cast<float>((side == 0 ? 1 : 0.02) * lc_random_normal(&random));
            auto exact = store(values, inputs.dtype, &stored[(side * rows + row) * row_bytes]);
            if (row < distinct_rows)
                hidden.push_back(std::move(exact));
        }
    }
    LC_TRY(upload(stored, inputs.hidden, error));

    stored.resize(vocab * row_bytes);
    std::vector<double> logits(hidden.size() * vocab);
    lc_random random = {100};
    const double range = 3 * sqrt(12.0 / static_cast<double>(width));
    for (int64_t column = 0; column < vocab; column++) {
        for (float &value : values)
            value = static_cast<float>(range * (lc_random_uniform(&random) - 0.5));
        const auto exact = store(values, inputs.dtype, &stored[column * row_bytes]);
        for (size_t i = 0; i < hidden.size(); i++)
            logits[i * vocab + column] =
                std::inner_product(exact.begin(), exact.end(), hidden[i].begin(), 0.0);
    }
    for (size_t i = 0; i < hidden.size(); i += 2)
        inputs.exact_kl[i / 2] =
            lc_reference_kl(&logits[i * vocab], &logits[(i + 1) * vocab], vocab);
    return upload(stored, inputs.head, error);
}

lc_status compare(lc_context *context, const Inputs &inputs, std::vector<double> &kl,
                  lc_error *error) {
    const auto [rows, width, vocab] = inputs.shape;
    const lc_array weight = {sizeof(lc_array), "weight",      inputs.head.data(), inputs.dtype, 2,
                             {vocab, width},   LC_MEMORY_CUDA};
    const lc_tensor_set head = lc_array_tensors(&weight, 1);
    lc_compare_options options = lc_default_compare_options();
    options.lm_head = &head;
    lc_logits golden = lc_array_logits(inputs.hidden_row(0), inputs.dtype, rows, width);
    lc_logits port = lc_array_logits(inputs.hidden_row(rows), inputs.dtype, rows, width);
    golden.memory = port.memory = LC_MEMORY_CUDA;
    lc_comparison *result = nullptr;
    LC_TRY(lc_compare(context, &golden, &port, &options, &result, error));
    const lc_status status = lc_comparison_per_token(result, 0, "kl", kl.data(), kl.size(), error);
    lc_comparison_free(&result);
    return status;
}

lc_status verify(const Inputs &inputs, const std::vector<double> &kl, lc_error *error) {
    for (size_t row = 0; row < kl.size(); row++) {
        const long double exact = inputs.exact_kl[row % distinct_rows];
        if (!(fabsl(kl[row] - exact) <= kl_tolerance * exact))
            return lc_fail(error, LC_ERROR_DEVICE, "row %zu has KL %g, not %Lg", row, kl[row],
                           exact);
    }
    return LC_OK;
}

/* The GPU's free memory, sampled whenever the comparison reports progress. */
struct MemoryWatch {
    size_t least_free = SIZE_MAX;
    int samples = 0;
    bool is_on = true;
    cudaError_t result = cudaSuccess;

    static void sample(void *user, int64_t /*done*/, int64_t /*total*/) {
        auto &watch = *static_cast<MemoryWatch *>(user);
        if (!watch.is_on || watch.result != cudaSuccess)
            return;
        size_t free_bytes = 0, total_bytes = 0;
        if constexpr (!is_emulated) // The emulator has no such call.
            watch.result = cudaMemGetInfo(&free_bytes, &total_bytes);
        watch.least_free = std::min(watch.least_free, free_bytes);
        watch.samples++;
    }
};

/* Memory is watched in a first run, which is not timed. */
lc_status time_comparison(const Inputs &inputs, double *seconds, double *megabytes,
                          lc_error *error) {
    MemoryWatch watch;
    MemoryWatch::sample(&watch, 0, 0);
    const size_t free_before = watch.least_free;
    lc_options options = lc_default_options();
    options.device = LC_DEVICE_CUDA;
    options.progress = MemoryWatch::sample;
    options.progress_user = &watch;
    lc_context *context = nullptr;
    LC_TRY(lc_open(&context, &options, error));
    const std::unique_ptr<lc_context *, void (*)(lc_context **)> closer(&context, lc_close);

    std::vector<double> kl(inputs.shape.rows);
    const auto run = [&] { return compare(context, inputs, kl, error); };
    LC_TRY(run());
    LC_TRY(lc::check(watch.result, "measure GPU memory", error));
    if (watch.samples < 2)
        return lc_fail(error, LC_ERROR_DEVICE, "no progress was reported, so memory is unknown");
    *megabytes = 1e-6 * static_cast<double>(free_before - watch.least_free);
    watch.is_on = false;
    LC_TRY(median_seconds(run, seconds, error));
    return verify(inputs, kl, error);
}

/* Both sides' products in the comparison's precision, in the faster of two tile shapes. */
lc_status time_products(const Inputs &inputs, double *fastest, lc_error *error) {
    const Shape shape = inputs.shape;
    const int64_t rows = 2 * shape.rows, tile_rows = lc_min(rows, 2048);
    lc::Blas blas;
    lc::Buffer tile{lc::Buffer::on_device};
    LC_TRY(blas.open(error));
    LC_TRY(tile.reserve(tile_rows * shape.vocab * sizeof(float), error));
    *fastest = INFINITY;
    for (const int64_t tile_columns : {int64_t{8192}, shape.vocab}) {
        const auto run = [&] {
            for (int64_t row = 0; row < rows; row += tile_rows)
                for (int64_t column = 0; column < shape.vocab; column += tile_columns) {
                    const int columns =
                        static_cast<int>(lc_min(tile_columns, shape.vocab - column));
                    const lc::Product product = {inputs.dtype,
                                                 inputs.hidden_row(row),
                                                 inputs.head.data() + column * inputs.row_bytes(),
                                                 static_cast<int>(lc_min(tile_rows, rows - row)),
                                                 columns,
                                                 static_cast<int>(shape.width),
                                                 reinterpret_cast<float *>(tile.data()),
                                                 columns};
                    LC_TRY(blas.multiply(product, nullptr, error));
                }
            return LC_OK;
        };
        double seconds = 0;
        LC_TRY(median_seconds(run, &seconds, error));
        *fastest = std::min(*fastest, seconds);
    }
    return LC_OK;
}

lc_status measure(Shape shape, lc_dtype dtype, lc_error *error) {
    Inputs inputs{shape, dtype};
    double seconds = 0, product_seconds = 0, megabytes = 0;
    LC_TRY(make_inputs(inputs, error));
    LC_TRY(time_comparison(inputs, &seconds, &megabytes, error));
    LC_TRY(time_products(inputs, &product_seconds, error));
    const double share = product_seconds / seconds;
    printf("%s: compare %.3f ms; products %.3f ms; %.1f%% of their rate (aim %.0f%%: %s); "
           "%.0f MB beyond the inputs (aim %.0f: %s)\n",
           lc_dtype_name(dtype), 1e3 * seconds, 1e3 * product_seconds, 100 * share,
           100 * aimed_share, verdict(share >= aimed_share), megabytes, aimed_megabytes,
           verdict(megabytes <= aimed_megabytes));
    return LC_OK;
}

} // namespace

int main(int argc, char **argv) {
    Shape shape;
    if (argc != 1 && !(argc == 4 && parse_size(argv[1], &shape.rows) &&
                       parse_size(argv[2], &shape.width) && parse_size(argv[3], &shape.vocab))) {
        fprintf(stderr, "usage: bench_gpu_projection [ROWS WIDTH VOCAB]\n");
        return 2;
    }
    using std::to_string;
    return run_benchmark(
        "[" + to_string(shape.rows) + ", " + to_string(shape.width) + "] x " +
            to_string(shape.vocab),
        [&](lc_dtype dtype, lc_error *error) { return measure(shape, dtype, error); });
}
