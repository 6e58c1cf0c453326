#include "host/known_row.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "host/compare/measure.h"

#include <stdlib.h>

#define MAX_RUNS 4

/* Equal columns in a row. A few of them make a KL that is a sum of a few terms. */
typedef struct run {
    int count;
    float golden, port;
} run;

typedef struct known_row {
    const char *name;
    bool is_ordinary; /* the backend must serve it without help from the pass in double */
    run runs[MAX_RUNS];
} known_row;

static const known_row known_rows[] = {
    {"an ordinary row", true, {{3001, 0, 0.25F}, {2, 9, 8.5F}, {5000, -1, -1.5F}, {1, 10, 10}}},
    {"equal rows", true, {{4000, -2, -2}, {1, 12, 12}, {99, 3, 3}}},
    {"a tiny difference", true, {{4000, 0, 0}, {1, 12, 12}, {3, 0x1p-8F, 0x1.02p-8F}}},
    {"log-probabilities", true, {{4000, 1, -19}, {1, 16, -4}, {7, 10, -10.5F}}},
    {"a full vocabulary", true, {{100000, -3, -3.25F}, {1, 14, 14}, {51935, 0, 0.125F}}},
    {"suppressed on both sides",
     true,
     {{2000, -INFINITY, -1e4F}, {2000, 1, 1.5F}, {1, 8, 8}, {9, -1e9F, -INFINITY}}},
    {"suppressed in the golden only", false, {{2500, -INFINITY, 0}, {2000, 1, 1}, {1, 8, 8}}},
    {"-inf in the port only", false, {{3000, 0, 0}, {1, -200, -INFINITY}, {1, 8, 8}}},
    {"a large offset where the weight underflows",
     false,
     {{1, 0, 0}, {1, -88, -0.5F}, {3000, -30, -30}}},
    {"a large offset where the weight is lost",
     false,
     {{1, 0, 0}, {3000, -30, -30}, {1, -105, -17.5F}}},
    {"an offset that overflows", false, {{1, -170, 20}, {1, 0, 0}, {3000, -30, -30}}},
    {"a flat row with an outlier on top", false, {{1, 0.125F, -6}, {60000, 0, 0}}},
    {"NaN in the port", false, {{3000, 0, 0}, {1, -50, NAN}, {1, 8, 8}}},
    {"NaN beside a suppressed column", false, {{3000, 0, 0}, {1, NAN, -INFINITY}, {1, 8, 8}}},
    {"+inf on both sides", false, {{3000, 0, 0}, {1, INFINITY, INFINITY}}},
    {"everything suppressed", false, {{3000, -1e4F, -1e4F}}},
};

const char *lc_known_row_name(size_t index) {
    return index < LC_COUNT_OF(known_rows) ? known_rows[index].name : NULL;
}

static long double as_stored(float value, lc_dtype dtype) {
    double stored;
    double widened;
    lc_store_floats(&value, 1, dtype, &stored);
    lc_widen_to_double(dtype, &stored, 1, &widened);
    return widened;
}

/* The textbook formula in long double; NaN for a row that must be refused. */
static double expected_kl(const known_row *row, const lc_dtype dtypes[LC_ROLE_COUNT]) {
    long double golden_sum = 0;
    long double port_sum = 0;
    long double weighted_difference = 0;
    for (const run *each = row->runs; each < row->runs + MAX_RUNS && each->count; each++) {
        const long double golden = as_stored(each->golden, dtypes[LC_GOLDEN]);
        const long double port = as_stored(each->port, dtypes[LC_PORT]);
        golden_sum += each->count * expl(golden);
        port_sum += each->count * expl(port);
        if (!(golden <= LC_SUPPRESSED))
            weighted_difference += each->count * expl(golden) * (golden - port);
    }
    if (row->runs[0].golden <= LC_SUPPRESSED && row->runs[1].count == 0)
        return NAN;
    return (double)(weighted_difference / golden_sum + logl(port_sum / golden_sum));
}

static void *store_side(const known_row *row, int role, lc_dtype dtype, int64_t *columns) {
    *columns = 0;
    for (int i = 0; i < MAX_RUNS; i++)
        *columns += row->runs[i].count;
    char *stored = lc_allocate(*columns, lc_dtype_size(dtype));
    char *next = stored;
    for (const run *each = row->runs; stored && each < row->runs + MAX_RUNS; each++)
        for (int i = 0; i < each->count; i++, next += lc_dtype_size(dtype))
            lc_store_floats(role == LC_GOLDEN ? &each->golden : &each->port, 1, dtype, next);
    return stored;
}

static lc_status measure_row(lc_backend *backend, const known_row *row,
                             const lc_dtype dtypes[LC_ROLE_COUNT], lc_row_measure *measure,
                             lc_error *error) {
    int64_t columns = 0;
    void *golden = store_side(row, LC_GOLDEN, dtypes[LC_GOLDEN], &columns);
    void *port = store_side(row, LC_PORT, dtypes[LC_PORT], &columns);
    const lc_source golden_source = lc_memory_source(golden, dtypes[LC_GOLDEN]);
    const lc_source port_source = lc_memory_source(port, dtypes[LC_PORT]);
    const lc_row_pair pair = {0, 0, -1};
    const lc_measure_job job = {.rows = {.golden = {&golden_source, 0, columns, 1, columns},
                                         .port = {&port_source, 0, columns, 1, columns},
                                         .pairs = &pair,
                                         .pair_count = 1},
                                .threads = 1};
    const lc_status status =
        golden && port ? lc_measure_rows(backend, &job, measure, error) : lc_out_of_memory(error);
    free(golden);
    free(port);
    return status;
}

static bool meets_contract(double kl, double expected) {
    if (!isfinite(expected))
        return isnan(expected) ? isnan(kl) : kl == expected;
    return expected == 0 ? kl == 0 : kl >= 0 && fabs(kl - expected) <= 1e-4 * expected + 1e-18;
}

lc_status lc_check_known_row(lc_backend *backend, size_t index, lc_dtype golden_dtype,
                             lc_dtype port_dtype, lc_error *error) {
    const known_row *row = &known_rows[index];
    const lc_dtype dtypes[] = {golden_dtype, port_dtype};
    lc_row_measure measure = {0};
    LC_TRY(measure_row(backend, row, dtypes, &measure, error));
    const double expected = expected_kl(row, dtypes);
    if (meets_contract(measure.kl, expected) && !(row->is_ordinary && measure.redone))
        return LC_OK;
    return lc_fail(error, LC_ERROR_DEVICE,
                   "%s (%s) failed a known-answer check on %s, %s against %s: KL %.9g%s, expected "
                   "%.9g",
                   backend->device, backend->description, row->name, lc_dtype_name(golden_dtype),
                   lc_dtype_name(port_dtype), measure.kl,
                   measure.redone ? " after a fall-back to double" : "", expected);
}

lc_status lc_check_known_answer(lc_backend *backend, lc_error *error) {
    LC_TRY(lc_check_known_row(backend, 0, LC_DTYPE_F32, LC_DTYPE_F32, error));
    return lc_check_known_row(backend, 0, LC_DTYPE_F16, LC_DTYPE_BF16, error);
}
