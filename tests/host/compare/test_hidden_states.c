/* lc_compare() from arrays of hidden states, on the host or, with LC_TEST_CUDA, on the GPU. */
#include "core/memory.h"
#include "tests/core/matrix.h"
#include "tests/support/check.h"
#include "tests/support/gpu.h"
#include "tests/support/reference.h"

#include <logitcheck/logitcheck.h>

#ifdef LC_TEST_CUDA
#include <cuda_runtime_api.h>
#define NATIVE_PLACE ON_DEVICE
#else
#define NATIVE_PLACE ON_HOST
#endif

enum {
    ROWS = 3,
    WIDTH = 19,
    VOCAB = 9001 /* more than one tile */
};

static lc_error error;

static lc_logits logits_of(const matrix *side) {
    const lc_rows *rows = &side->rows;
    lc_logits logits = lc_array_logits(side->source.data, side->source.dtype, ROWS, rows->columns);
    logits.memory = side->source.memory;
    return logits;
}

static void project_exactly(const lc_head *head, const matrix *weight, const double *hidden,
                            double *logits) {
    long double tolerance;
    for (int column = 0; column < VOCAB; column++)
        logits[column] = (double)reference_logit(head, weight, hidden, column, &tolerance);
}

static void check_comparison(lc_dtype dtype, lc_dtype port_dtype, bool port_holds_logits) {
    static double exact[ROWS][2][VOCAB];
    matrix weight, bias, golden, port;
    make_matrix(&weight, dtype, VOCAB, WIDTH, 0);
    make_matrix(&bias, LC_DTYPE_F32, 1, VOCAB, 0);
    make_matrix(&golden, dtype, ROWS, WIDTH, 0);
    make_matrix(&port, port_dtype, ROWS, port_holds_logits ? VOCAB : WIDTH, 0);
    const lc_head head = {&weight.source, VOCAB, WIDTH, bias.stored, 0.5F, 20};
    for (int row = 0; row < ROWS; row++) {
        project_exactly(&head, &weight, exact_row(&golden, row), exact[row][0]);
        const double *right = port_holds_logits ? exact[row][0] : exact_row(&golden, row);
        for (int i = 0; i < port.rows.columns; i++)
            set_element(&port, row, i, (float)(right[i] + 0.05 * sin(i + row)));
        if (port_holds_logits && row == 1) /* A hard row between two easy ones. */
            set_element(&port, row, 8500, -90);
        if (port_holds_logits)
            memcpy(exact[row][1], exact_row(&port, row), sizeof exact[row][1]);
        else
            project_exactly(&head, &weight, exact_row(&port, row), exact[row][1]);
    }
    matrix *const matrices[] = {&weight, &bias, &golden, &port};
    for (size_t i = 0; i < LC_COUNT_OF(matrices); i++)
        move_matrix(matrices[i], NATIVE_PLACE);

    const lc_memory memory = weight.source.memory;
    const lc_array arrays[] = {
        {sizeof(lc_array), "weight", weight.source.data, dtype, 2, {VOCAB, WIDTH}, memory},
        {sizeof(lc_array), "bias", bias.source.data, LC_DTYPE_F32, 1, {VOCAB}, memory}};
    const lc_tensor_set lm_head = lc_array_tensors(arrays, 2);
    lc_compare_options options = lc_default_compare_options();
    options.lm_head = &lm_head;
    options.logit_scale = head.scale;
    options.soft_cap = head.soft_cap;
    lc_options settings = lc_default_options();
    settings.threads = 1; /* ThreadSanitizer cannot see OpenMP's own synchronisation */
    lc_context *context;
    assert_ok(lc_open(&context, &settings, &error));
    const lc_logits golden_side = logits_of(&golden), port_side = logits_of(&port);
    lc_comparison *result;
    assert_ok(lc_compare(context, &golden_side, &port_side, &options, &result, &error));
    assert_true(lc_comparison_passed(result));
    double kl[ROWS];
    assert_ok(lc_comparison_per_token(result, 0, "kl", kl, ROWS, &error));
    for (int row = 0; row < ROWS; row++) {
        const long double want = lc_reference_kl(exact[row][0], exact[row][1], VOCAB);
        assert_near(kl[row], want, 1e-3 * want);
    }
    lc_comparison_free(&result);
    lc_close(&context);
    for (size_t i = 0; i < LC_COUNT_OF(matrices); i++)
        free_matrix(matrices[i]);
}

static void both_sides_are_projected(void **state) {
    (void)state;
    check_comparison(LC_DTYPE_F32, LC_DTYPE_F32, false);
    check_comparison(LC_DTYPE_BF16, LC_DTYPE_BF16, false);
    check_comparison(LC_DTYPE_F16, LC_DTYPE_F64, false);
}

static void hidden_states_meet_logits(void **state) {
    (void)state;
    check_comparison(LC_DTYPE_BF16, LC_DTYPE_F32, true);
    check_comparison(LC_DTYPE_F32, LC_DTYPE_BF16, true);
}

int main(void) {
    skip_without_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_are_projected),
        cmocka_unit_test(hidden_states_meet_logits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
