#include "cli/selftest/selftest.h"

#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "host/cpu/cpu_backend.h"
#include "host/known_row.h"

#include <stdlib.h>
#include <string.h>

static void check_all_rows(lc_backend *backend, lc_backend_check *check) {
    static const lc_dtype dtypes[] = {LC_DTYPE_F32, LC_DTYPE_BF16, LC_DTYPE_F16};
    memcpy(check->device, backend->device, sizeof check->device);
    memcpy(check->description, backend->description, sizeof check->description);
    for (size_t row = 0; lc_known_row_name(row); row++) {
        for (int pair = 0; pair < 9; pair++) {
            lc_error error;
            if (lc_check_known_row(backend, row, dtypes[pair / 3], dtypes[pair % 3], &error))
                lc_add_message(&check->failures, "%s", error.message);
            check->check_count++;
        }
    }
}

/* Closes the backend. */
static lc_status check_backend(lc_backend *backend, lc_selftest *result, lc_error *error) {
    lc_backend_check *checks = lc_grow(result->backends, result->backend_count, sizeof *checks);
    if (checks) {
        result->backends = checks;
        lc_backend_check *check = &checks[result->backend_count++];
        check_all_rows(backend, check);
        result->passed &= check->failures.count == 0 && !check->failures.failed;
    }
    backend->close(backend);
    return checks ? LC_OK : lc_out_of_memory(error);
}

static lc_status check_gpu(int index, lc_selftest *result, lc_error *error) {
    lc_backend *backend = NULL;
    LC_TRY(lc_cuda_open(index, 1, &backend, error));
    return check_backend(backend, result, error);
}

lc_status lc_run_selftest(const lc_options *options, lc_selftest *result, lc_error *error) {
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

void lc_selftest_free(lc_selftest *result) {
    for (size_t i = 0; i < result->backend_count; i++)
        lc_messages_free(&result->backends[i].failures);
    free(result->backends);
    lc_messages_free(&result->warnings);
}
