#include "host/compare/lm_head.h"

#include "core/dtype.h"
#include "preprocess/settings.h"

#include <float.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct head_config {
    bool may_be_tied;
    double scale, divisor, soft_cap;
} head_config;

static void read_section(lc_settings *settings, head_config *config) {
    lc_setting_switch(settings, "tie_word_embeddings", &config->may_be_tied);
    lc_setting_number(settings, "final_logit_softcapping", 0, FLT_MAX, &config->soft_cap);
    lc_setting_number(settings, "logits_soft_cap", 0, FLT_MAX, &config->soft_cap);
    lc_setting_number(settings, "output_logit_soft_cap", 0, FLT_MAX, &config->soft_cap);
    lc_setting_number(settings, "output_multiplier", FLT_MIN, FLT_MAX, &config->scale);
    lc_setting_number(settings, "logit_scale", FLT_MIN, FLT_MAX, &config->scale);
    lc_setting_number(settings, "lm_head_multiplier", FLT_MIN, FLT_MAX, &config->scale);
    /* Granite divides by it, and HyperCLOVA X multiplies. */
    const char *type = lc_setting_text(settings, "model_type");
    const bool multiplies = type && strstr(type, "hyperclovax");
    lc_setting_number(settings, "logits_scaling", FLT_MIN, FLT_MAX,
                      multiplies ? &config->scale : &config->divisor);
}

/* From the model folder, or the one that the head's file lies in. */
static lc_status read_config(const char *path, head_config *config, lc_error *error) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = lc_is_folder(path) ? path : dirname(copy);
    if (!lc_folder_has(folder, "config.json"))
        return LC_OK;
    lc_settings settings;
    LC_TRY(lc_open_settings(folder, "config.json", &settings, error));
    settings.section = lc_setting(&settings, "text_config");
    read_section(&settings, config);
    settings.section = settings.document;
    read_section(&settings, config);
    return lc_close_settings(&settings, error);
}

static bool has_last_parts(const char *name, const char *parts) {
    return lc_has_suffix(name, parts) &&
           (strlen(name) == strlen(parts) || name[strlen(name) - strlen(parts) - 1] == '.');
}

/* *found stays NULL when no name fits. Two that fit are an error, not a guess. */
static lc_status find_named(const lc_keyed_set *set, const char *const *names,
                            const lc_tensor **found, lc_error *error) {
    for (; *names && !*found; names++) {
        for (size_t i = 0; i < set->count; i++) {
            const lc_tensor *tensor = set->items[i].tensor;
            if (**names == '^' ? strcmp(tensor->name, *names + 1) != 0
                               : !has_last_parts(tensor->name, *names))
                continue;
            if (*found)
                return lc_fail(error, LC_ERROR_INCOMPARABLE,
                               "both '%s' and '%s' could be the LM head; choose one with PATH:NAME",
                               (*found)->name, tensor->name);
            *found = tensor;
        }
    }
    return LC_OK;
}

static lc_status find_weight(const lc_keyed_set *set, bool may_be_tied, const lc_tensor **weight,
                             lc_error *error) {
    /* '^' marks a whole name. */
    static const char *const heads[] = {"lm_head.weight", "embed_out.weight", "^output.weight",
                                        "^weight", NULL};
    static const char *const embeddings[] = {"embed_tokens.weight", "wte.weight",
                                             "word_embeddings.weight", "^token_embd.weight", NULL};
    *weight = set->count == 1 ? set->items[0].tensor : NULL;
    if (set->count > 1)
        LC_TRY(find_named(set, heads, weight, error));
    if (set->count > 1 && may_be_tied)
        LC_TRY(find_named(set, embeddings, weight, error));
    if (*weight)
        return LC_OK;
    return lc_fail(error, LC_ERROR_INCOMPARABLE,
                   "no lm_head.weight%s; choose the head with PATH:NAME",
                   may_be_tied ? " or embed_tokens.weight" : ", and its embeddings are not tied");
}

static lc_status check_weight(const lc_tensor *weight, lc_error *error) {
    const lc_shape *shape = &weight->shape;
    const lc_dtype dtype = weight->source.dtype;
    if (shape->rank == 2 && lc_shape_count(shape) &&
        lc_max(shape->sizes[0], shape->sizes[1]) <= LC_MAX_VOCAB &&
        (lc_is_kernel_dtype(dtype) || dtype == LC_DTYPE_F64))
        return LC_OK;
    return lc_fail(error, LC_ERROR_INCOMPARABLE,
                   "'%s' is %s %s, but an LM head is unquantised floats of [vocabulary, width]",
                   weight->name, lc_dtype_name(dtype), lc_describe_shape(shape).text);
}

static lc_status read_bias(lc_lm_head *head, lc_error *error) {
    const char *name = head->weight->name;
    if (!lc_has_suffix(name, "weight"))
        return LC_OK;
    char bias_name[512];
    snprintf(bias_name, sizeof bias_name, "%.*sbias", (int)(strlen(name) - strlen("weight")), name);
    const lc_record *record = head->set.dump ? head->set.dump->records : &head->set.arrays;
    const lc_tensor *bias = lc_record_tensor(record, bias_name);
    if (!bias) /* A tied head may still have a bias of its own. */
        bias = strstr(name, "lm_head") ? NULL : lc_record_tensor(record, "lm_head.bias");
    if (!bias)
        return LC_OK;
    if (lc_shape_count(&bias->shape) != head->head.vocab)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' is %s, but '%s' is %s", bias->name,
                       lc_describe_shape(&bias->shape).text, name,
                       lc_describe_shape(&head->weight->shape).text);
    float *values;
    LC_TRY(lc_tensor_read_floats(bias, &values, error));
    head->head.bias = values;
    return LC_OK;
}

static lc_status choose_tensors(const head_config *config, const lc_compare_options *options,
                                lc_lm_head *head, lc_error *error) {
    LC_TRY(find_weight(&head->set, config->may_be_tied, &head->weight, error));
    LC_TRY(check_weight(head->weight, error));
    const int64_t *sizes = head->weight->shape.sizes;
    head->head = (lc_head){
        &head->weight->source,
        sizes[0],
        sizes[1],
        NULL,
        (float)(options->logit_scale >= 0 ? options->logit_scale : config->scale / config->divisor),
        (float)(options->soft_cap >= 0 ? options->soft_cap : config->soft_cap)};
    if (!(head->head.scale > 0))
        return lc_fail(error, LC_ERROR_ARGUMENT, "a logit scale of 0 would make all rows equal");
    return read_bias(head, error);
}

lc_status lc_open_lm_head(lc_context *context, const lc_tensor_set *given,
                          const lc_compare_options *options, lc_lm_head *head, lc_error *error) {
    LC_TRY(lc_open_keyed_set(context, given, "the LM head's arrays", options->stream, &head->set,
                             error));
    head_config config = {.may_be_tied = true, .scale = 1, .divisor = 1};
    if (head->set.dump)
        LC_TRY(read_config(head->set.dump->path, &config, error));
    const lc_status status = choose_tensors(&config, options, head, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", head->set.label);
    return status;
}

void lc_close_lm_head(lc_lm_head *head) {
    if (head->projector)
        head->projector->close(head->projector);
    free((void *)head->head.bias);
    lc_close_keyed_set(&head->set);
}

lc_status lc_describe_lm_head(const lc_lm_head *head, char **text, lc_error *error) {
    lc_text line = {0};
    lc_text_printf(&line, "%s %s of %s%s", head->weight->name,
                   lc_describe_shape(&head->weight->shape).text, head->set.label,
                   head->head.bias ? ", with its bias" : "");
    if (head->head.scale != 1)
        lc_text_printf(&line, ", scale %g", head->head.scale);
    if (head->head.soft_cap != 0)
        lc_text_printf(&line, ", soft cap %g", head->head.soft_cap);
    return lc_text_finish(&line, text, error);
}
