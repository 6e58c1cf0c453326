#include "host/known_row.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"

#include <stdlib.h>

enum {
    GOLDEN,
    PORT
};

const lc_known_row lc_ordinary_row = {
    "an ordinary row", true, {{3001, 0, 0.25F}, {2, 9, 8.5F}, {5000, -1, -1.5F}, {1, 10, 10}}};

static long double as_stored(float value, lc_dtype dtype) {
    double stored;
    double widened;
    lc_store_floats(&value, 1, dtype, &stored);
    lc_widen_to_double(dtype, &stored, 1, &widened);
    return widened;
}

/* The textbook formula in long double; NaN for a row that must be refused. */
static double expected_kl(const lc_known_row *row, const lc_dtype dtypes[2]) {
    long double golden_sum = 0;
    long double port_sum = 0;
    long double weighted_difference = 0;
    for (const lc_column_run *each = row->runs;
         each < row->runs + LC_MAX_COLUMN_RUNS && each->count; each++) {
        const long double golden = as_stored(each->golden, dtypes[GOLDEN]);
        const long double port = as_stored(each->port, dtypes[PORT]);
        golden_sum += each->count * expl(golden);
        port_sum += each->count * expl(port);
        if (!(golden <= LC_SUPPRESSED))
            weighted_difference += each->count * expl(golden) * (golden - port);
    }
    if (row->runs[0].golden <= LC_SUPPRESSED && row->runs[1].count == 0)
        return NAN;
    return (double)(weighted_difference / golden_sum + logl(port_sum / golden_sum));
}

static void *store_side(const lc_known_row *row, int role, lc_dtype dtype, int64_t *columns) {
    *columns = 0;
    for (int i = 0; i < LC_MAX_COLUMN_RUNS; i++)
        *columns += row->runs[i].count;
    char *stored = lc_allocate(*columns, lc_dtype_size(dtype));
    char *next = stored;
    for (const lc_column_run *each = row->runs; stored && each < row->runs + LC_MAX_COLUMN_RUNS;
         each++)
        for (int i = 0; i < each->count; i++, next += lc_dtype_size(dtype))
            lc_store_floats(role == GOLDEN ? &each->golden : &each->port, 1, dtype, next);
    return stored;
}

static lc_status measure_row(lc_backend *backend, lc_kl_fn measure, const lc_known_row *row,
                             const lc_dtype dtypes[2], lc_measured_kl *result, lc_error *error) {
    int64_t columns = 0;
    void *golden = store_side(row, GOLDEN, dtypes[GOLDEN], &columns);
    void *port = store_side(row, PORT, dtypes[PORT], &columns);
    const lc_source golden_source = lc_memory_source(golden, dtypes[GOLDEN]);
    const lc_source port_source = lc_memory_source(port, dtypes[PORT]);
    const lc_row_pair pair = {0, 0, -1};
    const lc_row_job job = {.golden = {&golden_source, 0, columns, 1, columns},
                            .port = {&port_source, 0, columns, 1, columns},
                            .pairs = &pair,
                            .pair_count = 1};
    const lc_status status =
        golden && port ? measure(backend, &job, result, error) : lc_out_of_memory(error);
    free(golden);
    free(port);
    return status;
}

static bool meets_contract(double kl, double expected) {
    if (!isfinite(expected))
        return isnan(expected) ? isnan(kl) : kl == expected;
    return expected == 0 ? kl == 0 : kl >= 0 && fabs(kl - expected) <= 1e-4 * expected + 1e-18;
}

lc_status lc_check_known_row(lc_backend *backend, lc_kl_fn measure, const lc_known_row *row,
                             lc_dtype golden_dtype, lc_dtype port_dtype, lc_error *error) {
    const lc_dtype dtypes[] = {golden_dtype, port_dtype};
    lc_measured_kl result = {NAN, false};
    LC_TRY(measure_row(backend, measure, row, dtypes, &result, error));
    const double expected = expected_kl(row, dtypes);
    if (meets_contract(result.kl, expected) && !(row->is_ordinary && result.redone))
        return LC_OK;
    return lc_fail(error, LC_ERROR_DEVICE,
                   "%s (%s) failed a known-answer check on %s, %s against %s: KL %.9g%s, expected "
                   "%.9g",
                   backend->device, backend->description, row->name, lc_dtype_name(golden_dtype),
                   lc_dtype_name(port_dtype), result.kl,
                   result.redone ? " after a fall-back to double" : "", expected);
}

/* An ordinary row needs no pass in double, so a state that cannot vouch for its KL gives NaN. */
static lc_status scan_once(lc_backend *backend, const lc_row_job *job, lc_measured_kl *result,
                           lc_error *error) {
    lc_row_state state = {0};
    LC_TRY(backend->scan_rows(backend, job, &state, error));
    if (!lc_row_state_kl(&state, &result->kl))
        result->kl = NAN;
    return LC_OK;
}

lc_status lc_check_known_answer(lc_backend *backend, lc_error *error) {
    LC_TRY(lc_check_known_row(backend, scan_once, &lc_ordinary_row, LC_DTYPE_F32, LC_DTYPE_F32,
                              error));
    return lc_check_known_row(backend, scan_once, &lc_ordinary_row, LC_DTYPE_F16, LC_DTYPE_BF16,
                              error);
}
