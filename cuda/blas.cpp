#include "cuda/blas.h"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <glob.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace lc {
namespace {

/* The header overloads this name, so decltype cannot give its type. */
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void *, const void *, cudaDataType, int, const void *,
                              cudaDataType, int, const void *, void *, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);

using Paths = std::vector<std::string>;

std::string folder_of(const std::string &path) {
    const size_t slash = path.rfind('/');
    return slash == std::string::npos ? "." : path.substr(0, slash);
}

/* Relative entries are dropped, so that the working folder cannot supply a library. */
Paths folders_in(const char *variable) {
    Paths folders;
    const char *entry = secure_getenv(variable);
    while (entry && *entry) {
        const size_t length = strcspn(entry, ":");
        if (*entry == '/')
            folders.emplace_back(entry, length);
        entry += length + (entry[length] == ':');
    }
    return folders;
}

/* Only `pattern` holds wildcards: the folder is taken literally. */
void add_matches(const std::string &folder, const char *pattern, Paths &paths) {
    std::string escaped;
    for (const char letter : folder)
        escaped += strchr("*?[\\", letter) ? std::string{'\\', letter} : std::string{letter};
    glob_t found{};
    if (glob((escaped + pattern).c_str(), 0, nullptr, &found) == 0)
        paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
}

/* Adds the packages of the Python in the folder `bin`, and says whether there is one. */
bool add_packages_of_python(const std::string &bin, Paths &folders) {
    if (access((bin + "/python3").c_str(), X_OK) != 0)
        return false;
    add_matches(bin, "/../lib/python3*/*-packages", folders);
    add_matches(bin, "/../local/lib/python3*/dist-packages", folders); // Debian's own Python
    return true;
}

/* Where pip may have installed NVIDIA's wheels, which the loader knows nothing of. */
Paths package_folders() {
    Paths folders = folders_in("PYTHONPATH");
    Dl_info own{};
    if (dladdr(reinterpret_cast<void *>(package_folders), &own) && own.dli_fname) {
        const std::string packages = folder_of(folder_of(own.dli_fname));
        if (packages.substr(packages.rfind('-') + 1) == "packages")
            folders.push_back(packages);
    }
    // The program as it was started: /proc/self/exe follows a virtual environment's link out of it.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (const auto *program = reinterpret_cast<const char *>(getauxval(AT_EXECFN)))
        add_packages_of_python(folder_of(program), folders);
    for (const std::string &bin : folders_in("PATH"))
        if (add_packages_of_python(bin, folders))
            break;
    for (const std::string &home : folders_in("HOME"))
        add_matches(home, "/.local/lib/python3*/site-packages", folders);
    return folders;
}

/* Versions 12 and 13 agree in all that is used here, and each brings its own CUDA runtime. A copy
 * that the caller's framework has loaded comes first, as a second one would cost its memory again.
 * For the same framework's sake the library is never unloaded. */
lc_status load_library(void **module, lc_error *error) {
    const Paths names = {"libcublas.so." + std::to_string(CUBLAS_VER_MAJOR),
                         CUBLAS_VER_MAJOR == 12 ? "libcublas.so.13" : "libcublas.so.12"};
    const auto load = [&](const std::string &path, int flags = 0) {
        *module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
        return *module != nullptr;
    };
    if (load(names[0], RTLD_NOLOAD) || load(names[1], RTLD_NOLOAD) || load(names[0]))
        return LC_OK;
    const char *loader_message = dlerror();
    const std::string cause = loader_message ? loader_message : "not found";

    Paths folders = {"", LC_CUDA_LIBRARY_FOLDER "/"}; // The first is the loader's own search.
    for (const std::string &packages : package_folders())
        for (const char *wheel : {"/nvidia/cu13/lib/", "/nvidia/cublas/lib/"})
            folders.push_back(packages + wheel);
    for (const std::string &name : names)
        for (const std::string &folder : folders)
            if (load(folder + name))
                return LC_OK;
    return lc_fail(error, LC_ERROR_DEVICE,
                   "hidden states on a GPU need cuBLAS: install pip's nvidia-cublas, put %s or %s "
                   "on LD_LIBRARY_PATH, or use --device cpu (%s)",
                   names[0].c_str(), names[1].c_str(), cause.c_str());
}

template <class Function>
lc_status find(void *module, const char *name, Function *&function, lc_error *error) {
    function = reinterpret_cast<Function *>(dlsym(module, name));
    if (!function)
        return lc_fail(error, LC_ERROR_DEVICE, "cuBLAS lacks %s; update it, or use --device cpu",
                       name);
    return LC_OK;
}

cudaDataType data_type_of(lc_dtype dtype) {
    if (dtype == LC_DTYPE_F32)
        return CUDA_R_32F;
    return dtype == LC_DTYPE_BF16 ? CUDA_R_16BF : CUDA_R_16F;
}

} // namespace

struct Blas::Library {
    decltype(cublasCreate_v2) *create = nullptr;
    decltype(cublasDestroy_v2) *destroy = nullptr;
    decltype(cublasSetStream_v2) *set_stream = nullptr;
    decltype(cublasSetMathMode) *set_math_mode = nullptr;
    decltype(cublasGetStatusString) *describe = nullptr;
    GemmEx *gemm = nullptr;
    cublasHandle_t handle = nullptr;

    lc_status check(cublasStatus_t result, const char *action, lc_error *error) const {
        if (result == CUBLAS_STATUS_SUCCESS)
            return LC_OK;
        const lc_status status =
            result == CUBLAS_STATUS_ALLOC_FAILED ? LC_ERROR_MEMORY : LC_ERROR_DEVICE;
        return lc_fail(error, status, "cannot %s: %s (cuBLAS status %d)", action, describe(result),
                       static_cast<int>(result));
    }
};

Blas::Blas() = default;

Blas::~Blas() {
    if (library)
        (void)library->check(library->destroy(library->handle), "stop cuBLAS", nullptr);
}

lc_status Blas::open(lc_error *error) {
    if (library)
        return LC_OK;
    void *module = nullptr;
    LC_TRY(load_library(&module, error));
    auto loaded = std::make_unique<Library>();
    LC_TRY(find(module, "cublasCreate_v2", loaded->create, error));
    LC_TRY(find(module, "cublasDestroy_v2", loaded->destroy, error));
    LC_TRY(find(module, "cublasSetStream_v2", loaded->set_stream, error));
    LC_TRY(find(module, "cublasSetMathMode", loaded->set_math_mode, error));
    LC_TRY(find(module, "cublasGetStatusString", loaded->describe, error));
    LC_TRY(find(module, "cublasGemmEx", loaded->gemm, error));
    LC_TRY(loaded->check(loaded->create(&loaded->handle), "start cuBLAS", error));
    library = std::move(loaded);
    return LC_OK;
}

lc_status Blas::multiply(const Product &product, cudaStream_t stream, lc_error *error) {
    // Only the pedantic modes promise plain float32 arithmetic in every phase; the default ones
    // leave the choice to cuBLAS and its environment variables. They also forgo tensor cores, which
    // 16-bit factors may use: their products are exact in float32.
    const bool is_pedantic = product.dtype == LC_DTYPE_F32;
    const auto mode =
        static_cast<cublasMath_t>((is_pedantic ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH) |
                                  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    const Library &blas = *library;
    LC_TRY(blas.check(blas.set_math_mode(blas.handle, mode), "set cuBLAS's precision", error));
    LC_TRY(blas.check(blas.set_stream(blas.handle, stream), "set cuBLAS's stream", error));

    // cuBLAS is column-major, so it sees each matrix transposed: logits' = weight * hidden'.
    const float one = 1, zero = 0;
    const cudaDataType type = data_type_of(product.dtype);
    return blas.check(blas.gemm(blas.handle, CUBLAS_OP_T, CUBLAS_OP_N, product.columns,
                                product.rows, product.width, &one, product.weight, type,
                                product.width, product.hidden, type, product.width, &zero,
                                product.logits, CUDA_R_32F, product.logit_stride,
                                is_pedantic ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F,
                                CUBLAS_GEMM_DEFAULT),
                      "multiply by the head", error);
}

} // namespace lc
