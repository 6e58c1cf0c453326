#include "tests/core/diff_expectation.h"

#include "core/dtype.h"
#include "tests/support/check.h"

static uint64_t bits_at(const lc_source *source, int64_t place) {
    const size_t size = lc_dtype_size(source->dtype);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)source->data + (size_t)place * size, size);
    return bits;
}

static double finite_float(uint64_t bits, int exponent_bits, int mantissa_bits, int bias) {
    const int exponent = (int)(bits >> mantissa_bits) & ((1 << exponent_bits) - 1);
    const uint64_t one = 1ULL << mantissa_bits, mantissa = bits % one + (exponent ? one : 0);
    const double value = ldexp((double)mantissa, (exponent ? exponent : 1) - bias - mantissa_bits);
    return bits >> (exponent_bits + mantissa_bits) ? -value : value;
}

static double ieee_float(uint64_t bits, int exponent_bits, int mantissa_bits) {
    const uint64_t top = (1U << exponent_bits) - 1;
    const double value = finite_float(bits, exponent_bits, mantissa_bits, (int)(top / 2));
    if ((bits >> mantissa_bits & top) != top)
        return value;
    return bits % (1ULL << mantissa_bits) ? NAN : copysign(INFINITY, value);
}

static long double value_at(const lc_source *source, int64_t place) {
    if (!source)
        return 0;
    const uint64_t bits = bits_at(source, place);
    switch (source->dtype) {
    case LC_DTYPE_F64:
        return ((const double *)source->data)[place];
    case LC_DTYPE_F32:
    case LC_DTYPE_C64_PARTS:
        return ((const float *)source->data)[place];
    case LC_DTYPE_BF16:
        return ieee_float(bits, 8, 7);
    case LC_DTYPE_F16:
        return ieee_float(bits, 5, 10);
    case LC_DTYPE_F8_E5M2:
        return ieee_float(bits, 5, 2);
    case LC_DTYPE_F8_E4M3:
        return bits % 128 == 127 ? NAN : finite_float(bits, 4, 3, 7);
    case LC_DTYPE_F8_E4M3FNUZ:
        return bits == 128 ? NAN : finite_float(bits, 4, 3, 8);
    case LC_DTYPE_F8_E5M2FNUZ:
        return bits == 128 ? NAN : finite_float(bits, 5, 2, 16);
    case LC_DTYPE_F8_E8M0:
        return bits == 255 ? NAN : ldexp(1, (int)bits - 127);
    case LC_DTYPE_I8:
        return (int8_t)bits;
    case LC_DTYPE_I16:
        return (int16_t)bits;
    case LC_DTYPE_I32:
        return (int32_t)bits;
    case LC_DTYPE_I64:
        return (int64_t)bits;
    default:
        return bits;
    }
}

/* Sign and magnitude bits number a type's values in order. */
static long double rank_at(const lc_source *source, int64_t place) {
    const uint64_t sign = 1ULL << (8 * lc_dtype_size(source->dtype) - 1);
    const uint64_t bits = bits_at(source, place);
    return bits & sign ? -(long double)(bits - sign) : bits;
}

typedef struct figures {
    double gap, relative, excess, limit;
} figures;

static figures in_float(const lc_element_rule *rule, float r, float p) {
    const float gap = fabsf(p - r), scaled = (float)rule->rtol * fabsf(r);
    return (figures){gap, gap / (r == 0 ? 1e-8F : fabsf(r)), gap - scaled,
                     (float)rule->atol + scaled};
}

static figures in_double(const lc_element_rule *rule, long double r, long double p) {
    const bool are_doubles = (double)r == r && (double)p == p;
    const double gap = are_doubles ? fabs((double)p - (double)r) : (double)fabsl(p - r);
    const double magnitude = fabs((double)r), scaled = rule->rtol * magnitude;
    return (figures){gap, gap / (r == 0 ? 1e-8 : magnitude), gap - scaled, rule->atol + scaled};
}

static bool add_non_finite(lc_diff_state *want, double r, double p) {
    want->reference_nan += isnan(r) != 0;
    want->reference_inf += isinf(r) != 0;
    want->port_nan += isnan(p) != 0;
    want->port_inf += isinf(p) != 0;
    want->unmatched_non_finite += r != p;
    return r == p;
}

/* Returns whether the element is close. */
static bool add(lc_diff_state *want, const lc_diff_job *job, int64_t number) {
    const lc_element_rule *rule = &job->rule;
    const int64_t place = job->first + number / job->run * job->stride + number % job->run;
    const long double exact_r = value_at(job->reference, place);
    const long double exact_p = value_at(job->port, place);
    const double r = (double)exact_r, p = (double)exact_p;
    if (!isfinite(r) || !isfinite(p))
        return add_non_finite(want, r, p);
    const figures seen =
        rule->is_float32 ? in_float(rule, (float)r, (float)p) : in_double(rule, exact_r, exact_p);
    if (seen.gap > want->abs_diff.value)
        want->abs_diff = (lc_diff_peak){seen.gap, number};
    if (seen.relative > want->rel_diff.value)
        want->rel_diff = (lc_diff_peak){seen.relative, number};
    want->needed_atol = fmax(want->needed_atol, seen.excess);
    want->diff_squares += seen.gap * seen.gap;
    want->reference_squares += r * r;
    want->port_squares += p * p;
    want->products += r * p;

    if (rule->closeness == LC_CLOSE_RELATIVE) {
        const double scale = fmax(fmax(fabs(r), fabs(p)), 1.0 / 16384 / rule->threshold) + 1e-9;
        if (seen.gap < rule->threshold || seen.gap / scale <= rule->threshold)
            return true;
        want->worst_bad_error = fmax(want->worst_bad_error, seen.gap / scale);
        return false;
    }
    if (seen.gap <= seen.limit && isfinite(seen.gap))
        return true;
    return rule->closeness == LC_CLOSE_OR_ULP &&
           fabsl(rank_at(job->reference, place) - rank_at(job->port, place)) <= rule->max_ulp;
}

lc_diff_state expect_diff(const lc_diff_job *job) {
    lc_diff_state want = {
        .first_bad = INT64_MAX, .abs_diff = {-1, INT64_MAX}, .rel_diff = {-1, INT64_MAX}};
    for (int64_t number = job->begin; number < job->end; number++)
        if (!add(&want, job, number) && want.bad++ == 0)
            want.first_bad = number;
    return want;
}

#define assert_field(field, tolerance)                                                             \
    require(got->field == want->field || fabs((double)got->field - want->field) <= (tolerance),    \
            "%s: " #field " is %.17g, not %.17g", label, (double)got->field, (double)want->field)

void assert_same_diff(const lc_diff_state *got, const lc_diff_state *want, const char *label) {
    assert_field(bad, 0);
    assert_field(first_bad, 0);
    assert_field(reference_nan, 0);
    assert_field(reference_inf, 0);
    assert_field(port_nan, 0);
    assert_field(port_inf, 0);
    assert_field(unmatched_non_finite, 0);
    assert_field(abs_diff.value, 0);
    assert_field(abs_diff.index, 0);
    assert_field(rel_diff.value, 0);
    assert_field(rel_diff.index, 0);
    assert_field(needed_atol, 0);
    assert_field(worst_bad_error, 0);
    assert_field(diff_squares, 1e-6 * want->diff_squares);
    assert_field(reference_squares, 1e-6 * want->reference_squares);
    assert_field(port_squares, 1e-6 * want->port_squares);
    /* Products can cancel, so they are held to the scale that the cosine divides them by. */
    assert_field(products, 1e-6 * sqrt(want->reference_squares) * sqrt(want->port_squares));
}
