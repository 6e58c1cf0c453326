/* Included ahead of every .cu file: CUDA's language extensions, in plain C++. The types and the
 * prototypes come from the toolkit's own headers. */
#ifndef LC_TESTS_CUDA_EMULATOR_DEVICE_CODE_H
#define LC_TESTS_CUDA_EMULATOR_DEVICE_CODE_H

/* The names are CUDA's. NOLINTBEGIN(bugprone-reserved-identifier) */

/* One block runs at a time, so one copy serves them all. */
#define __shared__ static
#define __launch_bounds__(...)

#include <cuda_runtime.h>

/* Forced inlining would copy a kernel's whole body into each of its variants, which is slow to
 * compile and tests nothing more. */
#undef __forceinline__
#define __forceinline__ inline

#include "tests/cuda/emulator/emulator.h"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <tuple>
#include <type_traits>

namespace emulator {

template <class To, class From>
To copy_bits(From from) {
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class Parameter>
void check_argument([[maybe_unused]] const Parameter &argument) {
    if constexpr (std::is_pointer_v<Parameter>)
        check_pointer_argument(argument);
}

template <class... Parameters, class... Arguments>
cudaError_t launch(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                   Arguments &&...arguments) {
    (check_argument<Parameters>(arguments), ...);
    return enqueue_kernel(*config, [kernel, copies = std::tuple<Parameters...>(arguments...)] {
        std::apply(kernel, copies);
    });
}

inline unsigned lane() {
    return threadIdx.x % warp_size;
}

} // namespace emulator

#define cudaLaunchKernelEx emulator::launch

inline void __syncthreads() {
    emulator::wait_for_block();
}

inline int __any_sync(unsigned mask, int condition) {
    return emulator::ballot(mask, condition) != 0;
}

inline unsigned __ballot_sync(unsigned mask, int condition) {
    return emulator::ballot(mask, condition);
}

template <class Value>
Value __shfl_sync(unsigned mask, Value value, unsigned lane) {
    static_assert(sizeof value <= sizeof(uint64_t));
    using namespace emulator;
    return copy_bits<Value>(shuffle(mask, copy_bits<uint64_t>(value), lane % warp_size));
}

template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, unsigned distance) {
    return __shfl_sync(mask, value, emulator::lane() ^ distance);
}

template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned distance) {
    const unsigned source = emulator::lane() + distance;
    return __shfl_sync(mask, value, source < emulator::warp_size ? source : emulator::lane());
}

template <class Value>
Value __ldg(const Value *address) {
    emulator::check_load(address, sizeof(Value));
    return *address;
}

inline int __ffs(int bits) {
    return __builtin_ffs(bits);
}

inline float __uint_as_float(unsigned bits) {
    return emulator::copy_bits<float>(bits);
}

inline unsigned __float_as_uint(float value) {
    return emulator::copy_bits<unsigned>(value);
}

/* NOLINTEND(bugprone-reserved-identifier) */

/* A GPU ignores a prefetch from a bad address, but one here would be a mistake all the same. */
inline void prefetch_to_l2(const void *address) {
    emulator::check_load(address, 1);
}

/* PTX's ex2.approx.ftz.f32. It is off by an ulp, up or down as the argument's last bit says, so
 * that the tests do not lean on a better exponential than a GPU has. */
inline float exp2_flushing(float x) {
    const float power = exp2f(x);
    if (power < FLT_MIN)
        return 0;
    if (x == 0 || !std::isfinite(power))
        return power;
    return __uint_as_float(__float_as_uint(power) + (__float_as_uint(x) & 1 ? 1 : -1));
}

#endif
