/* The frame of a benchmark that reads two matrices once: its limit is the GPU's copy rate. */
#ifndef LC_BENCH_GPU_AGAINST_COPY_H
#define LC_BENCH_GPU_AGAINST_COPY_H

#include "bench/gpu/logits.h"
#include "bench/gpu/timing.h"

struct Sides {
    Shape shape;
    Matrix golden, port;
};

struct ReadBenchmark {
    const char *name; /* what follows "bench_gpu_" */
    /* Times the work, and verifies its result. */
    lc_status (*time)(lc_backend *backend, const Sides &sides, double *seconds, lc_error *error);
    double aimed_share; /* of the copy rate, at the default shape; 0 for no aim */
};

struct Types {
    lc_dtype golden, port;
};

inline size_t bytes_of(const Matrix &matrix, Shape shape) {
    return shape.rows * shape.columns * lc_dtype_size(matrix.source.dtype);
}

/* Bytes read and written a second. It overwrites the port, whose type is never the wider one. */
inline lc_status measure_copy_rate(Sides &sides, double *rate, lc_error *error) {
    const size_t bytes = bytes_of(sides.port, sides.shape);
    const auto copy = [&] {
        return lc::check(cudaMemcpyAsync(sides.port.device.data(), sides.golden.device.data(),
                                         bytes, cudaMemcpyDeviceToDevice, nullptr),
                         "copy on the GPU", error);
    };
    double seconds = 0;
    LC_TRY(median_seconds(copy, &seconds, error));
    *rate = 2 * static_cast<double>(bytes) / seconds;
    return LC_OK;
}

inline lc_status measure_against_copy(const ReadBenchmark &benchmark, Shape shape, Types types,
                                      lc_error *error) {
    lc_backend *backend = nullptr;
    LC_TRY(lc_cuda_open(0, 1, &backend, error));
    const std::unique_ptr<lc_backend, void (*)(lc_backend *)> closer(backend, backend->close);
    Sides sides{shape, {}, {}};
    LC_TRY(make_logits(types.golden, types.port, shape, sides.golden, sides.port, error));
    double seconds = 0, copy_rate = 0;
    LC_TRY(benchmark.time(backend, sides, &seconds, error));
    LC_TRY(measure_copy_rate(sides, &copy_rate, error));

    const size_t bytes = bytes_of(sides.golden, shape) + bytes_of(sides.port, shape);
    const double rate = static_cast<double>(bytes) / seconds, share = rate / copy_rate;
    printf("%s/%s: %s %.4f ms, %.0f GB/s; copy %.0f GB/s; %.1f%% of copy",
           lc_dtype_name(types.golden), lc_dtype_name(types.port), benchmark.name, 1e3 * seconds,
           1e-9 * rate, 1e-9 * copy_rate, 100 * share);
    if (benchmark.aimed_share > 0 && shape.rows == Shape{}.rows && shape.columns == Shape{}.columns)
        printf(" (aim %.0f%%: %s)", 100 * benchmark.aimed_share,
               verdict(share >= benchmark.aimed_share));
    printf("\n");
    return LC_OK;
}

/* The whole of main(). A float32 golden with a bfloat16 port is the usual comparison. */
template <class Measure>
int run_type_pairs(const char *name, int argc, char **argv, Measure measure) {
    Shape shape;
    if (argc != 1 &&
        !(argc == 3 && parse_size(argv[1], &shape.rows) && parse_size(argv[2], &shape.columns))) {
        fprintf(stderr, "usage: bench_gpu_%s [ROWS COLUMNS]\n", name);
        return 2;
    }
    const std::initializer_list<Types> cases = {{LC_DTYPE_F32, LC_DTYPE_F32},
                                                {LC_DTYPE_BF16, LC_DTYPE_BF16},
                                                {LC_DTYPE_F32, LC_DTYPE_BF16}};
    return run_cases(std::to_string(shape.rows) + " x " + std::to_string(shape.columns), cases,
                     [&](Types types, lc_error *error) { return measure(shape, types, error); });
}

inline int run_against_copy(const ReadBenchmark &benchmark, int argc, char **argv) {
    return run_type_pairs(benchmark.name, argc, argv,
                          [&](Shape shape, Types types, lc_error *error) {
                              return measure_against_copy(benchmark, shape, types, error);
                          });
}

#endif
