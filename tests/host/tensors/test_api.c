/* lc_compare_tensors() on arrays. With LC_TEST_CUDA the same cases run on device memory. */
#include "core/dtype.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"

#include <logitcheck/logitcheck.h>

#ifdef LC_TEST_CUDA
#include <cuda_runtime_api.h>
#define DEVICE "\"cuda:0\""
#else
#define DEVICE "\"cpu\""
#endif

enum {
    SIDE = 64,
    COUNT = SIDE * SIDE,
    MOST_ARRAYS = 8
};

static lc_error error;

typedef struct fixture {
    lc_context *context;
    float reference[COUNT], port[COUNT];
    lc_array placed[MOST_ARRAYS];
    size_t placed_count;
    lc_tensors_options options;
    char *report;
} fixture;

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    require(self, "out of memory");
    lc_options options = lc_default_options();
    options.threads = 1; /* ThreadSanitizer cannot see OpenMP's own synchronisation */
    assert_ok(lc_open(&self->context, &options, &error));
    self->options = lc_default_tensors_options();
    for (int i = 0; i < COUNT; i++)
        self->reference[i] = self->port[i] = sinf((float)i);
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    for (size_t i = 0; i < self->placed_count; i++) {
#ifdef LC_TEST_CUDA
        assert_int_equal(cudaFree((void *)self->placed[i].data), cudaSuccess);
#else
        free((void *)self->placed[i].data);
#endif
    }
    lc_free(self->report);
    lc_close(&self->context);
    free(self);
    return 0;
}

static lc_array on_host(const char *name, const float *values) {
    return (lc_array){sizeof(lc_array), name,          values, LC_DTYPE_F32, 2,
                      {SIDE, SIDE},     LC_MEMORY_HOST};
}

/* A copy in the memory under test, which the fixture owns. */
static lc_array place(fixture *self, const char *name, const float *values, lc_dtype dtype) {
    const size_t bytes = lc_dtype_size(dtype) * COUNT;
    void *stored = malloc(bytes);
    require(stored && self->placed_count < MOST_ARRAYS, "no room for an array");
    lc_store_floats(values, COUNT, dtype, stored);
    lc_array array = on_host(name, stored);
    array.dtype = dtype;
#ifdef LC_TEST_CUDA
    void *on_device;
    assert_int_equal(cudaMalloc(&on_device, bytes), cudaSuccess);
    assert_int_equal(cudaMemcpy(on_device, stored, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    free(stored);
    array.data = on_device;
    array.memory = LC_MEMORY_CUDA;
#endif
    self->placed[self->placed_count++] = array;
    return array;
}

static bool sets_pass(fixture *self, lc_tensor_set reference, lc_tensor_set port) {
    lc_tensor_comparison *result;
    assert_ok(
        lc_compare_tensors(self->context, &reference, &port, &self->options, &result, &error));
    lc_free(self->report);
    assert_ok(lc_tensor_comparison_report(result, LC_REPORT_JSON, &self->report, &error));
    const bool passed = lc_tensor_comparison_passed(result);
    lc_tensor_comparison_free(&result);
    return passed;
}

static bool passes(fixture *self, lc_dtype port_dtype) {
    const lc_array reference = place(self, "x", self->reference, LC_DTYPE_F32);
    const lc_array port = place(self, NULL, self->port, port_dtype);
    return sets_pass(self, lc_array_tensors(&reference, 1), lc_array_tensors(&port, 1));
}

static void assert_report_has(const fixture *self, const char *fragment) {
    require(strstr(self->report, fragment), "%s lacks %s", self->report, fragment);
}

static void tolerances_follow_the_coarser_dtype(void **state) {
    fixture *self = *state;
    assert_true(passes(self, LC_DTYPE_BF16));
    assert_report_has(self, DEVICE);
    self->options.atol = self->options.rtol = 0;
    assert_false(passes(self, LC_DTYPE_BF16));
    assert_report_has(self, "\"rounded\"");
}

static void a_ratio_allows_outliers_but_not_nan(void **state) {
    fixture *self = *state;
    for (int i = 255; i < COUNT; i += 256)
        self->port[i] += 1;
    assert_false(passes(self, LC_DTYPE_F32));
    self->options.max_error_ratio = 0.005;
    assert_true(passes(self, LC_DTYPE_F32));
    self->port[COUNT - 1] = NAN;
    assert_false(passes(self, LC_DTYPE_F32));
}

static void a_host_reference_meets_the_port_by_name(void **state) {
    fixture *self = *state;
    for (int i = 0; i < COUNT; i++)
        self->port[i] = self->reference[i % SIDE * SIDE + i / SIDE];
    const lc_array reference[] = {on_host("a", self->reference), on_host("b", self->port)};
    const lc_array port[] = {place(self, "b", self->port, LC_DTYPE_F32),
                             place(self, "a", self->reference, LC_DTYPE_F32)};
    const lc_array transposed = place(self, "a", self->port, LC_DTYPE_F32);
    assert_true(sets_pass(self, lc_array_tensors(reference, 2), lc_array_tensors(port, 2)));
    assert_false(sets_pass(self, lc_array_tensors(reference, 2), lc_array_tensors(port, 1)));
    assert_false(sets_pass(self, lc_array_tensors(reference, 1), lc_array_tensors(&transposed, 1)));
    assert_report_has(self, "\"transposed\"");
}

static void senseless_sets_are_refused(void **state) {
    fixture *self = *state;
    const lc_array twice[] = {on_host("a", self->reference), on_host("a", self->port)};
    const lc_array no_data = on_host("a", NULL);
    const struct {
        lc_tensor_set set;
        lc_status status;
        const char *cause;
    } cases[] = {{lc_array_tensors(twice, 2), LC_ERROR_ARGUMENT, "both have the key 'a'"},
                 {lc_array_tensors(&no_data, 1), LC_ERROR_ARGUMENT, "array 0"},
                 {lc_array_tensors(NULL, 0), LC_ERROR_INCOMPARABLE, "no values"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lc_tensor_comparison *result;
        assert_fails(
            lc_compare_tensors(self->context, &cases[i].set, &cases[i].set, NULL, &result, &error),
            cases[i].status, cases[i].cause);
        assert_null(result);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    skip_without_gpu();
    const struct CMUnitTest tests[] = {
        TEST(tolerances_follow_the_coarser_dtype),
        TEST(a_ratio_allows_outliers_but_not_nan),
        TEST(a_host_reference_meets_the_port_by_name),
        TEST(senseless_sets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
