/* What every projector must do: the CPU's or, with LC_TEST_CUDA, the GPU's. */
#include "core/backend.h"
#include "core/error.h"
#include "core/memory.h"
#include "tests/core/matrix.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"

#include <pthread.h>

#ifdef LC_TEST_CUDA
#include "cuda/cuda_backend.h"
#include "tests/cuda/device_rows.h"
#else
#include "host/cpu/cpu_backend.h"
#endif

enum {
    MOST_ROWS = 1 << 16
};

static const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16, LC_DTYPE_F64};
static const int64_t first_rows[] = {0, 1, 2, 3};
static lc_error error;

typedef struct fixture {
    lc_backend *backend;
    void *stream;
    matrix weight, hidden;
    lc_head head;
    lc_projector *projector;
    const double *loaded[MOST_ROWS]; /* what each of the projector's rows should hold */
} fixture;

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    require(self, "out of memory");
#ifdef LC_TEST_CUDA
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    self->stream = stream;
    assert_ok(lc_cuda_open(0, 2, &self->backend, &error));
#else
    assert_ok(lc_cpu_open(LC_ISA_BEST, 2, &self->backend, &error));
#endif
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    self->backend->close(self->backend);
#ifdef LC_TEST_CUDA
    assert_cuda(cudaStreamDestroy(self->stream));
#endif
    free(self);
    return 0;
}

static void make_head(fixture *self, lc_dtype dtype, int64_t vocab, int64_t width) {
    make_matrix(&self->weight, dtype, vocab, width, 0);
    self->head = (lc_head){&self->weight.source, vocab, width, NULL, 1, 0};
}

static lc_status try_to_open(fixture *self) {
    return self->backend->open_projector(self->backend, &self->head, self->stream, &self->projector,
                                         &error);
}

static void open_projector(fixture *self) {
    assert_ok(try_to_open(self));
    assert_true(self->projector->max_rows >= 2 && self->projector->max_rows % 2 == 0);
    assert_true(self->projector->max_columns >= 1);
}

static void finish(fixture *self) {
    self->projector->close(self->projector);
    free_matrix(&self->weight);
    free_matrix(&self->hidden);
}

static void load(fixture *self, const matrix *hidden, const int64_t *rows, int64_t count,
                 int64_t at) {
    assert_ok(self->projector->load_rows(self->projector, &hidden->rows, rows, count, at, &error));
    for (int64_t i = 0; i < count; i++)
        self->loaded[at + i] = exact_row(hidden, rows[i]);
}

static lc_source check_tile(fixture *self, int64_t rows, int64_t first_column, int64_t columns) {
    lc_source tile;
    assert_ok(
        self->projector->project(self->projector, rows, first_column, columns, &tile, &error));
    assert_int_equal(tile.dtype, LC_DTYPE_F32);
    float *logits = lc_allocate(rows * columns, sizeof(float));
    require(logits, "out of memory");
    assert_ok(lc_source_read(&tile, 0, rows * columns, logits, &error));
    for (int64_t i = 0; i < rows * columns; i++) {
        long double tolerance;
        const long double want =
            reference_logit(&self->head, &self->weight, self->loaded[i / columns],
                            first_column + i % columns, &tolerance);
        if (isnan(want))
            assert_true(isnan(logits[i]));
        else if (logits[i] != want)
            assert_near(logits[i], want, isfinite(tolerance) ? tolerance : 0);
    }
    free(logits);
    return tile;
}

static void check_all_tiles(fixture *self, int64_t rows) {
    const int64_t step = self->projector->max_columns;
    for (int64_t first = 0; first < self->head.vocab; first += step)
        check_tile(self, rows, first, lc_min(step, self->head.vocab - first));
}

static void every_type_and_place(void **state) {
    fixture *self = *state;
    const int64_t rows[] = {1, 2, 5};
    for (int types = 0; types < 16; types++) {
        for (int places = 0; places < PLACE_COUNT * PLACE_COUNT; places++) {
            make_head(self, dtypes[types / 4], 11, 37);
            make_matrix(&self->hidden, dtypes[types % 4], 6, 37, 3);
            move_matrix(&self->weight, places / PLACE_COUNT);
            move_matrix(&self->hidden, places % PLACE_COUNT);
            open_projector(self);
            load(self, &self->hidden, rows, 3, 0);
            check_all_tiles(self, 3);
            finish(self);
        }
    }
}

static void odd_widths_and_edge_tiles(void **state) {
    fixture *self = *state;
    const int64_t widths[] = {1, 2, 7, 127, 128, 129, 1025};
    for (size_t i = 0; i < 4 * LC_COUNT_OF(widths); i++) {
        make_head(self, dtypes[i % 4], 9, widths[i / 4]);
        make_matrix(&self->hidden, dtypes[i % 4], 4, widths[i / 4], 1);
        move_matrix(&self->weight, PLACE_COUNT - 1);
        open_projector(self);
        load(self, &self->hidden, first_rows, 4, 0);
        check_tile(self, 4, 0, 9);
        check_tile(self, 1, 8, 1);
        check_tile(self, 3, 1, 7);
        finish(self);
    }
}

static void rows_of_two_types_replace_each_other(void **state) {
    fixture *self = *state;
    for (int types = 0; types < 16; types++) {
        matrix other;
        make_head(self, dtypes[types / 4], 13, 40);
        make_matrix(&self->hidden, dtypes[types / 4], 4, 40, 0);
        make_matrix(&other, dtypes[types % 4], 4, 40, 2);
        open_projector(self);
        load(self, &self->hidden, first_rows, 2, 0);
        load(self, &other, first_rows + 1, 3, 2);
        check_all_tiles(self, 5);
        check_all_tiles(self, 2);
        load(self, &other, first_rows, 1, 1);
        check_all_tiles(self, 2);
        load(self, &self->hidden, first_rows, 4, 1);
        check_all_tiles(self, 5);
        finish(self);
        free_matrix(&other);
    }
}

static void load_most_rows(fixture *self) {
    const int64_t count = self->projector->max_rows;
    static int64_t rows[MOST_ROWS];
    assert_true(count <= MOST_ROWS);
    for (int64_t i = 0; i < count; i++)
        rows[i] = i;
    make_matrix(&self->hidden, LC_DTYPE_F32, count, self->head.width, 0);
    load(self, &self->hidden, rows, count, 0);
}

static void tiles_at_the_limits(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F32, 70001, 5);
    open_projector(self);
    load_most_rows(self);
    check_tile(self, self->projector->max_rows, 70001 - 3, 3);
    check_all_tiles(self, 2);
    finish(self);
}

/* On the GPU it takes two batches to upload, and two slices to convert. */
static void a_large_head(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F64, 130, 65537);
    make_matrix(&self->hidden, LC_DTYPE_BF16, 1, 65537, 0);
    open_projector(self);
    load(self, &self->hidden, first_rows, 1, 0);
    check_all_tiles(self, 1);
    finish(self);
}

/* main() asks for TF32. This shape is one for which cuBLAS would choose tensor cores. */
static void float32_keeps_its_precision(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F32, 256, 64);
    open_projector(self);
    load_most_rows(self);
    check_all_tiles(self, lc_min(256, self->projector->max_rows));
    finish(self);
}

static void bias_scale_and_cap_keep_nan(void **state) {
    fixture *self = *state;
    float bias[150];
    for (int i = 0; i < 150; i++)
        bias[i] = i == 140 ? -INFINITY : (float)(i - 70) / 8;
    for (int variant = 0; variant < 16; variant++) {
        make_head(self, dtypes[variant / 8], 150, 24);
        make_matrix(&self->hidden, dtypes[variant / 8], 4, 24, 0);
        set_element(&self->weight, 77, 23, NAN);
        set_element(&self->hidden, 2, 0, NAN);
        self->head.bias = variant & 1 ? bias : NULL;
        self->head.scale = variant & 2 ? 0.3F : 1;
        self->head.soft_cap = variant & 4 ? 5 : 0;
        open_projector(self);
        load(self, &self->hidden, first_rows, 4, 0);
        check_all_tiles(self, 4);
        check_tile(self, 2, 75, 75);
        finish(self);
    }
}

typedef struct reader {
    const lc_source *tile;
    int64_t row;
    float logits[100];
    lc_status status;
} reader;

static void *read_row(void *argument) {
    reader *self = argument;
    self->status = lc_source_read(self->tile, 100 * self->row, 100, self->logits, NULL);
    return NULL;
}

static void a_tile_is_scanned_and_read_from_threads(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_BF16, 100, 16);
    make_matrix(&self->hidden, LC_DTYPE_BF16, 2, 16, 0);
    open_projector(self);
    load(self, &self->hidden, first_rows, 2, 0);
    lc_source tile;
    assert_ok(self->projector->project(self->projector, 2, 0, 100, &tile, &error));
    const lc_rows rows = {&tile, 0, 100, 2, 100};
    const lc_row_pair pair = {0, 1, 99};
    const lc_row_job job = {
        .golden = rows, .port = rows, .pairs = &pair, .pair_count = 1, .stream = self->stream};
    lc_row_state scanned;
    assert_ok(self->backend->scan_rows(self->backend, &job, &scanned, &error));

    reader readers[2] = {{.tile = &tile, .row = 0}, {.tile = &tile, .row = 1}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_row, &readers[i]), 0);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(readers[i].status, LC_OK);
        long double tolerance;
        const long double want =
            reference_logit(&self->head, &self->weight, self->loaded[i], 99, &tolerance);
        assert_near(readers[i].logits[99], want, tolerance);
    }
    assert_true(scanned.golden_next == readers[0].logits[99]);
    assert_true(scanned.port_next == readers[1].logits[99]);
    finish(self);
}

static lc_status fail_to_read(const lc_source *source, int64_t first, int64_t count, void *buffer,
                              lc_error *read_error) {
    (void)source, (void)first, (void)count, (void)buffer;
    return lc_fail(read_error, LC_ERROR_FORMAT, "unreadable");
}

static void a_failed_read_is_reported(void **state) {
    fixture *self = *state;
    const lc_source_ops ops = {.read = fail_to_read};
    const lc_source broken = {.dtype = LC_DTYPE_F32, .ops = &ops};
    const lc_rows rows = {&broken, 0, 8, 4, 8};
    make_head(self, LC_DTYPE_F32, 5, 8);
    make_matrix(&self->hidden, LC_DTYPE_F32, 4, 8, 0);
    open_projector(self);
    assert_fails(self->projector->load_rows(self->projector, &rows, first_rows, 4, 0, &error),
                 LC_ERROR_FORMAT, "unreadable");
    load(self, &self->hidden, first_rows, 4, 0);
    check_all_tiles(self, 4);
    finish(self);
}

#ifdef LC_TEST_EMULATOR
static void scarce_memory_shrinks_the_tiles(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_BF16, 1000, 64);
    setenv("LC_EMULATOR_MEMORY", "100000", 1);
    assert_fails(try_to_open(self), LC_ERROR_MEMORY, "the head's 0.1 MB do not fit");
    setenv("LC_EMULATOR_MEMORY", "200000", 1);
    open_projector(self);
    assert_true(self->projector->max_columns < 1000);
    load_most_rows(self);
    check_all_tiles(self, self->projector->max_rows);
    unsetenv("LC_EMULATOR_MEMORY");
    finish(self);
}

static void a_head_on_the_gpu_is_not_copied(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F32, 1000, 64);
    move_matrix(&self->weight, ON_DEVICE);
    setenv("LC_EMULATOR_MEMORY", "256100", 1);
    assert_fails(try_to_open(self), LC_ERROR_MEMORY, "no memory left beside the head");
    self->head.vocab++;
    assert_fails(try_to_open(self), LC_ERROR_ARGUMENT, "run past their GPU memory");
    self->head.vocab--;
    setenv("LC_EMULATOR_MEMORY", "300000", 1);
    open_projector(self);
    load_most_rows(self);
    check_all_tiles(self, 2);
    unsetenv("LC_EMULATOR_MEMORY");
    finish(self);
}

static void a_missing_library_is_named(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F32, 3, 3);
    setenv("LC_EMULATOR_NO_CUBLAS", "1", 1);
    assert_fails(try_to_open(self), LC_ERROR_DEVICE, "libcublas.so.");
    assert_non_null(strstr(error.message, "`device` cpu"));
    unsetenv("LC_EMULATOR_NO_CUBLAS");
    open_projector(self);
    finish(self);
}

static void the_current_gpu_does_not_matter(void **state) {
    fixture *self = *state;
    make_head(self, LC_DTYPE_F16, 9, 9);
    assert_cuda(cudaSetDevice(1));
    open_projector(self);
    load_most_rows(self);
    check_all_tiles(self, 2);
    finish(self);
    int current;
    assert_cuda(cudaGetDevice(&current));
    assert_int_equal(current, 1);
    assert_cuda(cudaSetDevice(0));
}
#endif

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
#ifdef LC_TEST_CUDA
    setenv("NVIDIA_TF32_OVERRIDE", "1", 1);
    setenv("CUBLAS_EMULATE_SINGLE_PRECISION", "1", 1);
    setenv("CUBLAS_EMULATION_STRATEGY", "eager", 1);
    skip_without_gpu();
#endif
    const struct CMUnitTest tests[] = {
        TEST(every_type_and_place),
        TEST(odd_widths_and_edge_tiles),
        TEST(rows_of_two_types_replace_each_other),
        TEST(tiles_at_the_limits),
        TEST(a_large_head),
        TEST(float32_keeps_its_precision),
        TEST(bias_scale_and_cap_keep_nan),
        TEST(a_tile_is_scanned_and_read_from_threads),
        TEST(a_failed_read_is_reported),
#ifdef LC_TEST_EMULATOR
        TEST(scarce_memory_shrinks_the_tiles),
        TEST(a_head_on_the_gpu_is_not_copied),
        TEST(a_missing_library_is_named),
        TEST(the_current_gpu_does_not_matter),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
