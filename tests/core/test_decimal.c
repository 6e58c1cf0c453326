/* The run parser against strtod(), above all where rounding to float is closest to a tie. */
#include "core/decimal.h"
#include "core/dtype.h"
#include "tests/golden/fixture.h"

#include <stdio.h>

/* Returns whether the number was taken. What follows it makes room for whole-word loads. */
static bool agrees_with_strtod(const char *number) {
    char text[128];
    const int length = snprintf(text, sizeof text, "%s, 12345678901234567890123456789", number);
    const char *cursor = text;
    float value;
    if (lc_parse_float_run(&cursor, text + length, 1, &value) != 1)
        return false;
    const float expected = (float)strtod(number, NULL);
    require(lc_float_bits(value) == lc_float_bits(expected), "%s read as %a", number, value);
    assert_int_equal(cursor - text, strlen(number) + 1);
    return true;
}

static void rounds_like_strtod(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        const uint32_t exponent = 100 + next_random(&seed) % 36; /* 2^-27 to 2^8 */
        const uint32_t bits = (next_random(&seed) & 0x807fffff) | exponent << 23;
        const double value = lc_float_from_bits(bits);
        const double tie = (value + lc_float_from_bits(bits + 1)) / 2;
        const double cases[] = {value, tie, nextafter(tie, 0), nextafter(tie, 2 * tie)};
        for (size_t j = 0; j < LC_COUNT_OF(cases); j++) {
            char number[64];
            snprintf(number, sizeof number, "%.17g", cases[j]);
            assert_true(agrees_with_strtod(number));
            snprintf(number, sizeof number, "%.*f", i % 30, cases[j]);
            assert_true(agrees_with_strtod(number));
        }
    }
}

static void stops_at_anything_else(void **state) {
    (void)state;
    static const char *const bad[] = {"",     "-",    "--1.5", "1.5.2", "1.5e",          "1.5 ",
                                      "1.5]", "1:.5", "1.2/4", "null",  "1.23456789\xb0"};
    for (size_t i = 0; i < LC_COUNT_OF(bad); i++)
        require(!agrees_with_strtod(bad[i]), "took '%s'", bad[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_like_strtod),
        cmocka_unit_test(stops_at_anything_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
