/* What the GPU benchmarks share: their clock, their arguments and their exit codes. */
#ifndef LC_BENCH_GPU_TIMING_H
#define LC_BENCH_GPU_TIMING_H

#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "cuda/runtime.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#ifdef LC_BENCH_EMULATOR
constexpr bool is_emulated = true;
#else
constexpr bool is_emulated = false;
#endif

constexpr int warm_up_runs = is_emulated ? 0 : 3, timed_runs = is_emulated ? 1 : 21;

inline const char *verdict(bool is_met) {
    if (is_emulated)
        return "no measurement";
    return is_met ? "met" : "MISSED";
}

template <class Work>
lc_status median_seconds(Work work, double *median, lc_error *error) {
    std::vector<double> seconds;
    for (int run = -warm_up_runs; run < timed_runs; run++) {
        const auto start = std::chrono::steady_clock::now();
        LC_TRY(work());
        LC_TRY(lc::check(cudaDeviceSynchronize(), "finish the GPU's work", error));
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        if (run >= 0)
            seconds.push_back(elapsed.count());
    }
    std::sort(seconds.begin(), seconds.end());
    *median = seconds[seconds.size() / 2];
    return LC_OK;
}

inline bool parse_size(const char *text, int64_t *size) {
    char *end = nullptr;
    *size = strtoll(text, &end, 10);
    return *end == '\0' && *size >= 1 && *size <= LC_MAX_VOCAB;
}

/* Calls measure(each, error) for every case on GPU 0. Having no GPU is no failure. */
template <class Case, class Measure>
int run_cases(const std::string &shape, std::initializer_list<Case> cases, Measure measure) {
    setvbuf(stdout, nullptr, _IOLBF, 0); // A run that is stopped keeps the figures made so far.
    lc_error error;
    int count = 0;
    lc_gpu_description gpu;
    if (lc_cuda_count_devices(&count, &error) != LC_OK ||
        lc_cuda_describe(0, &gpu, &error) != LC_OK) {
        printf("GPU speed was not measured: %s\n", error.message);
        return 0;
    }
    printf("%s, %s, median of %d runs, every row verified\n", gpu.name, shape.c_str(), timed_runs);
    for (const Case &each : cases)
        if (measure(each, &error) != LC_OK) {
            fprintf(stderr, "the benchmark failed: %s\n", error.message);
            return 1;
        }
    return 0;
}

/* The cases are the types float32 and bfloat16. */
template <class Measure>
int run_benchmark(const std::string &shape, Measure measure) {
    return run_cases(shape, {LC_DTYPE_F32, LC_DTYPE_BF16}, measure);
}

#endif
