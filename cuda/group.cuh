/* A group is the 8 consecutive elements that one thread loads at once, as stored bits. */
#ifndef LC_CUDA_GROUP_CUH
#define LC_CUDA_GROUP_CUH

#include "cuda/diff_kernel.h"
#include "cuda/runtime.h"

namespace lc {

/* `Word` is at least as wide as an element. Bits above an element's own are arbitrary. Only
 * constants index the array, or it would leave the registers. */
template <class Word>
struct Group {
    Word bits[group_elements];

    __device__ __forceinline__ Word pop_front() {
        const Word front = bits[0];
#pragma unroll
        for (int i = 1; i < group_elements; i++)
            bits[i - 1] = bits[i];
        return front;
    }
};

/* A group's bytes as they arrive. Fetching and unpacking are separate steps, so that the loads of
 * both sides are in flight before anything waits for one. */
template <class Word>
struct Packs {
    uint32_t words[sizeof(Word) * group_elements / 4];
};

template <class Word>
__device__ __forceinline__ Packs<Word> fetch_packs(const char *start, int size) {
    Packs<Word> packs = {};
    if (size == 1) {
        const uint2 pack = __ldg(reinterpret_cast<const uint2 *>(start));
        packs.words[0] = pack.x;
        packs.words[1] = pack.y;
    }
#pragma unroll
    for (int i = 0; i < static_cast<int>(sizeof(Word)) / 2; i++) {
        if (i >= size / 2)
            break;
        const uint4 pack = __ldg(reinterpret_cast<const uint4 *>(start) + i);
        packs.words[4 * i] = pack.x;
        packs.words[4 * i + 1] = pack.y;
        packs.words[4 * i + 2] = pack.z;
        packs.words[4 * i + 3] = pack.w;
    }
    return packs;
}

template <int size, class Word>
__device__ __forceinline__ Group<Word> unpack_as(const Packs<Word> &packs) {
    Group<Word> group;
#pragma unroll
    for (int i = 0; i < group_elements; i++) {
        if constexpr (size == 8)
            group.bits[i] = uint64_t{packs.words[2 * i + 1]} << 32 | packs.words[2 * i];
        else
            group.bits[i] = packs.words[i * size / 4] >> (i * size % 4 * 8);
    }
    return group;
}

template <class Word>
__device__ __forceinline__ Group<Word> unpack(const Packs<Word> &packs, int size) {
    if (size == 1)
        return unpack_as<1>(packs);
    if (size == 2)
        return unpack_as<2>(packs);
    return size == 4 ? unpack_as<4>(packs) : unpack_as<sizeof(Word)>(packs);
}

__device__ __forceinline__ uint64_t load_bits(const char *address, int size) {
    if (size == 1)
        return __ldg(reinterpret_cast<const uint8_t *>(address));
    if (size == 2)
        return __ldg(reinterpret_cast<const uint16_t *>(address));
    if (size == 4)
        return __ldg(reinterpret_cast<const uint32_t *>(address));
    return __ldg(reinterpret_cast<const uint64_t *>(address));
}

/* Where one side holds the group that starts at element number `start`. */
class GroupPlace {
  public:
    /* Otherwise the group is ragged, unaligned, split between two runs, or of a side of zeros. */
    bool is_packed;

    __device__ __forceinline__ GroupPlace(const DeviceElements &elements, int element_size,
                                          int64_t group_start, const DiffArguments &diff)
        : side(elements), size(element_size), start(group_start), begin(diff.begin), end(diff.end) {
        const int64_t first = start < begin ? begin : start;
        left_in_run = side.layout.run ? side.layout.run - first % side.layout.run : INT64_MAX;
        place = side.layout.place_of(first);
        const uintptr_t address = reinterpret_cast<uintptr_t>(side.data) + place * size;
        const size_t alignment = size == 1 ? group_elements : pack_bytes;
        is_packed = side.data && start >= begin && start + group_elements <= end &&
                    left_in_run >= group_elements && (address & (alignment - 1)) == 0;
    }

    template <class Word>
    __device__ __forceinline__ Packs<Word> fetch() const {
        return fetch_packs<Word>(side.data + place * size, size);
    }

    /* Reads nothing outside [begin, end). */
    template <class Word>
    __device__ __forceinline__ Group<Word> load() {
        if (is_packed)
            return unpack(fetch<Word>(), size);
        Group<Word> group = {};
#pragma unroll
        for (int i = 0; i < group_elements; i++) {
            if (!side.data || start + i < begin || start + i >= end)
                continue;
            group.bits[i] = static_cast<Word>(load_bits(side.data + place++ * size, size));
            if (--left_in_run == 0) {
                left_in_run = side.layout.run;
                place += side.layout.stride - side.layout.run;
            }
        }
        return group;
    }

  private:
    const DeviceElements &side;
    int size;
    int64_t start, begin, end;
    int64_t place, left_in_run;
};

template <class Word>
struct GroupPair {
    Group<Word> reference, port;
};

template <class Word>
__device__ __forceinline__ GroupPair<Word>
load_groups(const DiffArguments &diff, int reference_size, int port_size, int64_t start) {
    GroupPlace reference(diff.reference, reference_size, start, diff);
    GroupPlace port(diff.port, port_size, start, diff);
    if (!reference.is_packed || !port.is_packed)
        return {reference.load<Word>(), port.load<Word>()};
    const Packs<Word> reference_packs = reference.fetch<Word>(), port_packs = port.fetch<Word>();
    return {unpack(reference_packs, reference_size), unpack(port_packs, port_size)};
}

} // namespace lc

#endif
