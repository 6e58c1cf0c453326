/* The public API on an emulated GPU that is short of memory. */
#include "core/backend.h"
#include "cuda/cuda_backend.h"
#include "tests/cuda/emulator/resources.h"
#include "tests/support/check.h"
#include "tests/support/reference.h"

#include <cuda_runtime_api.h>
#include <logitcheck/logitcheck.h>

#include <stdio.h>

enum {
    ROWS = 3,
    WIDTH = 8,
    VOCAB = 40
};

static lc_error error;

/* Small multiples of 1/4, so that every logit is exact in float32. */
static double heads[2][VOCAB][WIDTH];
static float bias[VOCAB], hidden[2][ROWS][WIDTH], logits[2][ROWS][VOCAB];
static long double exact_kl[ROWS];

static float random_quarter(lc_random *random) {
    return (float)(lc_random_bits(random) % 9) / 4 - 1;
}

static int make_inputs(void **state) {
    (void)state;
    lc_random random = {5};
    for (int column = 0; column < VOCAB; column++)
        bias[column] = random_quarter(&random);
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < WIDTH; i++) {
            for (int column = 0; column < VOCAB; column++)
                heads[side][column][i] = random_quarter(&random);
            for (int row = 0; row < ROWS; row++)
                hidden[side][row][i] = random_quarter(&random);
        }
    for (int row = 0; row < ROWS; row++) {
        double exact[2][VOCAB];
        for (int side = 0; side < 2; side++)
            for (int column = 0; column < VOCAB; column++) {
                exact[side][column] = bias[column];
                for (int i = 0; i < WIDTH; i++)
                    exact[side][column] += hidden[side][row][i] * heads[side][column][i];
                logits[side][row][column] = (float)exact[side][column];
            }
        exact_kl[row] = lc_reference_kl(exact[0], exact[1], VOCAB);
    }
    return 0;
}

/* Each check either fails and gives no result, or finds that the port is wrong. */
typedef lc_status check_fn(lc_context *context);

static lc_status check_kl(lc_context *context, const float *golden, const float *port, int columns,
                          const lc_compare_options *options) {
    const lc_logits sides[] = {lc_array_logits(golden, LC_DTYPE_F32, ROWS, columns),
                               lc_array_logits(port, LC_DTYPE_F32, ROWS, columns)};
    lc_comparison *result;
    const lc_status status = lc_compare(context, &sides[0], &sides[1], options, &result, &error);
    if (status != LC_OK) {
        assert_null(result);
        return status;
    }
    assert_false(lc_comparison_passed(result));
    double kl[ROWS];
    assert_ok(lc_comparison_per_token(result, 0, "kl", kl, ROWS, &error));
    for (int row = 0; row < ROWS; row++)
        assert_true(lc_meets_contract(kl[row], exact_kl[row]));
    lc_comparison_free(&result);
    return LC_OK;
}

static lc_status check_logits(lc_context *context) {
    const lc_compare_options options = lc_default_compare_options();
    return check_kl(context, logits[0][0], logits[1][0], VOCAB, &options);
}

static lc_status check_hidden_states(lc_context *context) {
    lc_array arrays[2][2];
    lc_tensor_set sets[2];
    for (int side = 0; side < 2; side++) {
        arrays[side][0] = (lc_array){sizeof(lc_array), "weight",      heads[side], LC_DTYPE_F64, 2,
                                     {VOCAB, WIDTH},   LC_MEMORY_HOST};
        arrays[side][1] =
            (lc_array){sizeof(lc_array), "bias", bias, LC_DTYPE_F32, 1, {VOCAB}, LC_MEMORY_HOST};
        sets[side] = lc_array_tensors(arrays[side], 2);
    }
    lc_compare_options options = lc_default_compare_options();
    options.lm_head = &sets[0];
    options.port_lm_head = &sets[1];
    return check_kl(context, hidden[0][0], hidden[1][0], WIDTH, &options);
}

static lc_status check_tensors(lc_context *context) {
    lc_array arrays[2];
    lc_tensor_set sets[2];
    for (int side = 0; side < 2; side++) {
        arrays[side] = (lc_array){sizeof(lc_array), "logits",      logits[side], LC_DTYPE_F32, 2,
                                  {ROWS, VOCAB},    LC_MEMORY_HOST};
        sets[side] = lc_array_tensors(&arrays[side], 1);
    }
    const lc_tensors_options options = lc_default_tensors_options();
    lc_tensor_comparison *result;
    const lc_status status =
        lc_compare_tensors(context, &sets[0], &sets[1], &options, &result, &error);
    assert_true(status == LC_OK ? !lc_tensor_comparison_passed(result) : !result);
    lc_tensor_comparison_free(&result);
    return status;
}

/* `suffix` is "+" to fail the later requests too. */
static lc_status check_while_failing(check_fn *check, int request, const char *suffix) {
    lc_options options = lc_default_options();
    options.device = LC_DEVICE_CUDA;
    options.threads = 1; /* ThreadSanitizer cannot see OpenMP's own synchronisation */
    char schedule[16];
    snprintf(schedule, sizeof schedule, "%d%s", request, suffix);
    setenv("LC_EMULATOR_FAILING", schedule, 1);
    lc_context *context;
    lc_status status = lc_open(&context, &options, &error);
    if (status == LC_OK)
        status = check(context);
    unsetenv("LC_EMULATOR_FAILING");
    if (status != LC_OK) {
        assert_fails(status, LC_ERROR_MEMORY, "memory");
        if (context)
            assert_ok(check(context));
    }
    lc_close(&context);
    assert_int_equal(emulator_live_resources(), 0);
    return status;
}

static void fail_each_request(check_fn *check) {
    int request = 1;
    for (; check_while_failing(check, request, "+") != LC_OK; request++)
        (void)check_while_failing(check, request, ""); /* It may recover with smaller buffers. */
    assert_true(request > 5);
}

static void logits_survive_each_failed_request(void **state) {
    (void)state;
    fail_each_request(check_logits);
}

static void tensors_survive_each_failed_request(void **state) {
    (void)state;
    fail_each_request(check_tensors);
}

static void hidden_states_survive_each_failed_request(void **state) {
    (void)state;
    fail_each_request(check_hidden_states);
}

/* Of 256 MB, 32 MiB go to cuBLAS's workspace and 32 MiB to the batches. Every buffer is at its
 * largest with this head. */
static void two_heads_keep_their_tile_width_in_256_megabytes(void **state) {
    (void)state;
    const int64_t vocab = 8192, width = 2048;
    lc_backend *backend;
    assert_ok(lc_cuda_open(0, 1, &backend, &error));
    void *weights;
    assert_int_equal(cudaMalloc(&weights, (size_t)(vocab * width * 2)), cudaSuccess);
    const lc_source source = {LC_DTYPE_BF16, weights, LC_MEMORY_CUDA, NULL, NULL};
    const lc_head head = {&source, vocab, width, NULL, 1, 0};

    char limit[24];
    snprintf(limit, sizeof limit, "%ld", (long)(vocab * width * 2 + 256000000 - (64 << 20)));
    setenv("LC_EMULATOR_MEMORY", limit, 1);
    lc_projector *projectors[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(backend->open_projector(backend, &head, NULL, &projectors[i], &error));
        assert_int_equal(projectors[i]->max_columns, vocab);
    }
    unsetenv("LC_EMULATOR_MEMORY");
    for (int i = 0; i < 2; i++)
        projectors[i]->close(projectors[i]);
    assert_int_equal(cudaFree(weights), cudaSuccess);
    backend->close(backend);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logits_survive_each_failed_request),
        cmocka_unit_test(tensors_survive_each_failed_request),
        cmocka_unit_test(hidden_states_survive_each_failed_request),
        cmocka_unit_test(two_heads_keep_their_tile_width_in_256_megabytes),
    };
    return cmocka_run_group_tests(tests, make_inputs, NULL) != 0;
}
