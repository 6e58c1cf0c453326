/* How the emulator's parts call each other. It stands in for libcudart and for the GPU, so that
 * the host compiler can build and run the .cu files. docs/internals/cuda.md says what it models. */
#ifndef LC_TESTS_CUDA_EMULATOR_EMULATOR_H
#define LC_TESTS_CUDA_EMULATOR_EMULATOR_H

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <mutex>

namespace emulator {

using Work = std::function<void()>;

/* devices.cpp */

/* Two, so that using the wrong one is a mistake that can be made. */
constexpr int device_count = 2;

/* Reports what would be a fault, a hang or undefined on a GPU, and aborts. */
[[noreturn]] void fault(const char *what);

/* Every runtime call holds this, and so does the queued work that it runs. */
std::unique_lock<std::recursive_mutex> lock_runtime();

/* In a thread without a context, it starts the first device's, as the runtime does. */
int current_device();

bool is_switched_on(const char *variable);

/* Keeps a failure for cudaGetLastError() and returns it. */
cudaError_t failure(cudaError_t error);

/* memory.cpp */

/* Faults unless the running kernel may load `bytes`, a power of two, from `address`. */
void check_load(const void *address, size_t bytes);
void check_pointer_argument(const void *pointer);

/* Whether the range lies within one allocation on `device`. */
bool is_device_range(const void *address, size_t bytes, int device);

/* resources.cpp */

/* False when a test wants this request to find no memory. A resource counts until its release. */
bool request_memory();
bool acquire_resource();
void release_resource();
void count_wait();

/* streams.cpp */

/* Queues work, which runs only when something waits for it. */
cudaError_t enqueue(cudaStream_t stream, Work work);
cudaError_t enqueue_kernel(const cudaLaunchConfig_t &config, Work thread);
void finish_all_streams();
int device_of(cudaStream_t stream);

/* The device of the kernel that is running. */
int running_device();

/* threads.cpp */

constexpr unsigned warp_size = 32;
constexpr unsigned max_block_threads = 1024;

void run_grid(unsigned blocks, unsigned block_threads, const Work &thread);
void wait_for_block();

/* Both wait for the whole warp. */
uint64_t shuffle(unsigned mask, uint64_t bits, unsigned source_lane);
uint32_t ballot(unsigned mask, bool condition);

} // namespace emulator

/* A fiber sees its own values here while it runs. */
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

#endif
