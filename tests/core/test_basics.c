#include "core/dtype.h"
#include "core/memory.h"
#include "core/text.h"
#include "tests/support/check.h"

/* IEEE 754's own definition of a finite binary16 value. */
static double f16_by_definition(int bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    return (bits >> 15 ? -1 : 1) *
           (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static void float16_converts_exactly_and_ties_go_to_even(void **state) {
    (void)state;
    for (int bits = 0; bits < 0x7bff; bits++) {
        const double value = f16_by_definition(bits);
        assert_true(lc_f16_to_float((uint16_t)bits) == value);
        assert_int_equal(lc_float_to_f16((float)-value), bits | 0x8000);
        const float halfway = (float)((value + f16_by_definition(bits + 1)) / 2);
        assert_int_equal(lc_float_to_f16(halfway), bits + bits % 2);
    }
    assert_int_equal(lc_float_to_f16(65520), 0x7c00);
    assert_true(isnan(lc_f16_to_float(lc_float_to_f16(NAN))));
}

static void bfloat16_ties_go_to_even(void **state) {
    (void)state;
    assert_true(lc_bf16_to_float(lc_float_to_bf16(257)) == 256);
    assert_true(lc_bf16_to_float(lc_float_to_bf16(259)) == 260);
    assert_true(isnan(lc_bf16_to_float(lc_float_to_bf16(lc_float_from_bits(0x7f800001)))));
}

static void untrusted_text_cannot_steer_a_terminal(void **state) {
    (void)state;
    const char untrusted[] = "a\x1b[2J\n\xc3\xa9\xff\xc2\x9b";
    lc_text text = {0};
    lc_text_add_visible(&text, untrusted, sizeof untrusted - 1);
    assert_string_equal(text.data, "a\\x1b[2J\\n\xc3\xa9\\xff\\u009b");
    lc_text_free(&text);
}

static void an_older_struct_keeps_the_newer_defaults(void **state) {
    (void)state;
    lc_error error;
    lc_options older = {
        .size = offsetof(lc_options, max_isa), .threads = 3, .max_isa = LC_ISA_AVX2};
    lc_options settled = lc_default_options();
    assert_ok(lc_adopt_struct(&settled, sizeof settled, &older, "lc_options", &error));
    assert_true(settled.threads == 3 && settled.max_isa == LC_ISA_BEST);
    older.size = 0;
    assert_fails(lc_adopt_struct(&settled, sizeof settled, &older, "lc_options", &error),
                 LC_ERROR_ARGUMENT, "lc_options");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float16_converts_exactly_and_ties_go_to_even),
        cmocka_unit_test(bfloat16_ties_go_to_even),
        cmocka_unit_test(untrusted_text_cannot_steer_a_terminal),
        cmocka_unit_test(an_older_struct_keeps_the_newer_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
