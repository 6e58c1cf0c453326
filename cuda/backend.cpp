/* Finding, opening and closing a GPU. */
#include "cuda/cuda_backend.h"

#include "cuda/element_diff.h"
#include "cuda/projector.h"
#include "cuda/row_scan.h"

#include <cstdio>
#include <new>

namespace {

struct CudaBackend : lc_backend {
    lc::Device gpu;
};

lc_status scan_on_gpu(lc_backend *backend, const lc_row_job *job, lc_row_state *states,
                      lc_error *error) {
    lc::Device &gpu = static_cast<CudaBackend *>(backend)->gpu;
    return lc::run_on(gpu, error, [&] { return lc::scan_rows(gpu, *job, states, error); });
}

lc_status scan_ranges_on_gpu(lc_backend *backend, const lc_row_job *job,
                             const lc_column_ranges *ranges, lc_row_state *states,
                             lc_error *error) {
    lc::Device &gpu = static_cast<CudaBackend *>(backend)->gpu;
    return lc::run_on(gpu, error,
                      [&] { return lc::scan_ranges(gpu, *job, *ranges, states, error); });
}

lc_status diff_on_gpu(lc_backend *backend, const lc_diff_job *job, lc_diff_state *state,
                      lc_error *error) {
    lc::Device &gpu = static_cast<CudaBackend *>(backend)->gpu;
    return lc::run_on(gpu, error, [&] { return lc::diff_elements(gpu, *job, state, error); });
}

lc_status project_on_gpu(lc_backend *backend, const lc_head *head, void *stream,
                         lc_projector **projector, lc_error *error) {
    lc::Device &gpu = static_cast<CudaBackend *>(backend)->gpu;
    *projector = nullptr;
    return lc::run_on(gpu, error, [&] {
        return lc::open_projector(gpu, *head, lc::stream_behind(stream), projector, error);
    });
}

void close_gpu(lc_backend *backend) {
    auto *cuda = static_cast<CudaBackend *>(backend);
    lc::delete_on(cuda->gpu, cuda);
}

} // namespace

void lc_cuda_versions(int *driver, int *runtime) {
    if (lc::check(cudaDriverGetVersion(driver), "ask for a version", nullptr) != LC_OK)
        *driver = 0;
    // Without a usable driver some runtimes fail even here. Ours is linked statically, so it is
    // the one of the headers.
    if (lc::check(cudaRuntimeGetVersion(runtime), "ask for a version", nullptr) != LC_OK)
        *runtime = CUDART_VERSION;
}

lc_status lc_cuda_count_devices(int *count, lc_error *error) {
    *count = 0;
    const cudaError_t result = cudaGetDeviceCount(count);
    const char *action = result == cudaErrorInsufficientDriver
                             ? "use a GPU, as the NVIDIA driver is missing or too old"
                             : "find a GPU";
    lc_status status = lc::check(result, action, error);
    if (status == LC_OK && *count == 0)
        status = lc_fail(error, LC_ERROR_DEVICE, "there is no GPU");
    if (status != LC_OK)
        lc_cuda_add_versions(error);
    return status;
}

lc_status lc_cuda_open(int device_index, int threads, lc_backend **backend, lc_error *error) {
    *backend = nullptr;
    int count = 0;
    LC_TRY(lc_cuda_count_devices(&count, error));
    if (device_index < 0 || device_index >= count)
        return lc_fail(error, LC_ERROR_DEVICE, "there is no GPU cuda:%d; the last one is cuda:%d",
                       device_index, count - 1);
    lc_gpu_description gpu;
    LC_TRY(lc_cuda_describe(device_index, &gpu, error));
    lc::DeviceGuard guard;
    LC_TRY(guard.enter(device_index, error));

    std::unique_ptr<CudaBackend> cuda(new (std::nothrow) CudaBackend{});
    if (!cuda)
        return lc_out_of_memory(error);
    LC_TRY(lc::create_stream(cuda->gpu.stream, error));
    cuda->gpu.index = device_index;
    cuda->gpu.host_threads = threads;
    snprintf(cuda->device, sizeof cuda->device, "cuda:%d", device_index);
    snprintf(cuda->description, sizeof cuda->description, "%s", gpu.name);
    cuda->scan_rows = scan_on_gpu;
    cuda->scan_ranges = scan_ranges_on_gpu;
    cuda->diff_elements = diff_on_gpu;
    cuda->open_projector = project_on_gpu;
    cuda->close = close_gpu;
    *backend = cuda.release();
    return LC_OK;
}

lc_status lc_cuda_describe(int device_index, lc_gpu_description *description, lc_error *error) {
    cudaDeviceProp properties{};
    LC_TRY(lc::check(cudaGetDeviceProperties(&properties, device_index), "query the GPU", error));
    *description = {
        {}, static_cast<int64_t>(properties.totalGlobalMem), properties.major, properties.minor};
    snprintf(description->name, sizeof description->name, "%.*s",
             static_cast<int>(sizeof description->name) - 1, properties.name);
    return LC_OK;
}
