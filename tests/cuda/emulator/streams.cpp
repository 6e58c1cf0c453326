/* Streams and events. Work runs as late as CUDA allows, so a missing wait reads stale data. */
#include "tests/cuda/emulator/emulator.h"

#include <deque>

using namespace emulator;

struct CUstream_st {
    int device;
    bool is_blocking; /* ordered with its device's default stream */
    bool is_destroyed = false;
    std::deque<Work> pending{};
    size_t started = 0;
};

/* A place in a stream. An event that was never recorded has none. */
struct CUevent_st {
    cudaStream_t stream = nullptr;
    size_t position = 0;
    int device = 0;

    void wait() const {
        while (stream && stream->started < position) {
            const Work work = std::move(stream->pending.front());
            stream->pending.pop_front();
            stream->started++;
            work();
        }
    }
};

namespace {

/* Each device's default stream comes first. None is ever removed, as events may outlive it. */
std::deque<CUstream_st> &all_streams() {
    static std::deque<CUstream_st> streams = [] {
        std::deque<CUstream_st> defaults;
        for (int device = 0; device < device_count; device++)
            defaults.push_back({device, true});
        return defaults;
    }();
    return streams;
}

int kernel_device = 0;

CUstream_st &per_thread_stream(int device) {
    thread_local cudaStream_t streams[device_count];
    if (!streams[device])
        streams[device] = &all_streams().emplace_back(CUstream_st{device, true});
    return *streams[device];
}

CUstream_st &resolve(cudaStream_t stream) {
    if (!stream || stream == cudaStreamLegacy)
        return all_streams()[current_device()];
    if (stream == cudaStreamPerThread)
        return per_thread_stream(current_device());
    if (stream->is_destroyed)
        fault("a destroyed stream is used");
    return *stream;
}

CUevent_st end_of(CUstream_st &stream) {
    return {&stream, stream.started + stream.pending.size(), stream.device};
}

void order_with_default_stream(CUstream_st &stream) {
    const CUstream_st *default_stream = &all_streams()[stream.device];
    for (CUstream_st &other : all_streams()) {
        const bool is_ordered = (&stream == default_stream) != (&other == default_stream) &&
                                other.device == stream.device && stream.is_blocking &&
                                other.is_blocking;
        if (is_ordered && !other.pending.empty())
            stream.pending.emplace_back([end = end_of(other)] { end.wait(); });
    }
}

} // namespace

cudaError_t emulator::enqueue(cudaStream_t stream, Work work) {
    const auto lock = lock_runtime();
    CUstream_st &queue = resolve(stream);
    order_with_default_stream(queue);
    queue.pending.push_back(std::move(work));
    return cudaSuccess;
}

cudaError_t emulator::enqueue_kernel(const cudaLaunchConfig_t &config, Work thread) {
    const auto lock = lock_runtime();
    const dim3 grid = config.gridDim, block = config.blockDim;
    if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > max_block_threads)
        return failure(cudaErrorInvalidConfiguration);
    if (grid.y * grid.z * block.y * block.z != 1 || block.x % warp_size || config.dynamicSmemBytes)
        fault("only 1-D launches of whole warps with static shared memory are modelled");
    const int device = current_device();
    if (resolve(config.stream).device != device)
        return failure(cudaErrorInvalidResourceHandle);
    if (!request_memory()) // A kernel's code is loaded when it is first launched.
        return failure(cudaErrorMemoryAllocation);
    return enqueue(config.stream, [=, thread = std::move(thread)] {
        kernel_device = device;
        run_grid(grid.x, block.x, thread);
    });
}

void emulator::finish_all_streams() {
    const auto lock = lock_runtime();
    for (CUstream_st &stream : all_streams())
        end_of(stream).wait();
}

int emulator::device_of(cudaStream_t stream) {
    const auto lock = lock_runtime();
    return resolve(stream).device;
}

int emulator::running_device() {
    return kernel_device;
}

/* Parameters are named as in the toolkit's prototypes. */

cudaError_t cudaDeviceSynchronize() {
    finish_all_streams();
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    const auto lock = lock_runtime();
    if (!acquire_resource())
        return failure(cudaErrorMemoryAllocation);
    all_streams().push_back({current_device(), !(flags & cudaStreamNonBlocking)});
    *pStream = &all_streams().back();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const auto lock = lock_runtime();
    resolve(stream).is_destroyed = true;
    release_resource();
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    const auto lock = lock_runtime();
    count_wait();
    end_of(resolve(stream)).wait();
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    const auto lock = lock_runtime();
    return enqueue(stream, [recorded = *event] { recorded.wait(); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned /*flags*/) {
    if (!acquire_resource())
        return failure(cudaErrorMemoryAllocation);
    *event = new CUevent_st{nullptr, 0, current_device()};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    release_resource();
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    const auto lock = lock_runtime();
    if (resolve(stream).device != event->device)
        return failure(cudaErrorInvalidResourceHandle);
    *event = end_of(resolve(stream));
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    const auto lock = lock_runtime();
    count_wait();
    event->wait();
    return cudaSuccess;
}
