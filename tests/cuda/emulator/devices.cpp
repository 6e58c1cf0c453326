/* The emulated GPUs, their contexts, and the runtime's errors. */
#include "tests/cuda/emulator/emulator.h"

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

/* A device's primary context. */
struct CUctx_st {
    bool is_started;
};

namespace {

CUctx_st contexts[emulator::device_count];
thread_local CUcontext current_context = nullptr;
thread_local cudaError_t last_error = cudaSuccess;

bool exists(int device) {
    return device >= 0 && device < emulator::device_count;
}

void bind_context(int device) {
    if (device == 0 && emulator::is_switched_on("LC_EMULATOR_FIRST_GPU_TAKEN"))
        emulator::fault("a context is started on a GPU that another process has");
    contexts[device].is_started = true;
    current_context = &contexts[device];
}

} // namespace

void emulator::fault(const char *what) {
    fprintf(stderr, "emulator: %s\n", what);
    abort();
}

std::unique_lock<std::recursive_mutex> emulator::lock_runtime() {
    static std::recursive_mutex mutex;
    return std::unique_lock(mutex);
}

int emulator::current_device() {
    const auto lock = lock_runtime();
    if (!current_context)
        bind_context(0);
    return static_cast<int>(current_context - contexts);
}

bool emulator::is_switched_on(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") != 0;
}

cudaError_t emulator::failure(cudaError_t error) {
    return last_error = error;
}

cudaError_t cudaGetLastError() {
    return std::exchange(last_error, cudaSuccess);
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInsufficientDriver:
        return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle:
        return "invalid resource handle";
    default:
        return "invalid argument";
    }
}

/* LC_EMULATOR_OLD_DRIVER installs one for CUDA 10.2, which is older than any supported runtime. */
cudaError_t cudaDriverGetVersion(int *driverVersion) {
    *driverVersion = emulator::is_switched_on("LC_EMULATOR_OLD_DRIVER") ? 10020 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    if (emulator::is_switched_on("LC_EMULATOR_OLD_DRIVER"))
        return emulator::failure(cudaErrorInsufficientDriver);
    *count = emulator::device_count;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = current_context ? emulator::current_device() : 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    if (!exists(device))
        return emulator::failure(cudaErrorInvalidDevice);
    const auto lock = emulator::lock_runtime();
    if (!contexts[device].is_started && !emulator::request_memory())
        return emulator::failure(cudaErrorMemoryAllocation);
    bind_context(device);
    return cudaSuccess;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = current_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    current_context = ctx;
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device) {
    if (!exists(device))
        return emulator::failure(cudaErrorInvalidDevice);
    *prop = {};
    prop->totalGlobalMem = size_t{16} << 30;
    prop->major = 8;
    prop->minor = 6;
    snprintf(prop->name, sizeof prop->name, "emulator (not a GPU)");
    return cudaSuccess;
}
