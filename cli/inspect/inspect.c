#include "cli/inspect/inspect.h"
#include "cli/commands.h"
#include "core/dtype.h"
#include "golden/quant/schemes.h"
#include "host/tensor_reading.h"

#include <math.h>
#include <stdlib.h>

enum {
    BLOCK = 1 << 16
};

/* What has been seen among a tensor's values. */
enum {
    SEEN_NUMBER = 1, /* finite and not zero: any type holds the others */
    BEYOND_BF16 = 2,
    BEYOND_F16 = 4,
    BEYOND_F32 = 8
};

static unsigned survey_floats(const float *values, int64_t count) {
    unsigned seen = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t bits = lc_float_bits(values[i]) & 0x7fffffffU;
        const float magnitude = fabsf(values[i]);
        if (bits == 0 || !isfinite(magnitude))
            continue;
        const float steps = magnitude * 0x1p24F; /* of the smallest float16 */
        const bool fits_f16 = (bits & 0x1fffU) == 0 && magnitude <= 65504 &&
                              (magnitude >= 0x1p-14F || steps == (float)(int)steps);
        seen |= SEEN_NUMBER | (bits & 0xffffU ? BEYOND_BF16 : 0) | (fits_f16 ? 0 : BEYOND_F16);
    }
    return seen;
}

static unsigned survey_doubles(const double *values, int64_t count) {
    unsigned seen = 0;
    for (int64_t i = 0; i < count; i++) {
        const float narrow = (float)values[i];
        if (narrow != values[i] && !isnan(narrow))
            return SEEN_NUMBER | BEYOND_BF16 | BEYOND_F16 | BEYOND_F32;
        seen |= survey_floats(&narrow, 1);
    }
    return seen;
}

static lc_status survey(const lc_tensor *tensor, int threads, unsigned *seen, lc_error *error) {
    const bool is_double = tensor->source.dtype == LC_DTYPE_F64;
    const unsigned decisive = is_double ? BEYOND_F32 : BEYOND_BF16 | BEYOND_F16;
    const int64_t total = lc_shape_count(&tensor->shape);
    lc_first_failure failure = {0};
    unsigned found = 0;
#pragma omp parallel num_threads(threads) if (total > BLOCK) reduction(| : found)
    {
        lc_window window = lc_open_window(&tensor->source);
#pragma omp for schedule(static, 1)
        for (int64_t first = 0; first < total; first += BLOCK) {
            if ((found & decisive) == decisive || lc_has_failed(&failure))
                continue;
            const int64_t count = lc_min(BLOCK, total - first);
            const void *values;
            lc_error own;
            if (lc_move_window(&window, first, count, &values, &own) != LC_OK)
                lc_record_failure(&failure, &own);
            else
                found |= is_double ? survey_doubles(values, count) : survey_floats(values, count);
        }
        lc_close_window(&window);
    }
    *seen = found;
    return lc_report_failure(&failure, error);
}

/* Codes that fit no scheme are listed as what they are stored as. */
static const char *name_encoding(const lc_name_index *names, const lc_tensor *tensor) {
    const lc_encoding *encoding = lc_encoding_of(&tensor->source);
    lc_quantised_weight weight;
    if (encoding)
        return encoding->name;
    return lc_find_scheme(names, &(lc_quantiser){0}, (lc_tensor *)tensor, &weight, NULL) == LC_OK &&
                   weight.part_count
               ? weight.packed.base.encoding.name
               : NULL;
}

static lc_status add_tensor(lc_inspection *result, size_t record, const lc_tensor *tensor,
                            const char *encoding, int threads, lc_error *error) {
    lc_dtype dtype = tensor->source.dtype;
    unsigned seen = 0;
    if (!encoding && (dtype == LC_DTYPE_F32 || dtype == LC_DTYPE_F64))
        LC_TRY(survey(tensor, threads, &seen, error));
    lc_dump_drop_pages(result->dump);
    if ((seen & SEEN_NUMBER) && !(seen & BEYOND_F32))
        dtype = !(seen & BEYOND_BF16)  ? LC_DTYPE_BF16
                : !(seen & BEYOND_F16) ? LC_DTYPE_F16
                                       : LC_DTYPE_F32;
    lc_inspected_tensor *tensors = lc_grow(result->tensors, result->tensor_count, sizeof *tensors);
    if (!tensors)
        return lc_out_of_memory(error);
    result->tensors = tensors;
    tensors[result->tensor_count++] = (lc_inspected_tensor){record, tensor, dtype, encoding};
    return LC_OK;
}

static lc_status inspect(const lc_dump *dump, int threads, lc_inspection *result, lc_error *error) {
    result->dump = dump;
    for (size_t index = 0; index < dump->record_count; index++) {
        const lc_tensor *tensors;
        size_t count;
        LC_TRY(lc_selected_tensors(dump, &dump->records[index], &tensors, &count, error));
        lc_name_index names;
        LC_TRY(lc_index_names(&dump->records[index], &names, error));
        lc_status status = LC_OK;
        for (size_t i = 0; i < count && status == LC_OK; i++)
            status = add_tensor(result, index, &tensors[i], name_encoding(&names, &tensors[i]),
                                threads, error);
        free(names.sorted);
        LC_TRY(status);
    }
    return lc_dump_check_unchanged(dump, error);
}

static lc_status run(cli_invocation *call, lc_dump **dump, lc_inspection *inspection) {
    const cli_usage usage = {
        .synopsis = "inspect FILE [flags]",
        .description = "Lists the cases, tensors, real precision and metadata of a file or folder.",
        .min_operands = 1,
        .max_operands = 1};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_RAW));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(cli_open_dump(call, call->arguments.operands.items[0], dump));
    LC_TRY(inspect(*dump, call->context->options.threads, inspection, call->error));
    call->passed = true;
    return cli_report(call, &lc_inspection_renderers, inspection);
}

lc_status cli_inspect(cli_invocation *call) {
    lc_dump *dump = NULL;
    lc_inspection inspection = {0};
    const lc_status status = run(call, &dump, &inspection);
    free(inspection.tensors);
    lc_dump_close(dump);
    return status;
}
