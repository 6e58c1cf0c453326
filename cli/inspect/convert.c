#include "cli/commands.h"
#include "cli/inspect/inspect.h"
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/cases.h"
#include "golden/formats.h"
#include "golden/io/file.h"
#include "golden/io/output.h"
#include "golden/quant/checkpoint.h"
#include "golden/reader.h"
#include "golden/write.h"
#include "host/tensor_reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The numbers that are tried before a JSON tensor is taken to be float32. */
#define PROBED 1024

/* Reads through to another source, which it does not own. */
typedef struct relay {
    const lc_source *source;
    int threads;
} relay;

static lc_status read_relayed(const lc_source *source, int64_t first, int64_t count, void *buffer,
                              lc_error *error) {
    const relay *self = source->state;
    if (self->threads == 1)
        return lc_source_read(self->source, first, count, buffer, error);
    return lc_read_in_parallel(self->source, first, count, LC_PARSED_PIECE, self->threads, buffer,
                               error);
}

static const lc_source_ops relay_ops = {.read = read_relayed, .destroy = free};

typedef struct converter {
    lc_dump *dump;
    int threads;
    size_t widened_count;
    const char *first_widened;
} converter;

static bool is_wanted(const lc_dump *dump, const lc_tensor *tensor) {
    return !dump->selected || strcmp(dump->selected, tensor->name) == 0;
}

static lc_status widen_json_tensor(converter *self, lc_tensor *tensor, int64_t limit,
                                   lc_error *error) {
    const lc_dtype before = tensor->source.dtype;
    LC_TRY(lc_widen_if_rounded(tensor, limit, self->threads, error));
    if (tensor->source.dtype != before && self->widened_count++ == 0)
        self->first_widened = tensor->name;
    return LC_OK;
}

/* Looks at up to `limit` numbers of each JSON tensor. */
static lc_status widen_json_tensors(converter *self, int64_t limit, lc_error *error) {
    for (size_t index = 0; index < self->dump->record_count; index++) {
        lc_record *record = &self->dump->records[index];
        for (size_t i = 0; i < record->tensor_count; i++)
            if (is_wanted(self->dump, &record->tensors[i]))
                LC_TRY(widen_json_tensor(self, &record->tensors[i], limit, error));
    }
    return LC_OK;
}

static lc_status check_text(const lc_dump *dump, const char *text, lc_error *error) {
    uint32_t code_point;
    for (size_t at = 0, used = 0, length = strlen(text); at < length; at += used) {
        used = lc_utf8_decode(text + at, length - at, &code_point);
        if (!used)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "%s: '%.100s' is not UTF-8, which safetensors requires", dump->path,
                           text);
    }
    return LC_OK;
}

/* For free(). */
static lc_status name_in_case(const lc_dump *dump, size_t index, const char *name, char **joined,
                              lc_error *error) {
    LC_TRY(check_text(dump, name, error));
    lc_text text = {0};
    if (dump->record_count > 1)
        lc_text_printf(&text, LC_CASE_PREFIX "%zu/", index);
    lc_text_add(&text, name);
    return lc_text_finish(&text, joined, error);
}

static lc_status join_tensor(const converter *self, size_t index, const lc_tensor *tensor,
                             lc_record *joined, lc_error *error) {
    char *name;
    LC_TRY(name_in_case(self->dump, index, tensor->name, &name, error));
    relay *state = malloc(sizeof *state);
    if (state)
        *state = (relay){&tensor->source,
                         lc_is_format(self->dump->format, LC_FORMAT_JSON) ? self->threads : 1};
    const lc_source source = {tensor->source.dtype, NULL, LC_MEMORY_HOST, &relay_ops, state};
    const lc_status status =
        state ? lc_record_add_tensor(joined, name, &tensor->shape, &source, error)
              : lc_out_of_memory(error);
    free(name);
    return status;
}

static lc_status join_metadata(const lc_dump *dump, size_t index, const lc_metadata *item,
                               lc_record *joined, lc_error *error) {
    if (dump->record_count == 1 &&
        (strcmp(item->key, LC_CASE_COUNT_KEY) == 0 ||
         (strcmp(item->key, LC_DUMP_VERSION_KEY) == 0 &&
          strcmp(item->value, lc_format_double(LC_DUMP_FORMAT_VERSION).text) != 0)))
        return lc_fail(error, LC_ERROR_FORMAT, "%s: the metadata key '%s' is reserved", dump->path,
                       item->key);
    char *key;
    LC_TRY(check_text(dump, item->value, error));
    LC_TRY(name_in_case(dump, index, item->key, &key, error));
    const lc_status status = lc_record_add_metadata(joined, key, item->value, error);
    free(key);
    return status;
}

static lc_status join_records(const converter *self, lc_record *joined, lc_error *error) {
    const lc_dump *dump = self->dump;
    char count[24];
    snprintf(count, sizeof count, "%zu", dump->record_count);
    if (dump->record_count > 1)
        LC_TRY(lc_record_add_metadata(joined, LC_CASE_COUNT_KEY, count, error));
    for (size_t index = 0; index < dump->record_count; index++) {
        const lc_record *record = &dump->records[index];
        for (size_t i = 0; i < record->tensor_count; i++)
            if (is_wanted(dump, &record->tensors[i]))
                LC_TRY(join_tensor(self, index, &record->tensors[i], joined, error));
        for (size_t i = 0; i < record->metadata_count; i++)
            LC_TRY(join_metadata(dump, index, &record->metadata[i], joined, error));
    }
    return LC_OK;
}

static lc_status write_joined(const converter *self, lc_conversion *result, lc_error *error) {
    lc_record joined = {0};
    lc_status status = join_records(self, &joined, error);
    if (status == LC_OK)
        status = lc_write_safetensors_from(self->dump, result->output_path, &joined, error);
    result->tensor_count = joined.tensor_count;
    result->data_bytes = 0;
    for (size_t i = 0; i < joined.tensor_count && status == LC_OK; i++)
        result->data_bytes += lc_shape_count(&joined.tensors[i].shape) *
                              (int64_t)lc_dtype_size(joined.tensors[i].source.dtype);
    lc_record_free(&joined);
    return status;
}

static lc_status check_contents(const lc_dump *dump, lc_error *error) {
    if (dump->left_out.count && !dump->selected)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s: '%s' cannot be read as a tensor and would be lost; FILE:NAME converts "
                       "one tensor alone",
                       dump->path, dump->left_out.items[0]);
    for (size_t index = 0; index < dump->record_count; index++) {
        const lc_record *record = &dump->records[index];
        const lc_tensor *tensors;
        size_t count;
        LC_TRY(lc_selected_tensors(dump, record, &tensors, &count, error));
        if (!record->tensor_count && !record->metadata_count)
            return lc_fail(error, LC_ERROR_FORMAT, "%s: case %zu is empty", dump->path, index);
    }
    return LC_OK;
}

/* Turns the dump's JSON tensors to float64 where float32 would round them, and notes that. */
static lc_status convert(lc_dump *dump, const char *path, int threads, lc_conversion *result,
                         lc_error *error) {
    converter self = {.dump = dump, .threads = threads};
    *result = (lc_conversion){.dump = dump, .output_path = path};
    LC_TRY(check_contents(dump, error));
    /* The first numbers nearly always tell, which saves parsing everything twice. When a later
     * one proves them wrong we start again, which a pipe would not allow. */
    struct stat info;
    const bool is_stream = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    LC_TRY(widen_json_tensors(&self, is_stream ? INT64_MAX : PROBED, error));
    lc_status status = write_joined(&self, result, error);
    if (status == LC_ERROR_INCOMPARABLE) {
        LC_TRY(widen_json_tensors(&self, INT64_MAX, error));
        status = write_joined(&self, result, error);
    }
    LC_TRY(status);
    if (self.widened_count)
        lc_add_message(&dump->notes,
                       "float32 cannot hold the numbers in %zu of the tensors, such as '%s', so "
                       "those are float64",
                       self.widened_count, self.first_widened);
    if (dump->null_count && !dump->selected)
        lc_add_message(&dump->notes, "%s: null has no form in safetensors; entries dropped: %zu",
                       dump->path, dump->null_count);
    return dump->notes.failed ? lc_out_of_memory(error) : LC_OK;
}

static lc_status dequantise(lc_dump *dump, lc_dequantising *job, lc_error *error) {
    job->only = dump->selected;
    LC_TRY(lc_read_quantiser(dump->path, &job->quantiser, error));
    for (size_t i = 0; i < dump->record_count; i++)
        LC_TRY(lc_dump_name_failure(dump, lc_dequantise(&dump->records[i], job, error), error));
    return LC_OK;
}

static lc_status run(cli_invocation *call, lc_dump **dump, lc_dequantising *job) {
    bool dequantises = false;
    const cli_flag flags[] = {
        {"dequantise", NULL, "write each quantised weight as float32, without its scales",
         .is_on = &dequantises},
        {"dequantize", NULL, NULL, .is_on = &dequantises},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "convert IN OUT.safetensors [flags]",
        .description =
            "Saves a file or folder of any readable format as safetensors, without loss.",
        .min_operands = 2,
        .max_operands = 2,
        .tables = {flags},
        .ends_with_output = true};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_RAW));
    const char *output = call->arguments.operands.items[1];
    if (!lc_has_format_suffix(output, LC_FORMAT_SAFETENSORS))
        return lc_fail(call->error, LC_ERROR_ARGUMENT, "%s: the output must end in .safetensors",
                       output);
    LC_TRY(cli_check_outputs(call));
    /* Every byte is copied once anyway, but some schemes are decoded column by column. */
    call->options.map_files &= dequantises;
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(cli_open_dump(call, call->arguments.operands.items[0], dump));
    /* A shard may be a link to a file of another name. */
    for (size_t i = 0; i < (*dump)->file_count; i++)
        LC_TRY(lc_check_output_path(output, (const char *const[]){(*dump)->files[i]->path}, 1,
                                    call->error));
    if (dequantises)
        LC_TRY(dequantise(*dump, job, call->error));
    lc_conversion conversion;
    LC_TRY(convert(*dump, output, call->context->options.threads, &conversion, call->error));
    call->passed = true;
    return cli_report(call, &lc_conversion_renderers, &conversion);
}

lc_status cli_convert(cli_invocation *call) {
    lc_dump *dump = NULL;
    lc_dequantising job = {0};
    const lc_status status = run(call, &dump, &job);
    lc_record_free(&job.parts);
    lc_dump_close(dump);
    return status;
}
