/* What every backend must do. It runs on each instruction set that this processor has or, with
 * LC_TEST_CUDA, on the GPU backend. */
#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "tests/core/backend_harness.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"
#include "tests/support/reference.h"

#include <float.h>
#include <stdio.h>

#ifdef LC_TEST_CUDA
#include "cuda/cuda_backend.h"
#else
#include "host/cpu/cpu_backend.h"
#endif

enum {
    QWEN_VOCAB = 151936,
    /* Several tiles and a ragged end for every kernel. */
    WIDE = 5003,
    TWICE_THE_WIDEST_UNROLL = 128
};

static const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16};
static const float suppressed_values[] = {-9000, -1e4F, -65504, -1e9F, -FLT_MAX, -INFINITY};
static const int64_t telling_columns[] = {0, 1, 1023, 1024, 2500, WIDE - 1};

static lc_isa isa_under_test; /* LC_ISA_BEST on the GPU */

static lc_backend *open_backend(int threads) {
    lc_backend *backend;
    lc_error error;
#ifdef LC_TEST_CUDA
    assert_ok(lc_cuda_open(0, threads, &backend, &error));
#else
    assert_ok(lc_cpu_open(isa_under_test, threads, &backend, &error));
#endif
    return backend;
}

static void every_short_length(void **backend) {
    for (int64_t columns = 1; columns <= TWICE_THE_WIDEST_UNROLL + 1; columns++) {
        test_rows rows = random_rows(2, columns, 1, 0.05, 0);
        rows.golden_dtype = dtypes[columns % 3];
        rows.port_dtype = dtypes[columns / 3 % 3];
        check_rows(*backend, &rows, columns < 16 ? EXPECT_EITHER : EXPECT_EASY);
    }
}

static void lengths_around_tiles_and_spans(void **backend) {
    const int64_t lengths[] = {255, 256, 257, 511, 513, 1023, 1024, 1025, 4096, (1 << 20) + 77};
    for (size_t i = 0; i < LC_COUNT_OF(lengths); i++) {
        test_rows rows = random_rows(1, lengths[i], 4, 0.05, 0);
        rows.pairs[0].next_token = lengths[i] - 1;
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

/* Row r of 14 has a KL near 10^(r - 13). Small noise survives rounding in some columns only. */
static void contract_holds_from_tiny_to_large_kl(void **backend) {
    test_rows rows = random_rows(14, QWEN_VOCAB, 3, 1, 0);
    for (int64_t row = 0; row < rows.count; row++) {
        const double noise = sqrt(2 * pow(10, (double)row - 13));
        for (int64_t i = row * QWEN_VOCAB; i < (row + 1) * QWEN_VOCAB; i++) {
            const double normal = fmax(-2.5, fmin(2.5, rows.port[i] - rows.golden[i]));
            rows.port[i] = (float)(rows.golden[i] + noise * normal);
        }
    }
    check_rows(*backend, &rows, EXPECT_EASY);
}

static void shifted_ports_keep_their_digits(void **backend) {
    const double shifts[] = {-17.123456789, 1e-5, 0.01, 3000}, noises[] = {0, 1e-6, 1e-3, 0.5};
    for (size_t i = 0; i < LC_COUNT_OF(shifts) * LC_COUNT_OF(noises); i++) {
        test_rows rows = random_rows(2, WIDE, 2, noises[i % 4], shifts[i / 4]);
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

/* Wide differences where they weigh nothing must not pass for a reason to round b - a. */
static void a_shift_hides_behind_unlikely_columns(void **backend) {
    const double shifts[] = {0.7, -17.123456789, 50};
    for (size_t i = 0; i < LC_COUNT_OF(shifts); i++) {
        test_rows rows = random_rows(2, WIDE, 2, 1e-6, shifts[i]);
        for (int64_t at = 0; at < rows.count * WIDE; at += 3) {
            rows.golden[at] = -75;
            rows.port[at] = (float)(-75 + shifts[i]) + (at % 2 ? 10.0F : -10.0F);
        }
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

/* As a trained model's: one token holds nearly all the mass, and its own error is no typical one.
 */
static void peaked_rows_keep_their_digits(void **backend) {
    const double noises[] = {1e-6, 1e-3, 0.1};
    for (size_t i = 0; i < 2 * LC_COUNT_OF(noises); i++) {
        test_rows rows = random_rows(8, 4 * WIDE, 2, noises[i / 2], i % 2 ? 0.3 : 0);
        for (int64_t row = 0; row < rows.count; row++) {
            const int64_t top = row * rows.columns + row * 2857;
            rows.port[top] += 14 + 3 * (float)row - rows.golden[top];
            rows.golden[top] = 14 + 3 * (float)row;
        }
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

static void equal_rows_give_exactly_zero(void **backend) {
    const double spreads[] = {0, 3, 50};
    for (size_t i = 0; i < 9; i++) {
        test_rows rows = random_rows(2, WIDE, spreads[i / 3], 0, 0);
        rows.golden_dtype = rows.port_dtype = dtypes[i % 3];
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

static void dtypes_and_strides_mix_freely(void **backend) {
    for (int i = 0; i < 18; i++) {
        test_rows rows = random_rows(3, WIDE, 4, 0.01, 0);
        rows.golden_dtype = dtypes[i % 3];
        rows.port_dtype = dtypes[i / 3 % 3];
        rows.golden_padding = i < 9 ? 0 : i - 8;
        rows.port_padding = i < 9 ? 0 : 3;
        store_rows(&rows);
        rows.job.count_not_close = i % 2;
        check_job(*backend, &rows, EXPECT_EASY);
        free_rows(&rows);
    }
}

static void bfloat16_noise_is_ordinary(void **backend) {
    test_rows rows = random_rows(3, QWEN_VOCAB, 4, 0, 0);
    rows.port_dtype = LC_DTYPE_BF16;
    check_rows(*backend, &rows, EXPECT_EASY);
}

static void rising_falling_and_steep_rows(void **backend) {
    const float slopes[] = {0.002F, -0.002F, 0.05F, -0.05F};
    test_rows rows = random_rows(LC_COUNT_OF(slopes), WIDE, 0.5, 0.02, 0);
    for (int64_t i = 0; i < rows.count * WIDE; i++) {
        rows.golden[i] += slopes[i / WIDE] * (float)(i % WIDE);
        rows.port[i] += slopes[i / WIDE] * (float)(i % WIDE);
    }
    check_rows(*backend, &rows, EXPECT_EASY);
}

/* Tiles that agree must not lull a kernel into a cheaper method for the one that does not. */
static void one_wrong_column_is_noticed(void **backend) {
    const float errors[] = {1e-3F, 0.33F, 0.36F, 3, -3, 20, -50};
    test_rows rows = random_rows(LC_COUNT_OF(errors) * LC_COUNT_OF(telling_columns), WIDE, 2, 0, 0);
    for (int64_t row = 0; row < rows.count; row++)
        rows.port[row * WIDE + telling_columns[row / 7]] += errors[row % 7];
    check_rows(*backend, &rows, EXPECT_EITHER);
}

static void ties_go_to_the_first_column(void **backend) {
    test_rows rows = random_rows(4, WIDE, 2, 0.4, 0);
    for (int64_t i = 0; i < rows.count * WIDE; i++) {
        rows.golden[i] = fminf(roundf(rows.golden[i]), 3); /* with many a golden 0 */
        rows.port[i] = fminf(roundf(rows.port[i]), 3);
    }
    check_rows(*backend, &rows, EXPECT_EASY);
}

static bool is_gap(int64_t pattern, int64_t column) {
    const bool patterns[] = {column<2100, column> 2900, column % 7 != 3, column == 1024, column < 5,
                             column != 4100};
    return patterns[pattern];
}

static void columns_suppressed_on_both_sides_are_ordinary(void **backend) {
    for (size_t i = 0; i < LC_COUNT_OF(dtypes); i++) {
        test_rows rows = random_rows(6, WIDE, 3, 0.05, -2);
        rows.port_dtype = dtypes[i];
        for (int64_t at = 0; at < rows.count * WIDE; at++) {
            if (is_gap(at / WIDE, at % WIDE)) {
                rows.golden[at] = suppressed_values[at % 6];
                rows.port[at] = suppressed_values[1 + at % 5];
            }
        }
        /* The first live column holds every record, with gaps before it in its own tile. */
        rows.golden[4 * WIDE + 5] = 20;
        rows.port[4 * WIDE + 5] = 16;
        rows.pairs[0].next_token = 1;
        check_rows(*backend, &rows, EXPECT_EASY);
    }
}

/* Plants one pair in each row, at a different column. */
static void check_planted(lc_backend *backend, float golden, float port, lc_dtype dtype,
                          expectation expected) {
    test_rows rows = random_rows(LC_COUNT_OF(telling_columns), WIDE, 2, 1e-3, 0);
    rows.golden_dtype = rows.port_dtype = dtype;
    for (int64_t row = 0; row < rows.count; row++) {
        rows.golden[row * WIDE + telling_columns[row]] = golden;
        rows.port[row * WIDE + telling_columns[row]] = port;
    }
    check_rows(backend, &rows, expected);
}

static void nan_and_infinity_are_flagged(void **backend) {
    const float pairs[][2] = {{NAN, 0},         {0, NAN},         {NAN, NAN},
                              {INFINITY, 0},    {0, INFINITY},    {INFINITY, INFINITY},
                              {-INFINITY, NAN}, {NAN, -INFINITY}, {-INFINITY, INFINITY},
                              {-200, NAN},      {-200, INFINITY}, {INFINITY, -INFINITY},
                              {0, -INFINITY},   {-200, -INFINITY}};
    for (size_t i = 0; i < LC_COUNT_OF(pairs) * LC_COUNT_OF(dtypes); i++)
        check_planted(*backend, pairs[i / 3][0], pairs[i / 3][1], dtypes[i % 3], EXPECT_HARD);
    /* ARM's maximum instructions treat a signalling NaN differently from a quiet one. */
    check_planted(*backend, __builtin_nansf(""), 0, LC_DTYPE_F32, EXPECT_HARD);
    check_planted(*backend, 0, __builtin_nansf(""), LC_DTYPE_F32, EXPECT_HARD);
}

static void one_suppressed_side_is_flagged(void **backend) {
    for (size_t i = 0; i < LC_COUNT_OF(suppressed_values); i++) {
        check_planted(*backend, suppressed_values[i], 1, LC_DTYPE_F32, EXPECT_HARD);
        check_planted(*backend, 1, suppressed_values[i], LC_DTYPE_F32, EXPECT_HARD);
    }
    check_planted(*backend, -9000, -8999, LC_DTYPE_F32, EXPECT_HARD);
}

static void runs_of_bad_values_are_flagged(void **backend) {
    const float values[] = {NAN, -INFINITY, -1e4F};
    test_rows rows = random_rows(15, WIDE, 2, 1e-3, 0);
    for (int64_t row = 0; row < rows.count; row++) {
        /* The golden's first tiles, the port's, the whole golden, the whole port, or both. */
        const int64_t kind = row / 3;
        for (int64_t column = 0; column < (kind < 2 ? 2048 : WIDE); column++) {
            if (kind % 2 == 0)
                rows.golden[row * WIDE + column] = values[row % 3];
            if (kind % 2 == 1 || kind == 4)
                rows.port[row * WIDE + column] = values[row % 3];
        }
    }
    check_rows(*backend, &rows, EXPECT_HARD);
}

static void underflowing_weights_hide_nothing(void **backend) {
    const float peak = 8, cases[][2] = {{-88, 87.5F}, {-105, 87.5F}, {-170, 190}, {-100, 26}};
    for (size_t i = 0; i < LC_COUNT_OF(cases); i++)
        check_planted(*backend, peak + cases[i][0], peak + cases[i][0] + cases[i][1], LC_DTYPE_F32,
                      EXPECT_HARD);
    check_planted(*backend, -16, 8, LC_DTYPE_F32, EXPECT_EITHER);
    check_planted(*backend, -100, -76, LC_DTYPE_F32, EXPECT_EITHER);
    check_planted(*backend, FLT_MAX, -8000, LC_DTYPE_F32, EXPECT_EITHER);
    check_planted(*backend, 1e30F, 1e30F, LC_DTYPE_F32, EXPECT_EITHER);
}

static void flat_rows_with_an_outlying_top(void **backend) {
    const float errors[] = {1e-3F, 0.3F, 5, 20, -1e-3F, -5, -20};
    test_rows rows = random_rows(LC_COUNT_OF(errors), QWEN_VOCAB, 0.01, 1e-6, 0);
    for (int64_t row = 0; row < rows.count; row++) {
        const int64_t top = row * QWEN_VOCAB + row * 25000;
        rows.golden[top] = 0.1F;
        rows.port[top] = 0.1F + errors[row];
    }
    /* The CPU scans such rows again around their mean; the GPU may leave them to the host. */
    check_rows(*backend, &rows, isa_under_test == LC_ISA_BEST ? EXPECT_EITHER : EXPECT_EASY);
}

static void random_mixtures_meet_the_contract(void **backend) {
    lc_random random = {11};
    test_rows rows = random_rows(120, WIDE, 1, 1, 0);
    double spread = 0, noise = 0, shift = 0;
    for (int64_t i = 0; i < rows.count * WIDE; i++) {
        if (i % WIDE == 0 || lc_random_uniform(&random) < 3e-4) {
            spread = pow(10, 3 * lc_random_uniform(&random) - 1.5);
            noise = pow(10, 8 * lc_random_uniform(&random) - 7.5);
            shift = pow(10, 8 * lc_random_uniform(&random) - 6.5) * lc_random_normal(&random);
        }
        const double normal = rows.port[i] - rows.golden[i];
        rows.golden[i] *= (float)spread;
        rows.port[i] = (float)(rows.golden[i] + shift + noise * normal);
    }
    check_rows(*backend, &rows, EXPECT_EITHER);
}

/* A source without an address, which fails when one row is touched. */
typedef struct guarded_source {
    const float *values;
    int64_t columns, forbidden_row;
} guarded_source;

static lc_status read_guarded(const lc_source *source, int64_t first, int64_t count, void *buffer,
                              lc_error *error) {
    const guarded_source *guard = source->state;
    if (first / guard->columns <= guard->forbidden_row &&
        guard->forbidden_row <= (first + count - 1) / guard->columns)
        return lc_fail(error, LC_ERROR_IO, "the forbidden row was read");
    memcpy(buffer, guard->values + first, (size_t)count * sizeof(float));
    return LC_OK;
}

static lc_source guarded(guarded_source *guard) {
    static const lc_source_ops ops = {.read = read_guarded};
    return (lc_source){.dtype = LC_DTYPE_F32, .ops = &ops, .state = guard};
}

static void unlisted_rows_are_not_read(void **backend) {
    test_rows rows = random_rows(9, 300, 1, 0.1, 0);
    store_rows(&rows);
    guarded_source golden = {rows.golden, 300, 2}, port = {rows.port, 300, 6};
    rows.golden_source = guarded(&golden);
    rows.port_source = guarded(&port);
    const lc_row_pair pairs[] = {{0, 1, 7}, {1, 2, -1}, {3, 3, 0}, {4, 5, 299}, {5, 7, 1}};
    memcpy(rows.pairs, pairs, sizeof pairs);
    rows.job.pair_count = LC_COUNT_OF(pairs);
    check_job(*backend, &rows, EXPECT_EASY);
    rows.job.pair_count = 0;
    check_job(*backend, &rows, EXPECT_EASY);
    free_rows(&rows);
}

static void a_failing_source_fails_the_job(void **state) {
    lc_backend *backend = *state;
    lc_error error;
    for (int side = 0; side < 2; side++) {
        test_rows rows = random_rows(40, WIDE, 3, 0.1, 0);
        store_rows(&rows);
        guarded_source guard = {side ? rows.port : rows.golden, WIDE, side ? 39 : 0};
        *(side ? &rows.port_source : &rows.golden_source) = guarded(&guard);
        assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_IO,
                     "forbidden row");
        assert_int_equal(backend->scan_rows(backend, &rows.job, rows.states, NULL), LC_ERROR_IO);
        guard.forbidden_row = -1; /* the backend stays usable */
        check_job(backend, &rows, EXPECT_EASY);
        free_rows(&rows);
    }
}

static void count_acquired(const lc_source *source, int64_t first, int64_t count) {
    __atomic_fetch_add((int64_t *)source->state, first + count, __ATOMIC_RELAXED);
}

static void count_released(const lc_source *source, int64_t first, int64_t count) {
    __atomic_fetch_sub((int64_t *)source->state, first + count, __ATOMIC_RELAXED);
}

typedef struct progress_log {
    int64_t done, total;
    bool went_back;
} progress_log;

static void log_progress(void *user, int64_t done, int64_t total) {
    progress_log *log = user;
    *log = (progress_log){done, total, log->went_back || done < log->done};
}

static void mapped_ranges_are_released_and_progress_completes(void **backend) {
    static const lc_source_ops ops = {.acquire = count_acquired, .release = count_released};
    int64_t held = 0;
    progress_log log = {0};
    test_rows rows = random_rows(60, WIDE, 3, 0.1, 0);
    store_rows(&rows);
    rows.golden_source.ops = rows.port_source.ops = &ops;
    rows.golden_source.state = rows.port_source.state = &held;
    rows.job.progress = log_progress;
    rows.job.progress_user = &log;
    check_job(*backend, &rows, EXPECT_EASY);
    assert_int_equal(held, 0);
    assert_true(log.done == 60 && log.total == 60 && !log.went_back);
    free_rows(&rows);
}

static void bits_do_not_depend_on_threads(void **backend) {
    test_rows rows = random_rows(7, 70001, 3, 0.1, 0);
    store_rows(&rows);
    check_job(*backend, &rows, EXPECT_EASY);
    for (int threads = 1; threads <= 5; threads += 2) {
        lc_row_state again[7];
        lc_error error;
        lc_backend *other = open_backend(threads);
        assert_ok(other->scan_rows(other, &rows.job, again, &error));
        other->close(other);
        assert_same_states(again, rows.states, 7);
    }
    free_rows(&rows);
}

static int set_up(void **backend) {
    *backend = open_backend(2);
    return 0;
}

static int tear_down(void **state) {
    lc_backend *backend = *state;
    backend->close(backend);
    return 0;
}

static int run_suite(lc_isa isa, const char *name) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_length),
        cmocka_unit_test(lengths_around_tiles_and_spans),
        cmocka_unit_test(contract_holds_from_tiny_to_large_kl),
        cmocka_unit_test(shifted_ports_keep_their_digits),
        cmocka_unit_test(a_shift_hides_behind_unlikely_columns),
        cmocka_unit_test(peaked_rows_keep_their_digits),
        cmocka_unit_test(equal_rows_give_exactly_zero),
        cmocka_unit_test(dtypes_and_strides_mix_freely),
        cmocka_unit_test(bfloat16_noise_is_ordinary),
        cmocka_unit_test(rising_falling_and_steep_rows),
        cmocka_unit_test(one_wrong_column_is_noticed),
        cmocka_unit_test(ties_go_to_the_first_column),
        cmocka_unit_test(columns_suppressed_on_both_sides_are_ordinary),
        cmocka_unit_test(nan_and_infinity_are_flagged),
        cmocka_unit_test(one_suppressed_side_is_flagged),
        cmocka_unit_test(runs_of_bad_values_are_flagged),
        cmocka_unit_test(underflowing_weights_hide_nothing),
        cmocka_unit_test(flat_rows_with_an_outlying_top),
        cmocka_unit_test(random_mixtures_meet_the_contract),
        cmocka_unit_test(unlisted_rows_are_not_read),
        cmocka_unit_test(a_failing_source_fails_the_job),
        cmocka_unit_test(mapped_ranges_are_released_and_progress_completes),
        cmocka_unit_test(bits_do_not_depend_on_threads),
    };
    isa_under_test = isa;
    printf("Backend: %s\n", name);
    return cmocka_run_group_tests_name(name, tests, set_up, tear_down);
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
    /* Plain C goes last: under emulation, each suite takes minutes. */
    for (lc_isa isa = LC_COUNT_OF(names) - 1; isa >= LC_ISA_PLAIN; isa--) {
        if (lc_cpu_supports(isa))
            failures += run_suite(isa, names[isa]);
        else
            printf("Skipped: this processor lacks %s\n", names[isa]);
    }
    return failures != 0;
#endif
}
