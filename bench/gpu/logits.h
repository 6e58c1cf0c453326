/* The logits that the GPU benchmarks scan, and the check of a scan's results. */
#ifndef LC_BENCH_GPU_LOGITS_H
#define LC_BENCH_GPU_LOGITS_H

#include "core/dtype.h"
#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "cuda/runtime.h"
#include "tests/support/reference.h"

#include <vector>

/* The long-double reference is slow, so the matrix repeats a few rows, each in its own memory. */
constexpr int64_t distinct_rows = 61;

struct Shape {
    int64_t rows = 4096, columns = 151936;
};

/* One side's distinct rows, and the whole matrix on the GPU. */
struct Matrix {
    std::vector<double> exact;
    lc::Buffer device{lc::Buffer::on_device};
    lc_source source{};
};

inline lc_status upload(const std::vector<float> &values, lc_dtype dtype, Shape shape,
                        Matrix &matrix, lc_error *error) {
    const auto count = static_cast<int64_t>(values.size());
    const size_t row_bytes = shape.columns * lc_dtype_size(dtype);
    std::vector<char> stored(distinct_rows * row_bytes);
    lc_store_floats(values.data(), count, dtype, stored.data());
    matrix.exact.resize(count);
    lc_widen_to_double(dtype, stored.data(), count, matrix.exact.data());

    LC_TRY(matrix.device.reserve(shape.rows * row_bytes, error));
    for (int64_t row = 0; row < shape.rows; row += distinct_rows)
        LC_TRY(lc::check(cudaMemcpy(matrix.device.data() + row * row_bytes, stored.data(),
                                    lc_min(distinct_rows, shape.rows - row) * row_bytes,
                                    cudaMemcpyHostToDevice),
                         "upload the logits", error));
    matrix.source = {dtype, matrix.device.data(), LC_MEMORY_CUDA, nullptr, nullptr};
    return LC_OK;
}

inline lc_status make_logits(lc_dtype golden_dtype, lc_dtype port_dtype, Shape shape,
                             Matrix &golden, Matrix &port, lc_error *error) {
    lc_random random = {1};
    std::vector<float> values(distinct_rows * shape.columns);
    for (float &value : values)
        value = static_cast<float>(3 * lc_random_normal(&random));
    LC_TRY(upload(values, golden_dtype, shape, golden, error));
    for (float &value : values)
        value += static_cast<float>(0.05 * lc_random_normal(&random));
    return upload(values, port_dtype, shape, port, error);
}

/* Of the distinct rows. */
inline std::vector<long double> exact_kls(const Matrix &golden, const Matrix &port, Shape shape) {
    std::vector<long double> kls(lc_min(distinct_rows, shape.rows));
    for (size_t row = 0; row < kls.size(); row++)
        kls[row] = lc_reference_kl(&golden.exact[row * shape.columns],
                                   &port.exact[row * shape.columns], shape.columns);
    return kls;
}

/* A hard row fails too, as the time to redo it on the host is not in the figure. */
inline lc_status verify(const std::vector<lc_row_state> &states,
                        const std::vector<long double> &exact, lc_error *error) {
    for (size_t row = 0; row < states.size(); row++) {
        double kl = NAN;
        const long double want = exact[row % distinct_rows];
        if (!lc_row_state_kl(&states[row], &kl) || !lc_meets_contract(kl, want))
            return lc_fail(error, LC_ERROR_DEVICE, "row %zu is hard or wrong: KL %g, not %Lg", row,
                           kl, want);
    }
    return LC_OK;
}

#endif
