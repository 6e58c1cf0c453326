/* Runs rows with known answers on every backend that this machine has. */
#include "cli/commands.h"
#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "host/compare/measure.h"
#include "host/cpu/cpu_backend.h"
#include "host/known_row.h"
#include "host/report/json.h"
#include "host/report/terminal.h"

#include <stdlib.h>
#include <string.h>

static const lc_known_row other_rows[] = {
    {"equal rows", true, {{4000, -2, -2}, {1, 12, 12}, {99, 3, 3}}},
    {"a tiny difference", true, {{4000, 0, 0}, {1, 12, 12}, {3, 0x1p-8F, 0x1.02p-8F}}},
    {"log-probabilities", true, {{4000, 1, -19}, {1, 16, -4}, {7, 10, -10.5F}}},
    {"a full vocabulary", true, {{100000, -3, -3.25F}, {1, 14, 14}, {51935, 0, 0.125F}}},
    {"suppressed on both sides",
     true,
     {{2000, -INFINITY, -1e4F}, {2000, 1, 1.5F}, {1, 8, 8}, {9, -1e9F, -INFINITY}}},
    {"suppressed in the golden only", false, {{2500, -INFINITY, 0}, {2000, 1, 1}, {1, 8, 8}}},
    {"-inf in the port only", false, {{3000, 0, 0}, {1, -200, -INFINITY}, {1, 8, 8}}},
    {"a large offset where the weight underflows",
     false,
     {{1, 0, 0}, {1, -88, -0.5F}, {3000, -30, -30}}},
    {"a large offset where the weight is lost",
     false,
     {{1, 0, 0}, {3000, -30, -30}, {1, -105, -17.5F}}},
    {"an offset that overflows", false, {{1, -170, 20}, {1, 0, 0}, {3000, -30, -30}}},
    {"a flat row with an outlier on top", false, {{1, 0.125F, -6}, {60000, 0, 0}}},
    {"NaN in the port", false, {{3000, 0, 0}, {1, -50, NAN}, {1, 8, 8}}},
    {"NaN beside a suppressed column", false, {{3000, 0, 0}, {1, NAN, -INFINITY}, {1, 8, 8}}},
    {"+inf on both sides", false, {{3000, 0, 0}, {1, INFINITY, INFINITY}}},
    {"everything suppressed", false, {{3000, -1e4F, -1e4F}}},
};

typedef struct backend_check {
    char device[16], description[128];
    int check_count;
    lc_messages failures;
} backend_check;

typedef struct selftest {
    bool passed;
    backend_check *backends;
    size_t backend_count;
    lc_messages warnings;
} selftest;

/* As `compare` does it, with the pass in double for hard rows. */
static lc_status measure_fully(lc_backend *backend, const lc_row_job *job, lc_measured_kl *result,
                               lc_error *error) {
    lc_row_measure measure = {0};
    LC_TRY(
        lc_measure_rows(backend, &(lc_measure_job){.rows = *job, .threads = 1}, &measure, error));
    *result = (lc_measured_kl){measure.kl, measure.redone};
    return LC_OK;
}

static void check_all_rows(lc_backend *backend, backend_check *check) {
    static const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16};
    memcpy(check->device, backend->device, sizeof check->device);
    memcpy(check->description, backend->description, sizeof check->description);
    for (size_t i = 0; i <= LC_COUNT_OF(other_rows); i++) {
        const lc_known_row *row = i ? &other_rows[i - 1] : &lc_ordinary_row;
        for (int pair = 0; pair < 9; pair++) {
            lc_error error;
            if (lc_check_known_row(backend, measure_fully, row, dtypes[pair / 3], dtypes[pair % 3],
                                   &error))
                lc_add_message(&check->failures, "%s", error.message);
            check->check_count++;
        }
    }
}

/* Closes the backend. */
static lc_status check_backend(lc_backend *backend, selftest *result, lc_error *error) {
    backend_check *checks = lc_grow(result->backends, result->backend_count, sizeof *checks);
    if (checks) {
        result->backends = checks;
        backend_check *check = &checks[result->backend_count++];
        check_all_rows(backend, check);
        result->passed &= check->failures.count == 0 && !check->failures.failed;
    }
    backend->close(backend);
    return checks ? LC_OK : lc_out_of_memory(error);
}

static lc_status check_gpu(int index, selftest *result, lc_error *error) {
    lc_backend *backend = NULL;
    LC_TRY(lc_cuda_open(index, 1, &backend, error));
    return check_backend(backend, result, error);
}

/* options->device narrows it to the CPU or one GPU. */
static lc_status check_backends(const lc_options *options, selftest *result, lc_error *error) {
    result->passed = true;
    if (options->device == LC_DEVICE_CUDA)
        return check_gpu(options->device_index, result, error);
    for (lc_isa isa = LC_ISA_PLAIN; isa <= LC_ISA_NEON; isa++) {
        if (!lc_cpu_supports(isa))
            continue;
        lc_backend *backend = NULL;
        LC_TRY(lc_cpu_open(isa, 1, &backend, error));
        LC_TRY(check_backend(backend, result, error));
    }
    int gpu_count = 0;
    lc_error reason;
    if (options->device == LC_DEVICE_AUTO && lc_cuda_count_devices(&gpu_count, &reason) != LC_OK) {
        lc_add_message(&result->warnings, "no GPU was tested: %s", reason.message);
        return LC_OK;
    }
    for (int index = 0; index < gpu_count; index++)
        LC_TRY(check_gpu(index, result, error));
    return LC_OK;
}

static void free_selftest(selftest *result) {
    for (size_t i = 0; i < result->backend_count; i++)
        lc_messages_free(&result->backends[i].failures);
    free(result->backends);
    lc_messages_free(&result->warnings);
}

static lc_status render_json(const void *given, char **text, lc_error *error) {
    const selftest *result = given;
    bool failed;
    const lc_json root = lc_json_start(result->passed, &failed);
    lc_json_messages(root, "warnings", &result->warnings);
    const lc_json list = lc_json_list(root, "backends");
    for (size_t i = 0; i < result->backend_count; i++) {
        const backend_check *check = &result->backends[i];
        const lc_json object = lc_json_object(list, NULL);
        lc_json_string(object, "device", check->device);
        lc_json_string(object, "description", check->description);
        lc_json_bool(object, "passed", check->failures.count == 0);
        lc_json_integer(object, "checks", check->check_count);
        lc_json_messages(object, "failures", &check->failures);
    }
    return lc_json_finish(root, text, error);
}

static lc_status render_text(const void *given, bool has_colour, char **text, lc_error *error) {
    const selftest *result = given;
    lc_page page = {.has_colour = has_colour};
    for (size_t i = 0; i < result->backend_count; i++) {
        const backend_check *check = &result->backends[i];
        lc_page_verdict(&page, check->failures.count == 0);
        lc_text_printf(&page.text, "  %s (%s): %d of %d known answers\n", check->device,
                       check->description, check->check_count - (int)check->failures.count,
                       check->check_count);
        lc_page_failures(&page, &check->failures);
    }
    lc_page_warnings(&page, &result->warnings);
    return lc_text_finish(&page.text, text, error);
}

static const lc_renderers renderers = {render_text, render_json, NULL};

static lc_status run(cli_invocation *call, selftest *result) {
    const cli_usage usage = {
        .synopsis = "selftest [flags]",
        .description = "Runs ordinary and hard rows with known answers on every backend present."};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_DEVICE));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(check_backends(&call->options, result, call->error));
    call->passed = result->passed;
    return cli_report(call, &renderers, result);
}

lc_status cli_selftest(cli_invocation *call) {
    selftest result = {0};
    const lc_status status = run(call, &result);
    free_selftest(&result);
    return status;
}
