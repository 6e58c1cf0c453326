/* The machine that a suite runs on. */
#ifndef LC_SUITE_HARDWARE_H
#define LC_SUITE_HARDWARE_H

#include "cuda/cuda_backend.h"
#include "suite/suite.h"

#define LC_MAX_GPUS 64

typedef struct lc_hardware {
    char cpu[128], cores[16], gpu_summary[256];
    lc_gpu_description gpus[LC_MAX_GPUS];
    int gpu_count;
} lc_hardware;

void lc_find_hardware(lc_hardware *hardware);

/* Otherwise `reason` says what is lacking. */
bool lc_meets_requirements(const lc_hardware *hardware, const lc_requirements *needs,
                           lc_text *reason);

#endif
