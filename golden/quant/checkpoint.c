#include "golden/quant/checkpoint.h"

#include "golden/json/json_document.h"
#include "golden/reader.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* False when there is no such file. */
static bool find_beside(const char *path, const char *name, char found[PATH_MAX]) {
    struct stat info;
    const bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    const char *slash = strrchr(path, '/');
    const int length = is_folder ? (int)strlen(path) : slash ? (int)(slash - path) : 1;
    snprintf(found, PATH_MAX, "%.*s/%s", length, is_folder || slash ? path : ".", name);
    /* Any other lone file is no part of the checkpoint that it lies beside. */
    const bool is_shard =
        strstr(slash ? slash : path, "model") && lc_has_format_suffix(path, LC_FORMAT_SAFETENSORS);
    return (is_folder || is_shard) && stat(found, &info) == 0 && S_ISREG(info.st_mode);
}

/* The makers name their algorithms in many places, but always with these words. */
static void read_method(const char *text, lc_quantiser *quantiser) {
    static const struct {
        const char *word;
        lc_method method;
    } words[] = {{"AWQ", LC_RESCALED},       {"SmoothQuant", LC_RESCALED},
                 {"_SQ_", LC_RESCALED},      {"GPTQ", LC_CALIBRATED},
                 {"\"mse\"", LC_CALIBRATED}, {"AutoRound", LC_CALIBRATED}};
    for (size_t i = 0; i < LC_COUNT_OF(words); i++)
        if (strstr(text, words[i].word) && words[i].method > quantiser->method)
            quantiser->method = words[i].method;
    quantiser->has_plain_zeros |= strstr(text, "\"gptq_v2\"") != NULL;
}

static lc_status read_method_file(const char *path, lc_quantiser *quantiser, lc_error *error) {
    lc_file *file;
    char *text = NULL;
    LC_TRY(lc_file_open(path, &file, error));
    const lc_status status = lc_file_read_text(file, 0, file->size, &text, error);
    if (status == LC_OK)
        read_method(text, quantiser);
    free(text);
    lc_file_close(file);
    return status;
}

static lc_status read_config(const cJSON *config, lc_quantiser *quantiser, lc_error *error) {
    const cJSON *section = cJSON_GetObjectItemCaseSensitive(config, "quantization_config");
    const char *name =
        cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(section, "quant_method"));
    const char *version =
        cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(section, "version"));
    if (!name)
        return LC_OK;
    const bool is_other_awq =
        strcmp(name, "awq") == 0 && version && strcasecmp(version, "gemm") != 0;
    snprintf(quantiser->name, sizeof quantiser->name, "%.40s%s%.20s", name, is_other_awq ? " " : "",
             is_other_awq ? version : "");
    char *text = cJSON_PrintUnformatted(section);
    if (!text)
        return lc_out_of_memory(error);
    read_method(text, quantiser);
    cJSON_free(text);
    return LC_OK;
}

lc_status lc_read_quantiser(const char *path, lc_quantiser *quantiser, lc_error *error) {
    static const char *const others[] = {"hf_quant_config.json", "quantize_config.json",
                                         "recipe.yaml"};
    char found[PATH_MAX];
    *quantiser = (lc_quantiser){0};
    for (size_t i = 0; path && i < LC_COUNT_OF(others); i++)
        if (find_beside(path, others[i], found))
            LC_TRY(read_method_file(found, quantiser, error));
    /* A config that is no JSON says nothing, and the tensors may still be compared. */
    cJSON *config;
    if (!path || !find_beside(path, "config.json", found) ||
        lc_load_json(found, &config, NULL) != LC_OK)
        return LC_OK;
    const lc_status status = read_config(config, quantiser, error);
    cJSON_Delete(config);
    return status;
}

bool lc_is_known_quantiser(const lc_quantiser *quantiser) {
    static const char *const known[] = {"",     "modelopt", "compressed-tensors", "fp8", "mxfp4",
                                        "gptq", "awq"};
    for (size_t i = 0; i < LC_COUNT_OF(known); i++)
        if (strcmp(quantiser->name, known[i]) == 0)
            return true;
    return false;
}

static bool is_for_activations(const char *name) {
    static const char *const endings[] = {".input_scale",      ".input_global_scale",
                                          ".input_zero_point", ".output_scale",
                                          ".activation_scale", ".q_scale",
                                          ".k_scale",          ".v_scale",
                                          ".prob_scale"};
    for (size_t i = 0; i < LC_COUNT_OF(endings); i++)
        if (lc_has_suffix(name, endings[i]))
            return true;
    return false;
}

typedef struct joiner {
    lc_record *record;
    lc_dequantising *job;
    lc_name_index own, twin;
    bool *is_part;
    lc_record joined;
} joiner;

static lc_status join_weight(joiner *self, lc_tensor *codes, lc_error *error) {
    const lc_tensor *twin = lc_find_name(&self->twin, "%s", codes->name);
    if (twin && twin->source.dtype == codes->source.dtype)
        return LC_OK;
    if (lc_has_suffix(codes->name, ".absmax") || lc_has_suffix(codes->name, ".SCB"))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s' belongs to a weight of bitsandbytes, which is not supported",
                       codes->name);
    lc_quantised_weight weight;
    LC_TRY(lc_find_scheme(&self->own, &self->job->quantiser, codes, &weight, error));
    if (!weight.part_count)
        return LC_OK;
    char name[4096];
    snprintf(name, sizeof name, "%.*s%s", weight.stem_length, codes->name, weight.ending);
    if (self->job->only && strcmp(self->job->only, name) != 0)
        return LC_OK;
    for (int i = 0; i < weight.part_count; i++)
        self->is_part[weight.parts[i] - self->record->tensors] = true;
    lc_source source;
    LC_TRY(lc_open_packed_source(&weight.packed, &source, error));
    return lc_record_add_tensor(&self->joined, name, &weight.packed.shape, &source, error);
}

static lc_status join_weights(joiner *self, lc_error *error) {
    lc_record *record = self->record;
    LC_TRY(lc_index_names(record, &self->own, error));
    LC_TRY(lc_index_names(self->job->twin, &self->twin, error));
    for (size_t i = 0; i < record->tensor_count; i++)
        LC_TRY(join_weight(self, &record->tensors[i], error));
    if (!self->joined.tensor_count)
        return LC_OK;
    for (size_t i = 0; i < record->tensor_count; i++) {
        lc_tensor *tensor = &record->tensors[i];
        const bool goes = self->is_part[i] || (is_for_activations(tensor->name) &&
                                               !lc_find_name(&self->twin, "%s", tensor->name));
        LC_TRY(lc_record_take_tensor(goes ? &self->job->parts : &self->joined, tensor->name, tensor,
                                     error));
    }
    lc_record_swap_tensors(record, &self->joined);
    return lc_check_record_names(record, error);
}

lc_status lc_dequantise(lc_record *record, lc_dequantising *job, lc_error *error) {
    if (!lc_is_known_quantiser(&job->quantiser))
        return lc_fail(error, LC_ERROR_FORMAT, "the quantisation method '%s' is not supported",
                       job->quantiser.name);
    joiner self = {record, job,
                   .is_part = lc_allocate((int64_t)record->tensor_count, sizeof(bool))};
    const lc_status status = self.is_part ? join_weights(&self, error) : lc_out_of_memory(error);
    free(self.is_part);
    free(self.own.sorted);
    free(self.twin.sorted);
    lc_record_free(&self.joined);
    return status;
}
