#include "suite/hardware.h"

#include "core/memory.h"

#include <fnmatch.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

/* Virtual machines may give many generations one name, so family and model are added. */
static void describe_cpu(char *description, size_t size) {
    static const char *const keys[] = {"model name\t", "cpu family\t", "model\t", "CPU part\t"};
    struct utsname system;
    size_t length =
        (size_t)snprintf(description, size, "%s", uname(&system) == 0 ? system.machine : "unknown");
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file) && *line != '\n') {
        const char *value = strstr(line, ": ");
        for (size_t i = 0; value && i < LC_COUNT_OF(keys) && length < size; i++)
            if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                length += (size_t)snprintf(description + length, size - length, ", %.*s",
                                           (int)strcspn(value + 2, "\n"), value + 2);
    }
    if (file)
        fclose(file);
}

void lc_find_hardware(lc_hardware *hardware) {
    *hardware = (lc_hardware){.gpu_summary = "none"};
    describe_cpu(hardware->cpu, sizeof hardware->cpu);
    snprintf(hardware->cores, sizeof hardware->cores, "%d", omp_get_num_procs());
    lc_text summary = {0};
    lc_gpu_description *gpus = hardware->gpus;
    int count = 0;
    lc_cuda_count_devices(&count, NULL);
    while (hardware->gpu_count < lc_min(count, LC_MAX_GPUS) &&
           lc_cuda_describe(hardware->gpu_count, &gpus[hardware->gpu_count], NULL) == LC_OK)
        hardware->gpu_count++;
    for (int i = 0, run = 1; i < hardware->gpu_count; i++, run++) {
        if (i + 1 < hardware->gpu_count && strcmp(gpus[i].name, gpus[i + 1].name) == 0)
            continue;
        lc_text_printf(&summary, "%s%d x %s", summary.length ? ", " : "", run, gpus[i].name);
        run = 0;
    }
    if (summary.data)
        snprintf(hardware->gpu_summary, sizeof hardware->gpu_summary, "%s", summary.data);
    lc_text_free(&summary);
}

bool lc_meets_requirements(const lc_hardware *hardware, const lc_requirements *needs,
                           lc_text *reason) {
    const bool needs_one =
        needs->gpu_name || needs->gpu_memory_gb > 0 || needs->compute_capability > 0;
    const int64_t needed = lc_max(needs->gpus, needs_one);
    int64_t fitting = 0;
    /* Counted in units of 1e9 bytes, so that a card sold as 80 GB has 80. */
    for (const lc_gpu_description *gpu = hardware->gpus; gpu < hardware->gpus + hardware->gpu_count;
         gpu++)
        fitting += (double)gpu->memory_bytes >= needs->gpu_memory_gb * 1e9 &&
                   10 * gpu->major + gpu->minor >= round(10 * needs->compute_capability) &&
                   (!needs->gpu_name || strstr(gpu->name, needs->gpu_name) ||
                    fnmatch(needs->gpu_name, gpu->name, 0) == 0);
    if (fitting >= needed)
        return true;
    lc_text_printf(reason, "needs %lld GPU%s", (long long)needed, needed == 1 ? "" : "s");
    if (needs->gpu_name)
        lc_text_printf(reason, ", named %s", needs->gpu_name);
    if (needs->gpu_memory_gb > 0)
        lc_text_printf(reason, ", with %g GB", needs->gpu_memory_gb);
    if (needs->compute_capability > 0)
        lc_text_printf(reason, ", of compute capability %.1f", needs->compute_capability);
    lc_text_printf(reason, "; this machine has %s", hardware->gpu_summary);
    return false;
}
