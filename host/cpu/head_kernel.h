/* What an LM head does after its product, compiled once for each instruction set. */
#ifndef LC_HOST_CPU_HEAD_KERNEL_H
#define LC_HOST_CPU_HEAD_KERNEL_H

#include "host/cpu/kernels.h"
#include "host/cpu/vector_math.h"

#include <assert.h>

/* tanh |x| = e / (e + 2) with e = expm1(2 |x|), which is 1 in float32 from |x| = 10 on. */
static inline vec vec_tanh(vec x) {
    const vec twice = vec_min(vec_set(20), vec_abs(x + x)); /* keeps NaN */
    const vec growth = twice + vec_exp_excess(twice);
    return (vec)((vec_words)(growth / (growth + vec_set(2))) | ((vec_words)x & 0x80000000U));
}

static inline void finish_vector(const lc_head *head, const float *bias, float *logits) {
    const vec scaled =
        (vec_load(logits) + (bias ? vec_load(bias) : vec_set(0))) * vec_set(head->scale);
    const vec cap = vec_set(head->soft_cap);
    if (head->soft_cap != 0)
        vec_store(logits, cap * vec_tanh(scaled / cap));
    else
        vec_store(logits, scaled);
}

static void finish_logits(const lc_head *head, int64_t first_column, int64_t columns,
                          float *logits) {
    assert(first_column >= 0 && columns >= 0 && first_column + columns <= head->vocab);
    const float *bias = head->bias ? head->bias + first_column : NULL;
    int64_t done = 0;
    for (; done + LANES <= columns; done += LANES)
        finish_vector(head, bias ? bias + done : NULL, logits + done);
    float last[LANES] = {0}, last_bias[LANES] = {0};
    const size_t bytes = (size_t)(columns - done) * sizeof(float);
    memcpy(last, logits + done, bytes);
    if (bias)
        memcpy(last_bias, bias + done, bytes);
    finish_vector(head, last_bias, last);
    memcpy(logits + done, last, bytes);
}

#endif
