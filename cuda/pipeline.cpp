#include "cuda/pipeline.h"

#include "core/memory.h"

namespace lc {

/* About a millisecond of PCIe: long against a launch, yet quick to pin. */
constexpr size_t preferred_batch_bytes = size_t{32} << 20;
constexpr size_t part_alignment = 256;

lc_status Pipeline::reserve(BatchBytes bytes, int slot_count, lc_error *error) {
    output_offset = round_up(bytes.input, part_alignment);
    scratch_offset = output_offset + round_up(bytes.output, part_alignment);
    LC_TRY(device.reserve(scratch_offset + bytes.scratch, error));
    for (int i = 0; i < slot_count; i++) {
        LC_TRY(slots[i].staging.reserve(output_offset + bytes.output, error));
        if (!slots[i].finished)
            LC_TRY(create_event(slots[i].finished, error));
    }
    return LC_OK;
}

/* A GPU that a model has nearly filled gets smaller batches, down to one item. */
lc_status Pipeline::choose_batch_size(const BatchedJob &job, int64_t item_count, lc_error *error) {
    const auto total_for = [&](int64_t count) {
        const BatchBytes bytes = job.bytes_for(count);
        return bytes.input + bytes.output + bytes.scratch;
    };
    // The first item may bring costs that the others share, so the whole job is tried first.
    const auto fitting = static_cast<int64_t>(preferred_batch_bytes / total_for(1));
    batch_size = total_for(item_count) <= preferred_batch_bytes
                     ? item_count
                     : lc_min(item_count, lc_max(1, fitting));
    for (;; batch_size /= 2) {
        const int slot_count = batch_size < item_count ? 2 : 1;
        const lc_status status = reserve(job.bytes_for(batch_size), slot_count, error);
        if (status != LC_ERROR_MEMORY || batch_size == 1)
            return status;
    }
}

lc_status Pipeline::submit(const BatchedJob &job, Batch batch, Slot &slot, cudaStream_t stream,
                           lc_error *error) {
    const BatchBytes bytes = job.bytes_for(batch.count);
    char *const host = slot.staging.data();
    const DeviceMemory memory = {device.data(), device.data() + output_offset,
                                 device.data() + scratch_offset};
    LC_TRY(job.fill(batch, host, error));
    LC_TRY(check(cudaMemcpyAsync(device.data(), host, bytes.input, cudaMemcpyHostToDevice, stream),
                 "copy to the GPU", error));
    LC_TRY(job.launch(batch, memory, stream, error));
    if (bytes.output > 0)
        LC_TRY(check(cudaMemcpyAsync(host + output_offset, memory.output, bytes.output,
                                     cudaMemcpyDeviceToHost, stream),
                     "copy from the GPU", error));
    LC_TRY(check(cudaEventRecord(slot.finished.get(), stream), "record a GPU event", error));
    slot.in_flight = batch;
    return LC_OK;
}

lc_status Pipeline::retire(BatchedJob &job, Slot &slot, lc_error *error) {
    if (slot.in_flight.count == 0)
        return LC_OK;
    LC_TRY(check(cudaEventSynchronize(slot.finished.get()), "finish the GPU's work", error));
    job.collect(slot.in_flight, slot.staging.data() + output_offset);
    slot.in_flight = {};
    return LC_OK;
}

lc_status Pipeline::run_batches(BatchedJob &job, int64_t item_count, cudaStream_t stream,
                                lc_error *error) {
    int turn = 0;
    for (int64_t first = 0; first < item_count; first += batch_size, turn ^= 1) {
        LC_TRY(retire(job, slots[turn], error));
        const Batch batch = {first, lc_min(batch_size, item_count - first)};
        LC_TRY(submit(job, batch, slots[turn], stream, error));
    }
    LC_TRY(retire(job, slots[turn], error));
    return retire(job, slots[turn ^ 1], error);
}

lc_status Pipeline::run(BatchedJob &job, int64_t item_count, cudaStream_t stream, lc_error *error) {
    if (item_count == 0)
        return LC_OK;
    LC_TRY(choose_batch_size(job, item_count, error));
    const lc_status status = run_batches(job, item_count, stream, error);
    if (status != LC_OK) {
        // Queued work still uses the caller's arrays and these buffers.
        (void)check(cudaStreamSynchronize(stream), "finish the GPU's work", nullptr);
        for (Slot &slot : slots)
            slot.in_flight = {};
    }
    return status;
}

} // namespace lc
