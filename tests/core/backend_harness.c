#include "tests/core/backend_harness.h"

#include "core/dtype.h"
#include "core/memory.h"
#include "tests/support/check.h"
#include "tests/support/reference.h"

static void *allocate(int64_t count, size_t item_size) {
    void *items = lc_allocate(count, item_size);
    require(items, "out of memory");
    return items;
}

test_rows random_rows(int64_t count, int64_t columns, double spread, double noise, double shift) {
    test_rows rows = {.count = count,
                      .columns = columns,
                      .golden = allocate(count * columns, sizeof(float)),
                      .port = allocate(count * columns, sizeof(float)),
                      .pairs = allocate(count, sizeof(lc_row_pair)),
                      .states = allocate(count, sizeof(lc_row_state))};
    lc_random random = {(uint64_t)(count * 1000003 + columns) + lc_float_bits((float)noise)};
    for (int64_t i = 0; i < count * columns; i++) {
        rows.golden[i] = (float)(spread * lc_random_normal(&random));
        rows.port[i] = (float)(rows.golden[i] + shift + noise * lc_random_normal(&random));
    }
    for (int64_t row = 0; row < count; row++) {
        const int64_t next_token = (int64_t)(lc_random_bits(&random) % (uint64_t)columns);
        rows.pairs[row] = (lc_row_pair){row, row, row % 3 == 2 ? -1 : next_token};
    }
    return rows;
}

void free_rows(test_rows *rows) {
    free(rows->golden);
    free(rows->port);
    free(rows->pairs);
    free(rows->golden_stored);
    free(rows->port_stored);
    free(rows->states);
}

static float rounded(float value, lc_dtype dtype) {
    if (dtype == LC_DTYPE_BF16)
        return lc_bf16_to_float(lc_float_to_bf16(value));
    return dtype == LC_DTYPE_F16 ? lc_f16_to_float(lc_float_to_f16(value)) : value;
}

static void *store_side(const test_rows *rows, float *values, lc_dtype dtype, int64_t padding) {
    const int64_t stride = rows->columns + padding, size = (int64_t)lc_dtype_size(dtype);
    for (int64_t i = 0; i < rows->count * rows->columns; i++)
        values[i] = rounded(values[i], dtype);
    char *stored = malloc((size_t)(rows->count * stride * size));
    require(stored, "out of memory");
    memset(stored, 0xff, (size_t)(rows->count * stride * size)); /* NaN in every dtype */
    for (int64_t row = 0; row < rows->count; row++)
        lc_store_floats(values + row * rows->columns, rows->columns, dtype,
                        stored + (row * stride + padding) * size);
    return stored;
}

static lc_rows lay_out(const test_rows *rows, const lc_source *source, int64_t padding) {
    return (lc_rows){source, padding, rows->columns + padding, rows->count, rows->columns};
}

void store_rows(test_rows *rows) {
    rows->golden_stored = store_side(rows, rows->golden, rows->golden_dtype, rows->golden_padding);
    rows->port_stored = store_side(rows, rows->port, rows->port_dtype, rows->port_padding);
    rows->golden_source = lc_memory_source(rows->golden_stored, rows->golden_dtype);
    rows->port_source = lc_memory_source(rows->port_stored, rows->port_dtype);
    rows->job = (lc_row_job){.golden = lay_out(rows, &rows->golden_source, rows->golden_padding),
                             .port = lay_out(rows, &rows->port_source, rows->port_padding),
                             .pairs = rows->pairs,
                             .pair_count = rows->count,
                             .count_not_close = true,
                             .atol = 0.01,
                             .rtol = 0.01};
}

static void keep_larger(lc_extreme *extreme, float value, int32_t column) {
    if (value > extreme->value)
        *extreme = (lc_extreme){value, column};
}

/* Every field that does not depend on the order of additions. */
static lc_row_state exact_fields(const float *golden, const float *port, const lc_row_job *job,
                                 int64_t next_token) {
    lc_row_state want = lc_empty_row_state();
    for (int32_t column = 0; column < job->golden.columns; column++) {
        const float a = golden[column], b = port[column], delta = b - a;
        want.golden_minus_inf += a == -INFINITY;
        want.port_minus_inf += b == -INFINITY;
        if (a <= LC_SUPPRESSED && b <= LC_SUPPRESSED)
            continue;
        want.irregular |= a <= LC_SUPPRESSED;
        want.peak = fmaxf(want.peak, a);
        want.min_delta = fminf(want.min_delta, delta);
        want.max_delta = fmaxf(want.max_delta, delta);
        keep_larger(&want.golden_top, a, column);
        keep_larger(&want.port_top, b, column);
        keep_larger(&want.abs_diff, fabsf(delta), column);
        keep_larger(&want.rel_diff, lc_relative_difference(fabsf(delta), a), column);
        want.golden_bits |= lc_float_bits(a);
        want.port_bits |= lc_float_bits(b);
        want.not_close += job->count_not_close &&
                          !lc_is_close(fabsf(delta), a, (float)job->atol, (float)job->rtol);
        if (column == next_token) {
            want.golden_next = a;
            want.port_next = b;
        }
    }
    return want;
}

#define assert_same_field(field)                                                                   \
    require(got->field == want->field, #field " is %.17g, not %.17g", (double)got->field,          \
            (double)want->field)

static void assert_same_exact_fields(const lc_row_state *got, const lc_row_state *want) {
    assert_same_field(peak);
    assert_same_field(irregular);
    assert_same_field(min_delta);
    assert_same_field(max_delta);
    assert_same_field(golden_top.value);
    assert_same_field(golden_top.column);
    assert_same_field(port_top.value);
    assert_same_field(port_top.column);
    assert_same_field(abs_diff.value);
    assert_same_field(abs_diff.column);
    assert_same_field(rel_diff.value);
    assert_same_field(rel_diff.column);
    assert_same_field(golden_next);
    assert_same_field(port_next);
    assert_same_field(golden_bits);
    assert_same_field(port_bits);
    assert_same_field(golden_minus_inf);
    assert_same_field(port_minus_inf);
    assert_same_field(not_close);
}

void assert_same_states(const lc_row_state *got, const lc_row_state *want, int64_t count) {
    for (; count > 0; count--, got++, want++) {
        assert_same_exact_fields(got, want);
        assert_same_field(centre);
        assert_same_field(weight);
        assert_same_field(drift);
        assert_same_field(excess);
        assert_same_field(gross_excess);
    }
}

/* The sums give both softmax normalisers, from which the next token's log-probabilities come. */
static void check_normalisers(const lc_row_state *state, const float *golden, const float *port,
                              int64_t columns) {
    double golden_sum = 0, port_sum = 0;
    for (int64_t i = 0; i < columns; i++) {
        golden_sum += exp((double)golden[i] - state->peak);
        port_sum += exp((double)port[i] - state->peak - state->centre);
    }
    assert_near(state->weight, golden_sum, 1e-5 * golden_sum);
    assert_near(state->weight + state->drift + state->excess, port_sum,
                1e-5 * (port_sum + state->gross_excess));
}

static long double reference_kl(const float *golden, const float *port, int64_t columns) {
    double *widened = allocate(2 * columns, sizeof(double));
    lc_widen_to_double(LC_DTYPE_F32, golden, columns, widened);
    lc_widen_to_double(LC_DTYPE_F32, port, columns, widened + columns);
    const long double kl = lc_reference_kl(widened, widened + columns, columns);
    free(widened);
    return kl;
}

static void check_state(const test_rows *rows, int64_t index, expectation expected) {
    const lc_row_pair pair = rows->pairs[index];
    const lc_row_state *state = &rows->states[index];
    const int64_t columns = rows->columns;
    const float *golden = rows->golden + pair.golden_row * columns;
    const float *port = rows->port + pair.port_row * columns;
    double kl = NAN;
    const bool is_easy = lc_row_state_kl(state, &kl);
    require(expected != (is_easy ? EXPECT_HARD : EXPECT_EASY), "row %d of %d columns is %s (KL %g)",
            (int)index, (int)columns, is_easy ? "not flagged" : "hard", kl);
    if (!is_easy)
        return;

    const long double exact = reference_kl(golden, port, columns);
    require(lc_meets_contract(kl, exact), "row %d of %d columns has KL %.9g, not %.9Lg", (int)index,
            (int)columns, kl, exact);
    const lc_row_state want = exact_fields(golden, port, &rows->job, pair.next_token);
    assert_same_exact_fields(state, &want);
    check_normalisers(state, golden, port, columns);
    if (want.abs_diff.value == 0)
        require(kl == 0 && !signbit(kl) && !signbit(state->abs_diff.value), "equal rows differ");
}

void check_job(lc_backend *backend, test_rows *rows, expectation expected) {
    lc_error error;
    assert_ok(backend->scan_rows(backend, &rows->job, rows->states, &error));
    for (int64_t index = 0; index < rows->job.pair_count; index++)
        check_state(rows, index, expected);
}

void check_rows(lc_backend *backend, test_rows *rows, expectation expected) {
    store_rows(rows);
    check_job(backend, rows, expected);
    free_rows(rows);
}
