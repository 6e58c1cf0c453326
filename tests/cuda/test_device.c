/* What only the GPU backend has: device pointers, streams, split rows and streaming. The numbers
 * themselves are tested by the suite that it shares with the CPU. */
#include "core/error.h"
#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "tests/core/backend_harness.h"
#include "tests/cuda/device_rows.h"
#include "tests/support/gpu.h"

#include <pthread.h>

enum {
    HOST_THREADS = 3
};

static const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16};

static int open_backend(void **state) {
    return lc_cuda_open(0, HOST_THREADS, (lc_backend **)state, NULL) != LC_OK;
}

static int close_backend(void **state) {
    lc_backend *backend = *state;
    backend->close(backend);
    return unsetenv("LC_EMULATOR_MEMORY");
}

static test_rows ordinary_rows(int64_t count, int64_t columns) {
    return random_rows(count, columns, 4, 0.05, 1.5);
}

/* Stores the rows on the GPU, checks them there and frees them. */
static void check_on_device(lc_backend *backend, test_rows *rows, expectation expected) {
    device_rows golden, port;
    store_rows(rows);
    move_to_device(&rows->job.golden, NULL, &golden);
    move_to_device(&rows->job.port, NULL, &port);
    check_job(backend, rows, expected);
    free_device_rows(&golden);
    free_device_rows(&port);
    free_rows(rows);
}

/* Eight rows at an odd stride start at every alignment, in step with each other or not. The
 * padding between them is NaN. */
static void every_alignment_of_every_pairing(void **state) {
    const int64_t lengths[] = {2, 6, 510, 1540};
    for (size_t pairing = 0; pairing < 9; pairing++)
        for (size_t length = 0; length < LC_COUNT_OF(lengths); length++)
            for (int64_t port_padding = 0; port_padding < 4; port_padding++) {
                test_rows rows = ordinary_rows(8, lengths[length]);
                rows.golden_dtype = dtypes[pairing / 3];
                rows.port_dtype = dtypes[pairing % 3];
                rows.golden_padding = 1;
                rows.port_padding = port_padding;
                check_on_device(*state, &rows, lengths[length] > 6 ? EXPECT_EASY : EXPECT_EITHER);
            }
}

/* A misaligned start shifts the parts, which must still reach the last column. */
static void split_rows_keep_their_last_column(void **state) {
    const int64_t lengths[] = {8185, 8186, 8192, 8193, 16377, 16384, 300000};
    for (size_t length = 0; length < LC_COUNT_OF(lengths); length++) {
        test_rows rows = ordinary_rows(1, lengths[length]);
        rows.golden_dtype = rows.port_dtype = LC_DTYPE_BF16;
        rows.golden_padding = rows.port_padding = 7;
        rows.golden[rows.columns - 1] = 20;
        rows.port[rows.columns - 1] = 23;
        check_on_device(*state, &rows, EXPECT_EASY);
    }
}

static void nan_at_the_edge_of_a_part_is_noticed(void **state) {
    const int64_t columns = 34000, part = 14 * 512 - 3;
    const int64_t places[] = {0, part - 1, part, columns - 1};
    for (size_t place = 0; place < 2 * LC_COUNT_OF(places); place++) {
        test_rows rows = ordinary_rows(1, columns);
        rows.golden_padding = rows.port_padding = 3;
        (place % 2 ? rows.port : rows.golden)[places[place / 2]] = NAN;
        check_on_device(*state, &rows, EXPECT_HARD);
    }
}

static void flat_rows_rounded_to_bfloat16_stay_on_the_gpu(void **state) {
    test_rows rows = random_rows(6, 40000, 1, 0, 0);
    rows.port_dtype = LC_DTYPE_BF16;
    check_on_device(*state, &rows, EXPECT_EASY);
}

static int by_rank(const void *left, const void *right) {
    const lc_extreme *a = left, *b = right;
    if (isnan(a->value) != isnan(b->value))
        return isnan(a->value) ? 1 : -1;
    return a->value > b->value ? -1 : a->value < b->value ? 1 : a->column - b->column;
}

static void check_table(const lc_extreme *table, int size, const float *row, int64_t columns) {
    lc_extreme *sorted = lc_allocate(columns, sizeof *sorted);
    require(sorted, "out of memory");
    for (int32_t column = 0; column < columns; column++)
        sorted[column] = (lc_extreme){row[column], column};
    qsort(sorted, (size_t)columns, sizeof *sorted, by_rank);
    for (int i = 0; i < size; i++) {
        assert_int_equal(table[i].column, sorted[i].column);
        assert_int_equal(by_rank(&table[i], &sorted[i]), 0);
    }
    free(sorted);
}

/* Whole numbers tie often, and rounding gives zeros of both signs. */
static void ranks_equal_a_sort(void **state) {
    lc_backend *backend = *state;
    const int64_t shapes[][2] = {{1, 1}, {40, 40}, {513, 30}, {20000, 12}}, ranked[] = {0, 2};
    for (size_t i = 0; i < 2 * LC_COUNT_OF(shapes); i++) {
        const int64_t columns = shapes[i / 2][0];
        const int size = (int)shapes[i / 2][1];
        test_rows rows = random_rows(3, columns, 1, 1, 0);
        for (int64_t at = 0; at < 3 * columns; at++)
            rows.golden[at] = at % 11 == 3   ? NAN
                              : at % 11 == 4 ? -INFINITY
                                             : roundf(rows.golden[at]);
        rows.port[3 * columns - 1] = INFINITY;
        rows.port_dtype = dtypes[i % 3];
        store_rows(&rows);
        device_rows moved;
        move_to_device(i % 2 ? &rows.job.port : &rows.job.golden, NULL, &moved);
        lc_extreme tables[2 * 2 * 40];
        rows.job.ranks = (lc_rank_request){ranked, 2, size, tables};
        lc_error error;
        assert_ok(backend->scan_rows(backend, &rows.job, rows.states, &error));
        for (int table = 0; table < 4; table++)
            check_table(tables + table * size, size,
                        (table % 2 ? rows.port : rows.golden) + ranked[table / 2] * columns,
                        columns);
        free_device_rows(&moved);
        free_rows(&rows);
    }
}

/* 27 such pairs fill a batch, so the first has room for two pairs' tables and ranks only one. */
static void ranks_span_batches(void **state) {
    lc_backend *backend = *state;
    const int64_t columns = 151936, ranked[] = {1, 27};
    test_rows rows = ordinary_rows(28, columns);
    store_rows(&rows);
    lc_extreme tables[4][3];
    rows.job.ranks = (lc_rank_request){ranked, 2, 3, tables[0]};
    lc_error error;
    assert_ok(backend->scan_rows(backend, &rows.job, rows.states, &error));
    for (int table = 0; table < 4; table++)
        check_table(tables[table], 3,
                    (table % 2 ? rows.port : rows.golden) + ranked[table / 2] * columns, columns);
    free_rows(&rows);
}

static lc_status show_range(void *user, int64_t first_column, int64_t columns, lc_rows *golden,
                            lc_rows *port, lc_error *error) {
    (void)error;
    const lc_row_job *job = user;
    *golden = job->golden;
    *port = job->port;
    golden->first += first_column;
    port->first += first_column;
    golden->columns = port->columns = columns;
    return LC_OK;
}

static lc_backend *ranging_backend;

static lc_status scan_in_ranges(lc_backend *unused, const lc_row_job *job, lc_row_state *states,
                                lc_error *error) {
    (void)unused;
    const lc_column_ranges ranges = {1100, show_range, (void *)job};
    return ranging_backend->scan_ranges(ranging_backend, job, &ranges, states, error);
}

/* The first row's first range holds only gaps, and the second row's records are tied. */
static void ranges_merge_into_whole_rows(void **state) {
    ranging_backend = *state;
    lc_backend in_ranges = {.scan_rows = scan_in_ranges};
    const int64_t columns = 4500, ranked = 2;
    test_rows rows = ordinary_rows(4, columns);
    rows.port_dtype = LC_DTYPE_BF16;
    for (int64_t i = 0; i < 1200; i++)
        rows.golden[i] = rows.port[i] = -INFINITY;
    for (int64_t i = 1100; i < columns; i++) {
        rows.golden[columns + i] = rows.golden[columns + i % 1100];
        rows.port[columns + i] = rows.port[columns + i % 1100];
    }
    store_rows(&rows);
    device_rows golden, port;
    move_to_device(&rows.job.golden, NULL, &golden);
    move_to_device(&rows.job.port, NULL, &port);
    lc_extreme tables[2][5];
    rows.job.ranks = (lc_rank_request){&ranked, 1, 5, tables[0]};
    check_job(&in_ranges, &rows, EXPECT_EASY);
    check_table(tables[0], 5, rows.golden + ranked * columns, columns);
    check_table(tables[1], 5, rows.port + ranked * columns, columns);
    free_device_rows(&golden);
    free_device_rows(&port);
    free_rows(&rows);
}

static void one_side_may_be_on_the_host(void **state) {
    for (int side = 0; side < 2; side++) {
        test_rows rows = ordinary_rows(5, 3001);
        rows.port_dtype = LC_DTYPE_F16;
        store_rows(&rows);
        device_rows moved;
        move_to_device(side ? &rows.job.port : &rows.job.golden, NULL, &moved);
        check_job(*state, &rows, EXPECT_EASY);
        free_device_rows(&moved);
        free_rows(&rows);
    }
}

/* Leaves NaN in `moved`, with the real values on their way in `stream`. */
static void *queue_late_upload(const device_rows *moved, const void *values, cudaStream_t stream) {
    void *pinned = NULL;
    assert_cuda(cudaMallocHost(&pinned, moved->bytes));
    memcpy(pinned, values, moved->bytes);
    assert_cuda(cudaMemset(moved->memory, 0xff, moved->bytes));
    assert_cuda(cudaDeviceSynchronize());
    assert_cuda(
        cudaMemcpyAsync(moved->memory, pinned, moved->bytes, cudaMemcpyHostToDevice, stream));
    return pinned;
}

static void scans_and_reads_wait_for_the_callers_stream(void **state) {
    cudaStream_t stream = NULL;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    test_rows rows = ordinary_rows(3, 2000);
    store_rows(&rows);
    device_rows port;
    move_to_device(&rows.job.port, stream, &port);
    rows.job.stream = stream;

    void *pinned = queue_late_upload(&port, rows.port_stored, stream);
    check_job(*state, &rows, EXPECT_EASY);
    assert_cuda(cudaFreeHost(pinned));

    lc_error error;
    float values[5];
    pinned = queue_late_upload(&port, rows.port_stored, stream);
    assert_ok(lc_source_read(&port.source, 7, LC_COUNT_OF(values), values, &error));
    assert_memory_equal(values, rows.port + 7, sizeof values);
    assert_cuda(cudaFreeHost(pinned));

    free_device_rows(&port);
    free_rows(&rows);
    assert_cuda(cudaStreamDestroy(stream));
}

typedef struct remote_read {
    const lc_source *source;
    float values[5];
    int device;
    lc_status status;
} remote_read;

static void *locate_and_read(void *argument) {
    remote_read *self = argument;
    self->status = lc_cuda_locate(self->source->data, &self->device, NULL);
    if (self->status == LC_OK)
        self->status =
            lc_source_read(self->source, 0, LC_COUNT_OF(self->values), self->values, NULL);
    return NULL;
}

/* Like the library's own workers, that thread has no context and its own per-thread stream. */
static void check_read_in_new_thread(const lc_source *source, int device, const float *expected) {
    remote_read job = {.source = source};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, locate_and_read, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(job.status, LC_OK);
    assert_int_equal(job.device, device);
    assert_memory_equal(job.values, expected, sizeof job.values);
}

static void other_threads_wait_for_the_callers_per_thread_stream(void **state) {
    (void)state;
    test_rows rows = ordinary_rows(1, 2000);
    store_rows(&rows);
    device_rows port;
    move_to_device(&rows.job.port, cudaStreamPerThread, &port);
    void *pinned = queue_late_upload(&port, rows.port_stored, cudaStreamPerThread);
    check_read_in_new_thread(&port.source, 0, rows.port);
    assert_cuda(cudaFreeHost(pinned));
    free_device_rows(&port);
    free_rows(&rows);
}

static void wrong_pointers_are_refused(void **state) {
    lc_backend *backend = *state;
    lc_error error;
    test_rows rows = ordinary_rows(2, 100);
    store_rows(&rows);
    int device = 0;
    assert_fails(lc_cuda_locate(rows.port, &device, &error), LC_ERROR_ARGUMENT, "GPU memory");

    rows.port_source.memory = LC_MEMORY_CUDA;
    assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_ARGUMENT,
                 "does not point to GPU memory");

    device_rows port;
    move_to_device(&rows.job.port, NULL, &port);
    rows.job.port.stride = INT64_C(1) << 40;
    assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_ARGUMENT,
                 "run past their GPU memory");

    rows.job.port.stride = rows.columns;
    port.source.data = (char *)port.memory + 2;
    assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_ARGUMENT,
                 "not aligned");

    port.source.data = port.memory;
    check_job(backend, &rows, EXPECT_EASY);
    free_device_rows(&port);
    free_rows(&rows);
}

static void a_missing_gpu_is_refused(void **state) {
    (void)state;
    lc_error error;
    lc_backend *backend = NULL;
    assert_fails(lc_cuda_open(1000, 1, &backend, &error), LC_ERROR_DEVICE, "no GPU cuda:1000");
    assert_fails(lc_cuda_open(-1, 1, &backend, &error), LC_ERROR_DEVICE, "no GPU cuda:-1");
    assert_null(backend);
}

static void another_gpu_stays_current_and_its_rows_are_streamed(void **state) {
    int count = 0, current = 0;
    assert_cuda(cudaGetDeviceCount(&count));
    if (count < 2)
        return;
    assert_cuda(cudaSetDevice(1));
    test_rows rows = ordinary_rows(4, 700);
    store_rows(&rows);
    device_rows golden;
    move_to_device(&rows.job.golden, NULL, &golden);
    check_job(*state, &rows, EXPECT_EASY);
    assert_cuda(cudaGetDevice(&current));
    assert_int_equal(current, 1);
    free_device_rows(&golden);
    free_rows(&rows);
    assert_cuda(cudaSetDevice(0));
}

static void count_batch(void *batches, int64_t done, int64_t total) {
    (void)done;
    (void)total;
    ++*(int *)batches;
}

/* Several batches are forced by size on a GPU, and by a small memory on the slower emulator. */
static void batches_do_not_change_the_bits(void **state) {
    lc_backend *backend = *state;
#ifdef LC_TEST_EMULATOR
    test_rows rows = ordinary_rows(23, 1501);
    setenv("LC_EMULATOR_MEMORY", "50000", 1);
#else
    test_rows rows = ordinary_rows(130, 100003);
#endif
    store_rows(&rows);
    int batches = 0;
    rows.job.progress = count_batch;
    rows.job.progress_user = &batches;
    check_job(backend, &rows, EXPECT_EASY);
    assert_true(batches > 3);

    lc_error error;
    rows.job.pair_count = 1;
    for (int64_t row = 0; row < rows.count; row++) {
        lc_row_state alone;
        rows.job.pairs = &rows.pairs[row];
        assert_ok(backend->scan_rows(backend, &rows.job, &alone, &error));
        assert_same_states(&alone, &rows.states[row], 1);
    }
    free_rows(&rows);
}

#ifdef LC_TEST_EMULATOR
static void a_new_thread_starts_no_context_on_the_first_gpu(void **state) {
    (void)state;
    assert_cuda(cudaSetDevice(1));
    test_rows rows = ordinary_rows(1, 100);
    store_rows(&rows);
    device_rows port;
    move_to_device(&rows.job.port, NULL, &port);
    setenv("LC_EMULATOR_FIRST_GPU_TAKEN", "1", 1);
    check_read_in_new_thread(&port.source, 1, rows.port);
    unsetenv("LC_EMULATOR_FIRST_GPU_TAKEN");
    free_device_rows(&port);
    free_rows(&rows);
    assert_cuda(cudaSetDevice(0));
}

static void a_full_gpu_is_reported_and_survived(void **state) {
    lc_backend *backend = *state;
    lc_error error;
    test_rows rows = ordinary_rows(3, 1000);
    store_rows(&rows);
    setenv("LC_EMULATOR_MEMORY", "4000", 1);
    assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_MEMORY,
                 "cannot allocate GPU memory");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    unsetenv("LC_EMULATOR_MEMORY");
    check_job(backend, &rows, EXPECT_EASY);
    free_rows(&rows);
}

static lc_status read_first_rows_only(const lc_source *source, int64_t first, int64_t count,
                                      void *buffer, lc_error *error) {
    if (first >= 9 * count)
        return lc_fail(error, LC_ERROR_IO, "the file ends early");
    memcpy(buffer, (const float *)source->data + first, (size_t)count * sizeof(float));
    return LC_OK;
}

static void a_late_failure_leaves_no_batch_behind(void **state) {
    lc_backend *backend = *state;
    lc_error error;
    test_rows rows = ordinary_rows(12, 1000);
    store_rows(&rows);
    const lc_source_ops truncated = {.read = read_first_rows_only};
    rows.port_source.ops = &truncated;
    setenv("LC_EMULATOR_MEMORY", "30000", 1);
    assert_fails(backend->scan_rows(backend, &rows.job, rows.states, &error), LC_ERROR_IO,
                 "ends early");
    free_rows(&rows);

    rows = ordinary_rows(2, 900);
    check_rows(backend, &rows, EXPECT_EASY);
}
#endif

#define device_test(test) cmocka_unit_test_setup_teardown(test, open_backend, close_backend)

int main(void) {
    skip_without_gpu();
    const struct CMUnitTest tests[] = {
        device_test(every_alignment_of_every_pairing),
        device_test(split_rows_keep_their_last_column),
        device_test(nan_at_the_edge_of_a_part_is_noticed),
        device_test(flat_rows_rounded_to_bfloat16_stay_on_the_gpu),
        device_test(ranks_equal_a_sort),
        device_test(ranks_span_batches),
        device_test(ranges_merge_into_whole_rows),
        device_test(one_side_may_be_on_the_host),
        device_test(scans_and_reads_wait_for_the_callers_stream),
        device_test(other_threads_wait_for_the_callers_per_thread_stream),
        device_test(wrong_pointers_are_refused),
        device_test(a_missing_gpu_is_refused),
        device_test(another_gpu_stays_current_and_its_rows_are_streamed),
        device_test(batches_do_not_change_the_bits),
#ifdef LC_TEST_EMULATOR
        device_test(a_new_thread_starts_no_context_on_the_first_gpu),
        device_test(a_full_gpu_is_reported_and_survived),
        device_test(a_late_failure_leaves_no_batch_behind),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
