/* The emulated backend is compiled with these in place of dlopen() and dlsym(). */
#include "tests/cuda/emulator/emulator.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>

namespace {

using Symbols = std::map<std::string, void *>;

/* The header overloads this name. */
cublasStatus_t (*const gemm)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                             const void *, const void *, cudaDataType, int, const void *,
                             cudaDataType, int, const void *, void *, cudaDataType, int,
                             cublasComputeType_t, cublasGemmAlgo_t) = cublasGemmEx;

Symbols blas = {{"cublasCreate_v2", reinterpret_cast<void *>(cublasCreate_v2)},
                {"cublasDestroy_v2", reinterpret_cast<void *>(cublasDestroy_v2)},
                {"cublasSetStream_v2", reinterpret_cast<void *>(cublasSetStream_v2)},
                {"cublasSetMathMode", reinterpret_cast<void *>(cublasSetMathMode)},
                {"cublasGetStatusString", reinterpret_cast<void *>(cublasGetStatusString)},
                {"cublasGemmEx", reinterpret_cast<void *>(gemm)}};

Symbols driver = {{"cuCtxGetCurrent", reinterpret_cast<void *>(cuCtxGetCurrent)},
                  {"cuCtxSetCurrent", reinterpret_cast<void *>(cuCtxSetCurrent)},
                  {"cuPointerGetAttribute", reinterpret_cast<void *>(cuPointerGetAttribute)}};

/* LC_EMULATOR_CUBLAS is the only copy: a file's path, or a name that the loader finds itself.
 * LC_EMULATOR_LOADED_CUBLAS names one that the process holds already. */
bool is_blas(const std::string &name, int flags) {
    if (flags & RTLD_NOLOAD) {
        const char *loaded = getenv("LC_EMULATOR_LOADED_CUBLAS");
        return loaded && name == loaded;
    }
    const char *copy = getenv("LC_EMULATOR_CUBLAS");
    if (!copy)
        return name == "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
    std::error_code missing;
    return name == copy || std::filesystem::equivalent(name, copy, missing);
}

} // namespace

extern "C" void *emulated_dlopen(const char *name, int flags) {
    if (std::string(name) == "libcuda.so.1")
        return &driver;
    const bool is_hidden = emulator::is_switched_on("LC_EMULATOR_NO_CUBLAS");
    return !is_hidden && is_blas(name, flags) ? &blas : nullptr;
}

extern "C" void *emulated_dlsym(void *module, const char *name) {
    const Symbols &symbols = *static_cast<const Symbols *>(module);
    const auto found = symbols.find(name);
    return found == symbols.end() ? nullptr : found->second;
}
