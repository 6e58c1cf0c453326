/* Which kernels each limit on the instruction set selects. */
#include "core/memory.h"
#include "host/cpu/cpu_backend.h"
#include "host/cpu/kernels.h"
#include "tests/support/check.h"

static void a_limit_selects_the_widest_kernels_within_it(void **state) {
    (void)state;
    const struct {
        lc_isa isa;
        const char *name;
    } narrowest_first[] = {{LC_ISA_PLAIN, "plain C"},
                           {LC_ISA_NEON, "NEON"},
                           {LC_ISA_AVX2, "AVX2"},
                           {LC_ISA_AVX512, "AVX-512"}};
    const char *widest = "none";
    for (size_t i = 0; i < LC_COUNT_OF(narrowest_first); i++) {
        if (lc_cpu_supports(narrowest_first[i].isa))
            widest = narrowest_first[i].name;
        assert_string_equal(lc_choose_kernels(narrowest_first[i].isa)->name, widest);
    }
    assert_string_equal(lc_choose_kernels(LC_ISA_BEST)->name, widest);
}

/* The suites skip what is not supported, so they would not notice NEON going missing. */
static void neon_is_supported_on_arm_alone(void **state) {
    (void)state;
#if defined(__aarch64__)
    assert_true(lc_cpu_supports(LC_ISA_NEON));
#else
    assert_false(lc_cpu_supports(LC_ISA_NEON));
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_selects_the_widest_kernels_within_it),
        cmocka_unit_test(neon_is_supported_on_arm_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
