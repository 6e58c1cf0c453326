/* What a test can ask the emulator that it could not ask CUDA. */
#ifndef LC_TESTS_CUDA_EMULATOR_RESOURCES_H
#define LC_TESTS_CUDA_EMULATOR_RESOURCES_H

#ifdef __cplusplus
extern "C" {
#endif

/* The allocations, streams, events and cuBLAS handles that have not been released. */
int emulator_live_resources(void);

/* How many of those were ever made, and how often the host has waited for a stream or an event. */
int emulator_acquired_resources(void);
int emulator_waits(void);

#ifdef __cplusplus
}
#endif
#endif
