/* What every backend's diff_elements() must do. It runs on each instruction set that this processor
 * has or, with LC_TEST_CUDA, on the GPU with each side in place and streamed. */
#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "tests/core/diff_expectation.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"
#include "tests/support/reference.h"

#include <float.h>
#include <stdio.h>

#ifdef LC_TEST_CUDA
#include "cuda/cuda_backend.h"
#include "tests/cuda/device_rows.h"
#else
#include "host/cpu/cpu_backend.h"
#endif

enum {
    DTYPE_COUNT = LC_DTYPE_C64_PARTS + 1,
    SHORT = 203,
    SEVERAL_TILES = 20011,
    LONG = 300007
};

static const lc_dtype floats[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16, LC_DTYPE_F64};
static const int thread_counts[] = {1, 2, 5};
static lc_backend *backends[LC_COUNT_OF(thread_counts)];
static lc_random generator;

typedef struct arrays {
    lc_source reference, port;
    int64_t count;
    lc_diff_job job; /* check() points it at the sources */
    bool lacks_reference;
} arrays;

static char *address_of(const lc_source *side, int64_t place) {
    return (char *)side->data + (size_t)place * lc_dtype_size(side->dtype);
}

static void put_bits(const lc_source *side, int64_t place, uint64_t bits) {
    memcpy(address_of(side, place), &bits, lc_dtype_size(side->dtype));
}

/* One-byte floats and packed types take the rounded value as their bits. */
static void put(const lc_source *side, int64_t place, double value) {
    const float narrow = (float)value;
    if (side->dtype == LC_DTYPE_F64)
        memcpy(address_of(side, place), &value, sizeof value);
    else if (side->dtype == LC_DTYPE_C64_PARTS)
        memcpy(address_of(side, place), &narrow, sizeof narrow);
    else if (lc_is_kernel_dtype(side->dtype))
        lc_store_floats(&narrow, 1, side->dtype, address_of(side, place));
    else
        put_bits(side, place, (uint64_t)llround(side->dtype == LC_DTYPE_U64 ? fabs(value) : value));
}

static void put_pair(const arrays *pair, int64_t place, double reference, double port) {
    put(&pair->reference, place, reference);
    put(&pair->port, place, port);
}

static lc_source new_side(lc_dtype dtype, int64_t count) {
    void *data = calloc((size_t)lc_max(count, 1), lc_dtype_size(dtype));
    require(data, "out of memory");
    return lc_memory_source(data, dtype);
}

/* Normal values of deviation `scale`, of which some differ by more than the tolerance. */
static arrays random_arrays(lc_dtype reference, lc_dtype port, int64_t count, double scale) {
    arrays pair = {new_side(reference, count), new_side(port, count), count, {0}, false};
    pair.job = (lc_diff_job){
        .run = lc_max(count, 1),
        .stride = lc_max(count, 1),
        .end = count,
        .rule = {.is_float32 = lc_dtype_fits_float32(reference) && lc_dtype_fits_float32(port),
                 .atol = (float)(1e-4 * scale),
                 .rtol = 0x1p-7,
                 .threshold = 0.01,
                 .max_ulp = 1,
                 .mantissa_bits = lc_dtype_mantissa_bits(port),
                 .min_exponent = lc_dtype_min_exponent(port)}};
    for (int64_t i = 0; i < count; i++) {
        const double value = scale * lc_random_normal(&generator);
        put_pair(&pair, i, value, value * (1 + 0.004 * lc_random_normal(&generator)));
    }
    return pair;
}

static void free_arrays(const arrays *pair) {
    free((void *)pair->reference.data);
    free((void *)pair->port.data);
}

static lc_diff_state run(lc_backend *backend, const lc_diff_job *job, const lc_diff_state *want) {
    char label[160];
    snprintf(label, sizeof label, "%s against %s, elements %ld to %ld, run %ld, rule %d",
             job->reference ? lc_dtype_name(job->reference->dtype) : "zeros",
             lc_dtype_name(job->port->dtype), (long)job->begin, (long)job->end, (long)job->run,
             (int)job->rule.closeness);
    lc_diff_state got;
    memset(&got, 0x55, sizeof got);
    lc_error error;
    assert_ok(backend->diff_elements(backend, job, &got, &error));
    assert_same_diff(&got, want, label);
    return got;
}

#ifdef LC_TEST_CUDA
/* The copy lands only when the stream runs, so a kernel on another stream finds nothing. */
static lc_source upload(const lc_source *host, int64_t count, cudaStream_t stream) {
    const size_t bytes = (size_t)lc_max(count, 1) * lc_dtype_size(host->dtype);
    void *memory;
    assert_cuda(cudaMalloc(&memory, bytes));
    assert_cuda(cudaMemcpyAsync(memory, host->data, bytes, cudaMemcpyHostToDevice, stream));
    return (lc_source){.dtype = host->dtype, .data = memory, .memory = LC_MEMORY_CUDA};
}

/* Both sides in place, then one of them, taking turns. */
static void run_on_device(const arrays *pair, lc_diff_job job, const lc_diff_state *want) {
    static bool streams_port;
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const lc_source reference = upload(&pair->reference, pair->count, stream);
    const lc_source port = upload(&pair->port, pair->count, stream);
    job.stream = stream;
    job.reference = job.reference ? &reference : NULL;
    job.port = &port;
    run(backends[0], &job, want);
    streams_port = !streams_port;
    if (streams_port)
        job.port = &pair->port;
    else if (job.reference)
        job.reference = &pair->reference;
    run(backends[1], &job, want);
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(cudaFree((void *)reference.data));
    assert_cuda(cudaFree((void *)port.data));
    assert_cuda(cudaStreamDestroy(stream));
}

static void bad_device_memory_is_refused(void **unused) {
    (void)unused;
    const arrays pair = random_arrays(LC_DTYPE_F32, LC_DTYPE_F32, SHORT, 1);
    lc_source port = upload(&pair.port, SHORT, NULL);
    void *const memory = (void *)port.data;
    lc_diff_job job = {.port = &port, .run = 1, .stride = 1LL << 40, .end = 2};
    lc_backend *backend = backends[0];
    lc_diff_state got;
    lc_error error;
    assert_fails(backend->diff_elements(backend, &job, &got, &error), LC_ERROR_ARGUMENT, "past");
    port.data = (char *)memory + 1;
    assert_fails(backend->diff_elements(backend, &job, &got, &error), LC_ERROR_ARGUMENT, "aligned");
    assert_cuda(cudaDeviceSynchronize());
    assert_cuda(cudaFree(memory));
    free_arrays(&pair);
}
#endif

static lc_diff_state check(const arrays *pair) {
    lc_diff_job job = pair->job;
    job.reference = pair->lacks_reference ? NULL : &pair->reference;
    job.port = &pair->port;
    const lc_diff_state want = expect_diff(&job), first = run(backends[0], &job, &want);
    for (size_t i = 1; i < LC_COUNT_OF(backends) && pair->count >= SEVERAL_TILES; i++) {
        const lc_diff_state again = run(backends[i], &job, &want);
        assert_memory_equal(&again, &first, sizeof first);
    }
#ifdef LC_TEST_CUDA
    run_on_device(pair, job, &want);
#endif
    return first;
}

static void check_each_rule_and_free(arrays *pair) {
    const lc_dtype dtype = pair->port.dtype;
    const bool has_steps = dtype == pair->reference.dtype && lc_dtype_mantissa_bits(dtype) > 0;
    for (lc_closeness rule = LC_CLOSE; rule <= LC_CLOSE_RELATIVE; rule++) {
        pair->job.rule.closeness = rule;
        if (rule != LC_CLOSE_OR_ULP || has_steps)
            check(pair);
    }
    free_arrays(pair);
}

static void every_pair_of_dtypes(void **unused) {
    (void)unused;
    for (int i = 0; i < DTYPE_COUNT * DTYPE_COUNT; i++) {
        const arrays pair = random_arrays(i / DTYPE_COUNT, i % DTYPE_COUNT, SHORT, 100);
        check(&pair);
        free_arrays(&pair);
    }
}

static void every_bit_pattern_against_its_neighbours(void **unused) {
    (void)unused;
    for (lc_dtype dtype = 0; (int)dtype < DTYPE_COUNT; dtype++) {
        if (lc_dtype_size(dtype) > 2)
            continue;
        arrays pair = random_arrays(dtype, dtype, 1 << 8 * lc_dtype_size(dtype), 1);
        pair.job.rule.atol = pair.job.rule.rtol = 0;
        for (int64_t i = 0; i < pair.count; i++) {
            put_bits(&pair.reference, i, (uint64_t)i);
            put_bits(&pair.port, i, (uint64_t)(i + (i % 37 ? i % 2 : 2)));
        }
        check_each_rule_and_free(&pair);
    }
}

static void lengths(void **unused) {
    (void)unused;
    const int64_t longer[] = {255, 256, 257, 1023, 1024, 1025, 4097, 8191, 8192, 8193, 16385};
    for (int64_t i = 0; i < 130 + (int64_t)LC_COUNT_OF(longer); i++) {
        const arrays pair =
            random_arrays(floats[i % 3], floats[i / 3 % 3], i < 130 ? i : longer[i - 130], 1);
        check(&pair);
        free_arrays(&pair);
    }
}

static void note_progress(void *user, int64_t done, int64_t total) {
    *(int64_t *)user = total - done;
}

static void long_arrays(void **unused) {
    (void)unused;
    for (int i = 0; i < 3; i++) {
        arrays pair = random_arrays(floats[i], i == 2 ? LC_DTYPE_F64 : LC_DTYPE_BF16, LONG + i, 3);
        int64_t left = -1;
        pair.job.rule.closeness = (lc_closeness)i;
        pair.job.begin = i;
        pair.job.progress = note_progress;
        pair.job.progress_user = &left;
        check(&pair);
        assert_int_equal(left, 0);
        free_arrays(&pair);
    }
}

/* More than the 32 MiB that a GPU streams at once. */
static void runs_that_span_batches(void **unused) {
    (void)unused;
    const int64_t run = 1001, stride = 1004, runs = 2200;
    arrays pair = random_arrays(LC_DTYPE_F64, LC_DTYPE_F64, runs * stride, 1);
    pair.job.first = stride - run;
    pair.job.run = run;
    pair.job.stride = stride;
    pair.job.end = runs * run;
    put_pair(&pair, pair.count - 1, 1, 50);
    assert_int_equal(check(&pair).abs_diff.index, pair.job.end - 1);
    free_arrays(&pair);
}

static void offsets_runs_and_ranges(void **unused) {
    (void)unused;
    const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_I8, LC_DTYPE_F64};
    const int64_t runs[] = {1, 3, 8, 64, 77, 1000, 9001};
    for (int i = 0; i < 112; i++) {
        const int64_t run = runs[i % 7], stride = run + i / 7 % 4 * 4 + i / 56, first = i % 9;
        const int64_t end = 2 * run + 90 - i % 5;
        const int64_t last = first + (end - 1) / run * stride + (end - 1) % run;
        arrays pair = random_arrays(dtypes[i % 4], dtypes[i / 4 % 4], last + 1, 30);
        pair.job.first = first;
        pair.job.run = run;
        pair.job.stride = stride;
        pair.job.begin = i % 11 * (i % 3 ? 1 : run / 8);
        pair.job.end = end;
        pair.lacks_reference = i % 5 == 0;
        check(&pair);
        free_arrays(&pair);
    }
}

static void special_values(void **unused) {
    (void)unused;
    const double values[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1, 1e-44, FLT_MAX, -FLT_MAX};
    for (int i = 0; i < 16; i++) {
        arrays pair = random_arrays(floats[i % 4], floats[i / 4], 2000, 1);
        const int kinds = i % 2 ? 9 : 6; /* the extremes would hide the other sums and peaks */
        for (int k = 0; k < kinds * kinds; k++)
            put_pair(&pair, 23 * k, values[k % kinds], values[k / kinds]);
        check_each_rule_and_free(&pair);
    }
}

static void tiny_and_huge_values(void **unused) {
    (void)unused;
    const double scales[] = {1e-42, 1e-30, 1e-21, 1e-15, 1e-13, 1e17, 1e19, 1e30};
    for (size_t i = 0; i < 2 * LC_COUNT_OF(scales); i++) {
        arrays pair = random_arrays(LC_DTYPE_F32, floats[i % 2], 3001, scales[i / 2]);
        check_each_rule_and_free(&pair);
    }
}

static void the_first_of_equal_peaks_wins(void **unused) {
    (void)unused;
    for (int i = 0; i < 4; i++) {
        const arrays pair = random_arrays(floats[i], floats[i], SEVERAL_TILES, 0);
        assert_int_equal(check(&pair).abs_diff.index, 0);
        for (int64_t place = 1019; place < SEVERAL_TILES; place += place % 2 ? 3 : 511)
            put_pair(&pair, place, 3, 4);
        const lc_diff_state got = check(&pair);
        assert_int_equal(got.abs_diff.index, 1019);
        assert_int_equal(got.rel_diff.index, 1019);
        free_arrays(&pair);
    }
}

static void wide_integers_are_exact(void **unused) {
    (void)unused;
    for (lc_dtype dtype = LC_DTYPE_U64; dtype <= LC_DTYPE_I64; dtype++) {
        arrays pair = random_arrays(dtype, dtype, SHORT, 0);
        pair.job.rule.rtol = 0;
        for (int64_t i = 0; i < SHORT; i++) {
            const uint64_t bits = lc_random_bits(&generator) | 2047;
            put_bits(&pair.reference, i, bits);
            put_bits(&pair.port, i, bits + (i % 50 == 7));
        }
        const lc_diff_state got = check(&pair);
        assert_true(got.bad == 4 && got.abs_diff.value == 1);
        free_arrays(&pair);
    }
    const arrays mixed = random_arrays(LC_DTYPE_I64, LC_DTYPE_F64, 1, 0);
    put_pair(&mixed, 0, -1, -1 - DBL_EPSILON);
    assert_true(check(&mixed).abs_diff.value == DBL_EPSILON);
    free_arrays(&mixed);
}

static void steps_are_counted_across_zero(void **unused) {
    (void)unused;
    for (int i = 0; i < 4; i++) {
        arrays pair = random_arrays(floats[i], floats[i], 64, 0);
        pair.job.rule.closeness = LC_CLOSE_OR_ULP;
        pair.job.rule.max_ulp = 3;
        const uint64_t sign = 1ULL << (8 * lc_dtype_size(floats[i]) - 1);
        for (uint64_t k = 0; k < 64; k++) {
            put_bits(&pair.reference, (int64_t)k, k % 8);
            put_bits(&pair.port, (int64_t)k, sign | k / 8);
        }
        assert_int_equal(check(&pair).bad, 64 - 10);
        free_arrays(&pair);
    }
}

static lc_status fail_to_read(const lc_source *source, int64_t first, int64_t count, void *buffer,
                              lc_error *error) {
    memset(buffer, 0, (size_t)count * lc_dtype_size(source->dtype));
    return first + count > LONG / 2 ? lc_fail(error, LC_ERROR_IO, "bad sector") : LC_OK;
}

static void a_failed_read_is_reported(void **unused) {
    (void)unused;
    const lc_source_ops ops = {.read = fail_to_read};
    const lc_source port = {.dtype = LC_DTYPE_F32, .ops = &ops};
    const lc_diff_job job = {.port = &port, .run = 1, .stride = 1, .end = LONG};
    lc_diff_state got;
    lc_error error;
    for (size_t i = 0; i < LC_COUNT_OF(backends); i++)
        assert_fails(backends[i]->diff_elements(backends[i], &job, &got, &error), LC_ERROR_IO,
                     "bad sector");
}

static int run_suite(lc_isa isa, const char *name) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_read_is_reported),
        cmocka_unit_test(every_pair_of_dtypes),
        cmocka_unit_test(every_bit_pattern_against_its_neighbours),
        cmocka_unit_test(lengths),
        cmocka_unit_test(long_arrays),
        cmocka_unit_test(offsets_runs_and_ranges),
        cmocka_unit_test(runs_that_span_batches),
        cmocka_unit_test(special_values),
        cmocka_unit_test(tiny_and_huge_values),
        cmocka_unit_test(the_first_of_equal_peaks_wins),
        cmocka_unit_test(wide_integers_are_exact),
        cmocka_unit_test(steps_are_counted_across_zero),
#ifdef LC_TEST_CUDA
        cmocka_unit_test(bad_device_memory_is_refused),
#endif
    };
    lc_error error;
    for (size_t i = 0; i < LC_COUNT_OF(backends); i++) {
#ifdef LC_TEST_CUDA
        (void)isa;
        assert_ok(lc_cuda_open(0, thread_counts[i], &backends[i], &error));
#else
        assert_ok(lc_cpu_open(isa, thread_counts[i], &backends[i], &error));
#endif
    }
    generator = (lc_random){7};
    printf("Backend: %s\n", name);
    const int failures = cmocka_run_group_tests_name(name, tests, NULL, NULL);
    for (size_t i = 0; i < LC_COUNT_OF(backends); i++)
        backends[i]->close(backends[i]);
    return failures;
}

int main(void) {
#ifdef LC_TEST_CUDA
    skip_without_gpu();
    return run_suite(LC_ISA_BEST, "CUDA") != 0;
#else
    const char *const names[] = {[LC_ISA_PLAIN] = "plain C",
                                 [LC_ISA_AVX2] = "AVX2",
                                 [LC_ISA_AVX512] = "AVX-512",
                                 [LC_ISA_NEON] = "NEON"};
    int failures = 0;
    for (lc_isa isa = LC_ISA_PLAIN; isa < LC_COUNT_OF(names); isa++) {
        if (lc_cpu_supports(isa))
            failures += run_suite(isa, names[isa]);
        else
            printf("Skipped: this processor lacks %s\n", names[isa]);
    }
    return failures != 0;
#endif
}
