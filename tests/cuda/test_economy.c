/* What would leave a GPU idle, counted on the emulator: waiting for it, and allocating on it. */
#include "tests/cuda/emulator/resources.h"
#include "tests/support/check.h"
#include "tests/support/reference.h"

#include <cuda_runtime_api.h>
#include <logitcheck/logitcheck.h>

static lc_error error;

/* Normal values, with `noise` times other ones added. */
static void *upload_normals(int64_t count, double noise) {
    float *values = malloc((size_t)count * sizeof *values);
    require(values, "out of memory");
    lc_random random = {(uint64_t)count};
    for (int64_t i = 0; i < count; i++) {
        const double value = 2 * lc_random_normal(&random);
        values[i] = (float)(value + noise * lc_random_normal(&random));
    }
    void *uploaded = NULL;
    assert_int_equal(cudaMalloc(&uploaded, (size_t)count * sizeof *values), cudaSuccess);
    assert_int_equal(
        cudaMemcpy(uploaded, values, (size_t)count * sizeof *values, cudaMemcpyHostToDevice),
        cudaSuccess);
    free(values);
    return uploaded;
}

/* Of a second comparison, which must allocate nothing. */
static int count_waits(int64_t batch, int64_t rows, int64_t columns, const lc_tensor_set *head) {
    lc_logits sides[2];
    for (int side = 0; side < 2; side++) {
        const void *data = upload_normals(batch * rows * columns, 0.002 * side);
        sides[side] = lc_array_logits(data, LC_DTYPE_F32, rows, columns);
        sides[side].memory = LC_MEMORY_CUDA;
        sides[side].batch = batch;
    }
    lc_options settings = lc_default_options();
    settings.threads = 1; /* ThreadSanitizer cannot see OpenMP's own synchronisation */
    lc_compare_options options = lc_default_compare_options();
    options.lm_head = head;
    lc_context *context;
    assert_ok(lc_open(&context, &settings, &error));
    int waits = 0, acquired = 0;
    for (int run = 0; run < 2; run++) {
        waits = emulator_waits();
        acquired = emulator_acquired_resources();
        lc_comparison *result;
        assert_ok(lc_compare(context, &sides[0], &sides[1], &options, &result, &error));
        assert_true(lc_comparison_passed(result));
        lc_comparison_free(&result);
    }
    assert_int_equal(emulator_acquired_resources(), acquired);
    waits = emulator_waits() - waits;
    lc_close(&context);
    for (int side = 0; side < 2; side++)
        assert_int_equal(cudaFree((void *)sides[side].data), cudaSuccess);
    return waits;
}

static void a_batch_with_its_top_tokens_takes_one_wait(void **state) {
    (void)state;
    assert_int_equal(count_waits(5, 3, 1000, NULL), 1);
}

static int count_waits_through_head(int64_t vocab) {
    const int64_t width = 4;
    void *weights = upload_normals(vocab * width, 0);
    const lc_array array = {sizeof array,   "weight",      weights, LC_DTYPE_F32, 2,
                            {vocab, width}, LC_MEMORY_CUDA};
    const lc_tensor_set head = lc_array_tensors(&array, 1);
    const int waits = count_waits(1, 2, width, &head);
    assert_int_equal(cudaFree(weights), cudaSuccess);
    return waits;
}

static void more_tiles_take_no_more_waits(void **state) {
    (void)state;
    assert_int_equal(count_waits_through_head(3 * 8192), count_waits_through_head(8192));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_with_its_top_tokens_takes_one_wait),
        cmocka_unit_test(more_tiles_take_no_more_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
