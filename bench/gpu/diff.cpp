/* Times the element comparison on arrays that are already on the GPU, against that GPU's copy
 * bandwidth.
 *
 *     bench_gpu_diff [ROWS COLUMNS] */
#include "bench/gpu/against_copy.h"

namespace {

constexpr double sum_tolerance = 1e-6; /* relative */

/* The port's noise has a deviation of 0.05, so a few elements are bad, as in a port that just
 * fails. */
lc_element_rule make_rule() {
    lc_element_rule rule{};
    rule.closeness = LC_CLOSE;
    rule.is_float32 = true;
    rule.atol = 0.1875;
    rule.rtol = 0x1p-6;
    return rule;
}

/* A repeated row adds to the counts and sums, while the first indices stay those of its original.
 */
lc_diff_state expect(const Sides &sides, const lc_element_rule &rule) {
    const auto [rows, columns] = sides.shape;
    lc_diff_state total = lc_empty_diff_state();
    for (int64_t first = 0; first < lc_min(distinct_rows, rows); first++) {
        lc_diff_state state = lc_empty_diff_state();
        for (int64_t i = first * columns; i < (first + 1) * columns; i++)
            lc_add_element(&state, &rule, {sides.golden.exact[i], 0}, {sides.port.exact[i], 0}, i);
        for (int64_t row = first; row < rows; row += distinct_rows)
            total = lc_merge_diff_states(total, state);
    }
    return total;
}

bool is_same(lc_diff_peak got, lc_diff_peak want) {
    return got.value == want.value && got.index == want.index;
}

bool is_near(double got, double want) {
    return fabs(got - want) <= sum_tolerance * fabs(want);
}

lc_status verify(const lc_diff_state &got, const lc_diff_state &want, lc_error *error) {
    if (got.bad != want.bad || got.first_bad != want.first_bad)
        return lc_fail(error, LC_ERROR_DEVICE, "the bad elements are wrong: %lld, for %lld",
                       static_cast<long long>(got.bad), static_cast<long long>(want.bad));
    if (!is_same(got.abs_diff, want.abs_diff) || !is_same(got.rel_diff, want.rel_diff))
        return lc_fail(error, LC_ERROR_DEVICE, "the largest differences are wrong");
    if (!is_near(got.diff_squares, want.diff_squares) || !is_near(got.products, want.products) ||
        !is_near(got.reference_squares, want.reference_squares) ||
        !is_near(got.port_squares, want.port_squares))
        return lc_fail(error, LC_ERROR_DEVICE, "the sums are wrong");
    return LC_OK;
}

lc_status time_diff(lc_backend *backend, const Sides &sides, double *seconds, lc_error *error) {
    lc_diff_job job{};
    job.reference = &sides.golden.source;
    job.port = &sides.port.source;
    job.run = job.stride = job.end = sides.shape.rows * sides.shape.columns;
    job.rule = make_rule();

    lc_diff_state state{};
    const auto diff = [&] { return backend->diff_elements(backend, &job, &state, error); };
    LC_TRY(median_seconds(diff, seconds, error));
    return verify(state, expect(sides, job.rule), error);
}

} // namespace

int main(int argc, char **argv) {
    return run_against_copy({"diff", time_diff, 0}, argc, argv);
}
