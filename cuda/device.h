/* What an open GPU keeps between jobs. */
#ifndef LC_CUDA_DEVICE_H
#define LC_CUDA_DEVICE_H

#include "cuda/blas.h"
#include "cuda/device_guard.h"
#include "cuda/pipeline.h"

#include <new>

namespace lc {

/* A projector's buffers, but for its head. */
struct Workspace {
    Buffer tile{Buffer::on_device};
    Buffer float_rows{Buffer::on_device};
    Buffer narrow_rows{Buffer::on_device}; /* in the head's type, when that has 16 bits */
    Buffer slice{Buffer::on_device};       /* some of the head in float32, unless it all is */
    Buffer bias{Buffer::on_device};
};

struct Device {
    int index = 0;
    int host_threads = 1;
    int open_projectors = 0;
    Stream stream;
    Pipeline pipeline;
    Blas blas;
    /* Those of closed projectors, since allocating stalls the GPU. One is for the first head that
     * is open at a time, and the smaller one for the second. */
    std::unique_ptr<Workspace> idle_workspaces[2];

    /* A job that stages both sides need not queue behind the caller: a staged source on another
     * GPU waits for its own stream when it is read. */
    cudaStream_t stream_for(bool reads_in_place, void *callers_stream) const {
        return reads_in_place ? stream_behind(callers_stream) : stream.get();
    }
};

/* Runs a call from C with the GPU current, and lets no exception out. */
template <class Call>
lc_status run_on(const Device &device, lc_error *error, Call call) {
    DeviceGuard guard;
    LC_TRY(guard.enter(device.index, error));
    try {
        return call();
    } catch (const std::bad_alloc &) {
        return lc_out_of_memory(error);
    }
}

/* The host's memory goes even when the GPU cannot be made current. */
template <class Owner>
void delete_on(const Device &device, Owner *owner) {
    DeviceGuard guard;
    (void)guard.enter(device.index, nullptr);
    delete owner;
}

} // namespace lc

#endif
