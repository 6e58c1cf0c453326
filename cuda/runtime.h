/* The CUDA runtime with checked calls and owned resources. */
#ifndef LC_CUDA_RUNTIME_H
#define LC_CUDA_RUNTIME_H

#include "core/error.h"

#include <cuda_runtime_api.h>

#include <memory>

namespace lc {

/* Turns a runtime result into a status, with the message "cannot ACTION: CAUSE". */
lc_status check(cudaError_t result, const char *action, lc_error *error);

/* A release that fails has nobody to tell, and leaves nothing to retry. */
template <auto release>
struct Releaser {
    template <class Handle>
    void operator()(Handle handle) const {
        (void)check(release(handle), "release a GPU resource", nullptr);
    }
};

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

/* The stream to use for a caller's. cudaStreamPerThread names another stream in each of our
 * threads, so the legacy stream stands in, which waits for all of those. */
inline cudaStream_t stream_behind(void *callers) {
    return callers == cudaStreamPerThread ? cudaStreamLegacy : static_cast<cudaStream_t>(callers);
}

lc_status create_stream(Stream &stream, lc_error *error);
lc_status create_event(Event &event, lc_error *error);

/* Memory that is kept between jobs, because allocating it stalls the whole GPU. */
class Buffer {
  public:
    enum Place {
        on_device,
        pinned
    };

    explicit Buffer(Place where) : place(where) {}
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer();

    /* Growing loses the contents. Fails with LC_ERROR_MEMORY when there is no room. */
    lc_status reserve(size_t bytes, lc_error *error);

    char *data() const {
        return static_cast<char *>(memory);
    }

  private:
    void release();

    Place place;
    void *memory = nullptr;
    size_t capacity = 0;
};

inline cudaLaunchConfig_t grid_of(int blocks, int threads, cudaStream_t stream) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(threads);
    config.stream = stream;
    return config;
}

/* In place of a dtype that a kernel is specialised for. */
constexpr int any_dtype = -1;

/* What a kernel's widest load reads, and the alignment that it needs. */
constexpr size_t pack_bytes = 16;

constexpr size_t round_up(size_t count, size_t step) {
    return (count + step - 1) / step * step;
}

} // namespace lc

#endif
