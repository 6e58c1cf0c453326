#include "host/compare/inputs.h"

#include "cuda/cuda_backend.h"
#include "golden/names.h"
#include "host/case/align.h"
#include "host/compare/listed.h"

#include <stdlib.h>

/* From this many multiplications on, a product repays starting a GPU and sending it the head. */
#define HEAVY_PRODUCT 1e11

static int head_role(const lc_inputs *inputs, int role) {
    return role == LC_PORT && inputs->heads[LC_PORT].weight ? LC_PORT : LC_GOLDEN;
}

static int64_t count_projected_rows(const lc_side *side) {
    int64_t rows = 0;
    for (size_t i = 0; i < side->sequence_count; i++)
        rows += lc_is_projected(&side->sequences[i].logits) ? side->sequences[i].logits.count : 0;
    return rows;
}

static lc_status open_heads(lc_context *context, const lc_compare_options *options,
                            lc_inputs *inputs, lc_error *error) {
    const lc_tensor_set *const given[LC_ROLE_COUNT] = {options->lm_head, options->port_lm_head};
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        if (given[role])
            LC_TRY(lc_open_lm_head(context, given[role], options, &inputs->heads[role], error));
        lc_lm_head *head = &inputs->heads[head_role(inputs, role)];
        LC_TRY(lc_project_side(&inputs->sides[role], head->weight ? head : NULL, error));
    }
    return LC_OK;
}

static lc_status open_backend(lc_context *context, int gpu, void *stream, lc_inputs *inputs,
                              lc_error *error) {
    LC_TRY(lc_choose_backend(context, gpu, &inputs->backend, error));
    for (lc_lm_head *head = inputs->heads; head < inputs->heads + LC_ROLE_COUNT; head++)
        if (head->is_used)
            LC_TRY(inputs->backend->open_projector(inputs->backend, &head->head, stream,
                                                   &head->projector, error));
    return LC_OK;
}

lc_status lc_fall_back_to_cpu(lc_context *context, lc_inputs *inputs, const lc_error *cause,
                              lc_error *error) {
    if (!inputs->is_gpu_optional ||
        (cause->status != LC_ERROR_DEVICE && cause->status != LC_ERROR_MEMORY))
        return lc_fail(error, cause->status, "%s", cause->message);
    inputs->is_gpu_optional = false;
    inputs->gpu_failure = *cause;
    lc_cuda_add_versions(&inputs->gpu_failure);
    for (lc_lm_head *head = inputs->heads; head < inputs->heads + LC_ROLE_COUNT; head++) {
        if (head->projector)
            head->projector->close(head->projector);
        head->projector = NULL;
    }
    return open_backend(context, LC_NO_GPU, NULL, inputs, error);
}

static lc_status choose_backend(lc_context *context, void *stream, lc_inputs *inputs,
                                lc_error *error) {
    int gpu = LC_NO_GPU, gpu_count = 0;
    double multiplications = 0;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_head *head = &inputs->heads[head_role(inputs, role)].head;
        multiplications += (double)count_projected_rows(&inputs->sides[role]) *
                           (double)(head->vocab * head->width);
        LC_TRY(lc_join_gpus(&gpu, inputs->sides[role].gpu, error));
        if (inputs->heads[role].is_used)
            LC_TRY(lc_join_gpus(&gpu, inputs->heads[role].set.gpu, error));
    }
    inputs->is_gpu_optional = gpu == LC_NO_GPU && context->options.device == LC_DEVICE_AUTO &&
                              multiplications >= HEAVY_PRODUCT &&
                              lc_cuda_count_devices(&gpu_count, NULL) == LC_OK;
    lc_error cause;
    if (open_backend(context, inputs->is_gpu_optional ? 0 : gpu, stream, inputs, &cause) == LC_OK)
        return LC_OK;
    return lc_fall_back_to_cpu(context, inputs, &cause, error);
}

static lc_status check_options(const lc_compare_options *options, const lc_inputs *inputs,
                               lc_error *error) {
    const lc_side *port = &inputs->sides[LC_PORT];
    bool is_listed = false;
    for (size_t i = 0; i < port->sequence_count; i++)
        is_listed |= port->sequences[i].content == LC_LISTED_TOKENS;
    if (is_listed && lc_is_set(options->atol))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "%s: --atol needs whole logits, not top log-probabilities", port->label);
    if (options->clip_logits_epsilon > 0 &&
        (is_listed || inputs->heads[LC_GOLDEN].is_used || inputs->heads[LC_PORT].is_used))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "--clip-logits-epsilon needs whole logits on both sides");
    return LC_OK;
}

static lc_status copy_side(const lc_side *side, lc_side *copy, lc_error *error) {
    lc_sequence *sequences = lc_allocate((int64_t)side->sequence_count, sizeof *sequences);
    if (!sequences)
        return lc_out_of_memory(error);
    *copy = *side;
    copy->sequences = memcpy(sequences, side->sequences, side->sequence_count * sizeof *sequences);
    return LC_OK;
}

lc_status lc_open_inputs(lc_context *context, const lc_side *golden, const lc_side *port,
                         const lc_compare_options *options, lc_inputs *inputs, lc_error *error) {
    lc_side *sides = inputs->sides;
    LC_TRY(copy_side(golden, &sides[LC_GOLDEN], error));
    LC_TRY(copy_side(port, &sides[LC_PORT], error));
    LC_TRY(open_heads(context, options, inputs, error));
    LC_TRY(lc_widen_listed_side(&sides[LC_GOLDEN], &sides[LC_PORT], error));
    lc_cut_golden_to_last_row(sides[LC_GOLDEN].sequences, port, &inputs->notes);
    LC_TRY(check_options(options, inputs, error));
    return choose_backend(context, options->stream, inputs, error);
}

static void caution_on_heads(const lc_inputs *inputs, lc_comparison *result) {
    const double gates[] = {result->gates.max_kl, result->gates.max_mean_kl};
    for (const lc_lm_head *head = inputs->heads; head < inputs->heads + LC_ROLE_COUNT; head++)
        if (head->weight && !head->is_used)
            lc_add_message(&result->warnings, "%s: the LM head was not needed, as there are logits",
                           head->set.label);
    for (size_t i = 0;
         i < LC_COUNT_OF(gates) && (result->heads[LC_GOLDEN] || result->heads[LC_PORT]); i++)
        if (lc_is_set(gates[i]) && gates[i] < LC_PROJECTION_FLOOR)
            lc_add_message(&result->warnings,
                           "the gate %g lies below %g, the floor that the float32 product's own "
                           "rounding can reach",
                           gates[i], LC_PROJECTION_FLOOR);
}

lc_status lc_describe_inputs(const lc_inputs *inputs, lc_comparison *result, lc_error *error) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_side *side = &inputs->sides[role];
        if (inputs->heads[role].set.dump)
            LC_TRY(lc_dump_check_unchanged(inputs->heads[role].set.dump, error));
        if (count_projected_rows(side))
            LC_TRY(lc_describe_lm_head(&inputs->heads[head_role(inputs, role)],
                                       &result->heads[role], error));
        result->labels[role] = strdup(side->label);
        const lc_tensor *tensor = side->sequences->tensor;
        const bool has_name = tensor && strcmp(tensor->name, LC_UNNAMED) != 0;
        result->tensors[role] = strdup(has_name ? tensor->name : lc_name_text(LC_NAME_LOGITS));
        if (!result->labels[role] || !result->tensors[role])
            return lc_out_of_memory(error);
    }
    caution_on_heads(inputs, result);
    lc_add_messages(&result->warnings, "", &inputs->notes);
    if (inputs->gpu_failure.status != LC_OK)
        lc_add_message(&result->warnings, "the CPU was used, because cuda:0 could not be: %s",
                       inputs->gpu_failure.message);
    return LC_OK;
}

void lc_close_inputs(lc_inputs *inputs) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_close_lm_head(&inputs->heads[role]);
        for (size_t i = 0; i < inputs->sides[role].sequence_count; i++)
            free(inputs->sides[role].sequences[i].derived);
        free(inputs->sides[role].sequences);
    }
    lc_messages_free(&inputs->notes);
}
