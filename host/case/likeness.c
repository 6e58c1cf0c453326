#include "host/case/likeness.h"

/* Squared relative errors. One run that happens to be equal must not outweigh all others. */
#define LEAST_ERROR 1e-4F
#define LARGEST_ERROR 4.0F

/* No run of a close pair is this far off. Most pairs are unrelated, and one run shows that. */
#define FAR_RUN 0.1F

/* Keeps the sums of squares finite. */
#define LARGEST_VALUE 1e18F

lc_status lc_take_sample(const lc_view *view, const lc_row_plan *plan, lc_sample *sample,
                         lc_error *error) {
    const int64_t width = view->matrix.width, length = lc_min(width, LC_RUN_LENGTH);
    *sample = (lc_sample){0};
    for (int run = 0; run < LC_SAMPLED_RUNS && plan->shared_count; run++) {
        float *values = sample->values[run];
        /* From the second row, as an attention sink is much the same in all layers, to the last. */
        const int64_t first = plan->shared_count > LC_SAMPLED_RUNS;
        const int64_t row =
            plan->shared[first + (plan->shared_count - 1 - first) * run / (LC_SAMPLED_RUNS - 1)];
        const int64_t column =
            (width - length) * (run * 3 % LC_SAMPLED_RUNS) / (LC_SAMPLED_RUNS - 1);
        LC_TRY(lc_source_read_floats(&view->tensor.source, row * width + column, length, values,
                                     error));
        float squares = 1e-30F;
        for (int i = 0; i < LC_RUN_LENGTH; i++) {
            values[i] = fabsf(values[i]) < LARGEST_VALUE ? values[i] : 0;
            squares += values[i] * values[i];
        }
        sample->inverse_squares[run] = 1 / squares;
        for (int i = 0; i < LC_RUN_LENGTH; i++)
            sample->directions[run * LC_RUN_LENGTH + i] = values[i] / sqrtf(squares);
    }
    return LC_OK;
}

float lc_sample_distance(const lc_sample *golden, const lc_sample *port, bool is_strict) {
    float product = 1;
    for (int run = 0; run < LC_SAMPLED_RUNS; run++) {
        float squares = 0;
#pragma omp simd reduction(+ : squares)
        for (int i = 0; i < LC_RUN_LENGTH; i++)
            squares += (port->values[run][i] - golden->values[run][i]) *
                       (port->values[run][i] - golden->values[run][i]);
        const float relative = squares * golden->inverse_squares[run];
        product *= LEAST_ERROR + (relative < LARGEST_ERROR ? relative : LARGEST_ERROR);
        if (is_strict && relative > FAR_RUN)
            return INFINITY;
    }
    return sqrtf(sqrtf(sqrtf(sqrtf(product)))); /* of eight squares */
}

float lc_sample_angle(const lc_sample *golden, const lc_sample *port) {
    float cosines = 0;
#pragma omp simd reduction(+ : cosines)
    for (int i = 0; i < LC_SAMPLED_RUNS * LC_RUN_LENGTH; i++)
        cosines += golden->directions[i] * port->directions[i];
    return 1 - fabsf(cosines) / LC_SAMPLED_RUNS;
}
