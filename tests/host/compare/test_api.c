/* The public API on arrays. With LC_TEST_CUDA the same cases run on device memory. */
#include "core/dtype.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"
#include "tests/support/reference.h"

#include <logitcheck/logitcheck.h>

#ifdef LC_TEST_CUDA
#include <cuda_runtime_api.h>
#endif

enum {
    ROWS = 6,
    VOCAB = 3001,
    STRIDE = VOCAB + 4
};

static lc_error error;

/* The columns between VOCAB and STRIDE hold NaN, which fails any comparison that reads them. */
typedef struct fixture {
    lc_context *context;
    float golden[ROWS][STRIDE], port[ROWS][STRIDE];
    lc_dtype dtypes[2];
    const int64_t *tokens;
    lc_compare_options options;
    lc_comparison *result;
} fixture;

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    require(self, "out of memory");
    lc_options options = lc_default_options();
    options.threads = 1; /* ThreadSanitizer cannot see OpenMP's own synchronisation */
    assert_ok(lc_open(&self->context, &options, &error));
    self->options = lc_default_compare_options();
    lc_random random = {11};
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < STRIDE; column++) {
            const double logit = column < VOCAB ? 3 * lc_random_normal(&random) : NAN;
            self->golden[row][column] = (float)logit;
            self->port[row][column] =
                (float)(logit + pow(10, -1 - row) * lc_random_normal(&random));
        }
    }
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    lc_comparison_free(&self->result);
    lc_close(&self->context);
    free(self);
    return 0;
}

static lc_logits place(const float *values, lc_dtype dtype) {
    void *stored = malloc(lc_dtype_size(dtype) * ROWS * STRIDE);
    require(stored, "out of memory");
    lc_store_floats(values, ROWS * STRIDE, dtype, stored);
    lc_logits logits = lc_array_logits(stored, dtype, ROWS, VOCAB);
    logits.row_stride = STRIDE;
#ifdef LC_TEST_CUDA
    const size_t bytes = lc_dtype_size(dtype) * ROWS * STRIDE;
    void *on_device = NULL;
    assert_int_equal(cudaMalloc(&on_device, bytes), cudaSuccess);
    assert_int_equal(cudaMemcpy(on_device, stored, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    free(stored);
    logits.data = on_device;
    logits.memory = LC_MEMORY_CUDA;
#endif
    return logits;
}

static void release(const lc_logits *logits) {
#ifdef LC_TEST_CUDA
    assert_int_equal(cudaFree((void *)logits->data), cudaSuccess);
#else
    free((void *)logits->data);
#endif
}

static bool passes(fixture *self) {
    lc_logits golden = place(self->golden[0], self->dtypes[0]);
    const lc_logits port = place(self->port[0], self->dtypes[1]);
    golden.tokens = self->tokens;
    lc_comparison_free(&self->result);
    assert_ok(lc_compare(self->context, &golden, &port, &self->options, &self->result, &error));
    release(&golden);
    release(&port);
    return lc_comparison_passed(self->result);
}

static double value_of(const fixture *self, const char *array, int row) {
    double values[ROWS];
    assert_ok(lc_comparison_per_token(self->result, 0, array, values, ROWS, &error));
    return values[row];
}

static void assert_report_has(const fixture *self, const char *fragment) {
    char *json = NULL;
    assert_ok(lc_comparison_report(self->result, LC_REPORT_JSON, &json, &error));
    require(strstr(json, fragment), "the report lacks '%s':\n%s", fragment, json);
    lc_free(json);
}

static void assert_kl_meets_contract(const fixture *self) {
    static double stored[VOCAB];
    static double widened[2][VOCAB];
    for (int row = 0; row < ROWS; row++) {
        for (int side = 0; side < 2; side++) {
            lc_store_floats(side ? self->port[row] : self->golden[row], VOCAB, self->dtypes[side],
                            stored);
            lc_widen_to_double(self->dtypes[side], stored, VOCAB, widened[side]);
        }
        const long double exact = lc_reference_kl(widened[0], widened[1], VOCAB);
        const double kl = value_of(self, "kl_raw", row);
        require(lc_meets_contract(kl, exact), "row %d: %g, not %Lg", row, kl, exact);
    }
}

static void every_pair_of_types_meets_the_contract(void **state) {
    fixture *self = *state;
    for (int pair = 0; pair < 16; pair++) {
        self->dtypes[0] = (lc_dtype)(pair / 4);
        self->dtypes[1] = (lc_dtype)(pair % 4);
        assert_true(passes(self));
        assert_kl_meets_contract(self);
    }
}

static void data_is_compared_where_it_lives(void **state) {
    assert_true(passes(*state));
#ifdef LC_TEST_CUDA
    assert_report_has(*state, "\"cuda:0\"");
#else
    assert_report_has(*state, "\"cpu\"");
#endif
}

static void mass_that_float32_would_lose_fails(void **state) {
    fixture *self = *state;
    const float planted[][2] = {{-88, -0.5F}, {-105, -17.5F}, {-170, 20}, {-INFINITY, 0}};
    for (int row = 0; row < 4; row++) {
        self->golden[row][5] = self->port[row][5] = 30;
        self->golden[row][2000] = 30 + planted[row][0];
        self->port[row][2000] = 30 + planted[row][1];
    }
    assert_false(passes(self));
    assert_kl_meets_contract(self);
}

static void masked_rows_are_measured_but_not_gated(void **state) {
    fixture *self = *state;
    self->tokens = (const int64_t[]){1, 151652, 151655, 151655, 151653, 2};
    self->port[2][9] = 25;
    assert_true(passes(self));
    assert_true(value_of(self, "masked", 2) == 1 && value_of(self, "kl", 2) == 0);
    assert_kl_meets_contract(self);
    self->options.no_mask = true;
    assert_false(passes(self));
}

static void nan_fails_in_a_masked_row_unless_that_is_never_read(void **state) {
    fixture *self = *state;
    self->tokens = (const int64_t[]){1, 7, 7, 2, 3, 4};
    self->options.mask_ids = (const int64_t[]){7};
    self->options.mask_id_count = 1;
    self->port[2][VOCAB - 1] = NAN;
    assert_false(passes(self));
    assert_report_has(self, "the port has NaN at row 2, column 3000");
    self->options.skip_masked = true;
    assert_true(passes(self));
    assert_true(value_of(self, "measured", 2) == 0 && value_of(self, "measured", 3) == 1);
}

static void the_summary_matches_the_rows(void **state) {
    fixture *self = *state;
    self->golden[4][17] = -20;
    self->port[4][17] = -22.5F;
    assert_true(passes(self));
    lc_case_summary summary = {.size = sizeof summary};
    assert_ok(lc_comparison_summary(self->result, 0, &summary, &error));
    assert_true(summary.passed && summary.rows == ROWS && summary.vocab == VOCAB);
    assert_true(summary.max_kl_row == 0 && summary.max_kl == value_of(self, "kl", 0));
    assert_true(summary.max_abs_diff == 2.5);
    assert_fails(lc_comparison_summary(self->result, 1, &summary, &error), LC_ERROR_ARGUMENT,
                 "no case 1");
}

static void senseless_arguments_are_refused(void **state) {
    fixture *self = *state;
    const lc_logits good = lc_array_logits(self->golden, LC_DTYPE_F32, 1, VOCAB);
    lc_logits bad[] = {good, good, good, good, good, good};
    bad[0].data = NULL;
    bad[1].data = (const char *)self->golden + 1;
    bad[2].dtype = LC_DTYPE_I32;
    bad[3].row_stride = VOCAB - 1;
    bad[4].rows = INT64_MAX / 2;
    bad[5].rows = -1;
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_fails(lc_compare(self->context, &good, &bad[i], NULL, &self->result, &error),
                     LC_ERROR_ARGUMENT, "the port array");
        assert_false(lc_comparison_passed(self->result));
    }
    self->options.max_kl_div = NAN;
    assert_fails(lc_compare(self->context, &good, &good, &self->options, &self->result, &error),
                 LC_ERROR_ARGUMENT, "max-kl-div");
}

static void shards_refuse_a_noise_floor(void **state) {
    fixture *self = *state;
    const lc_logits logits = lc_array_logits(self->golden, LC_DTYPE_F32, 1, VOCAB);
    lc_shard_states shard;
    assert_ok(lc_scan_shard(self->context, &logits, &logits, 0, 0, 1, NULL, &shard, &error));
    self->options.noise_floor = "floor.npy";
    assert_fails(
        lc_merge_shards(self->context, &logits, &shard, 1, &self->options, &self->result, &error),
        LC_ERROR_ARGUMENT, "noise_floor");
    lc_free(shard.bytes);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    skip_without_gpu();
    const struct CMUnitTest tests[] = {
        TEST(every_pair_of_types_meets_the_contract),
        TEST(data_is_compared_where_it_lives),
        TEST(mass_that_float32_would_lose_fails),
        TEST(masked_rows_are_measured_but_not_gated),
        TEST(nan_fails_in_a_masked_row_unless_that_is_never_read),
        TEST(the_summary_matches_the_rows),
        TEST(senseless_arguments_are_refused),
        TEST(shards_refuse_a_noise_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
