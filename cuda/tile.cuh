/* A tile is the 512 consecutive elements that a warp loads at once. Each lane gets the same 16
 * columns whatever the element type, as two groups of 8, so any two types can be paired.
 *
 * A row's type is an ordinary value. Where a kernel sets it to a constant, the branches on it
 * vanish; elsewhere they are uniform, and are taken once a tile. */
#ifndef LC_CUDA_TILE_CUH
#define LC_CUDA_TILE_CUH

#include "cuda/runtime.h"
#include "cuda/scan_kernel.h"
#include "cuda/warp.cuh"

#include <cuda_fp16.h>

namespace lc {

constexpr int group_columns = pack_bytes / sizeof(uint16_t);
constexpr int lane_groups = 2;
constexpr int lane_columns = lane_groups * group_columns;
static_assert(tile_columns == warp_lanes * lane_columns);

/* The column of this lane's element `index`. It rises with the index. */
__device__ __forceinline__ int column_of(int tile_start, int index) {
    return tile_start + lane_index() * group_columns +
           (index / group_columns * warp_lanes * group_columns + index % group_columns);
}

struct Row {
    const char *data; /* aligned to its element size */
    lc_dtype dtype;   /* F32, BF16 or F16 */
    int columns;

    __device__ int element_size() const {
        return dtype == LC_DTYPE_F32 ? 4 : 2;
    }

    /* How many elements the row starts after a 16-byte boundary. */
    __device__ int misalignment() const {
        const int bytes = static_cast<int>(reinterpret_cast<uintptr_t>(data) % pack_bytes);
        return dtype == LC_DTYPE_F32 ? bytes / 4 : bytes / 2;
    }

    __device__ bool is_aligned_at(int column) const {
        return (misalignment() + column) * element_size() % pack_bytes == 0;
    }
};

__device__ __forceinline__ Row row_of(const DeviceMatrix &matrix, int64_t index, int columns) {
    return {matrix.data + index * matrix.pitch, matrix.dtype, columns};
}

/* The column, 0 or just below, from which tiles start on 16-byte boundaries. The narrower row
 * decides: that suits the other as well whenever any choice could. */
__device__ __forceinline__ int first_tile_start(const Row &first, const Row &second) {
    return -(second.element_size() < first.element_size() ? second : first).misalignment();
}

__device__ __forceinline__ float widen_f16(uint32_t bits) {
    return __half2float(__ushort_as_half(static_cast<uint16_t>(bits)));
}

__device__ __forceinline__ float load_element(const Row &row, int column) {
    if (row.dtype == LC_DTYPE_F32)
        return __ldg(reinterpret_cast<const float *>(row.data) + column);
    const uint32_t bits = __ldg(reinterpret_cast<const uint16_t *>(row.data) + column);
    return row.dtype == LC_DTYPE_BF16 ? __uint_as_float(bits << 16) : widen_f16(bits);
}

/* Reads nothing outside the row; columns beyond either end get `filler`. */
__device__ __forceinline__ void load_elements(const Row &row, int tile_start, float filler,
                                              float (&values)[lane_columns]) {
#pragma unroll
    for (int i = 0; i < lane_columns; i++) {
        const int column = column_of(tile_start, i);
        values[i] = column >= 0 && column < row.columns ? load_element(row, column) : filler;
    }
}

#ifdef __CUDACC__
/* The emulator has its own definition. */
__device__ __forceinline__ void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}
#endif

/* The tile must lie within the row. The lanes' addresses are spread evenly over it. */
__device__ __forceinline__ void prefetch_tile(const Row &row, int tile_start) {
    prefetch_to_l2(row.data + (tile_start + lane_index() * lane_columns) * row.element_size());
}

/* A lane's share of a tile as it arrives. Fetching and widening are separate steps, so that the
 * loads of several rows are in flight before anything waits for one. */
struct FetchedTile {
    uint32_t words[lane_columns];
    lc_dtype dtype;
};

template <class Element>
__device__ __forceinline__ void fetch_packs(const Row &row, int tile_start, uint32_t *words) {
    constexpr int pack_columns = pack_bytes / sizeof(Element);
    const Element *lane_start =
        reinterpret_cast<const Element *>(row.data) + column_of(tile_start, 0);
#pragma unroll
    for (int i = 0; i < lane_columns / pack_columns; i++) {
        const int offset = column_of(0, i * pack_columns) - column_of(0, 0);
        const uint4 pack = __ldg(reinterpret_cast<const uint4 *>(lane_start + offset));
        words[4 * i] = pack.x;
        words[4 * i + 1] = pack.y;
        words[4 * i + 2] = pack.z;
        words[4 * i + 3] = pack.w;
    }
}

/* The tile must lie within the row, and be aligned. */
__device__ __forceinline__ FetchedTile fetch_tile(const Row &row, int tile_start) {
    FetchedTile tile;
    tile.dtype = row.dtype;
    if (row.dtype == LC_DTYPE_F32)
        fetch_packs<float>(row, tile_start, tile.words);
    else
        fetch_packs<uint16_t>(row, tile_start, tile.words);
    return tile;
}

__device__ __forceinline__ void widen_tile(const FetchedTile &tile, float (&values)[lane_columns]) {
    if (tile.dtype == LC_DTYPE_BF16) {
#pragma unroll
        for (int i = 0; i < lane_columns / 2; i++) {
            values[2 * i] = __uint_as_float(tile.words[i] << 16);
            values[2 * i + 1] = __uint_as_float(tile.words[i] & 0xffff0000U);
        }
    } else if (tile.dtype == LC_DTYPE_F16) {
#pragma unroll
        for (int i = 0; i < lane_columns / 2; i++) {
            values[2 * i] = widen_f16(tile.words[i]);
            values[2 * i + 1] = widen_f16(tile.words[i] >> 16);
        }
    } else {
#pragma unroll
        for (int i = 0; i < lane_columns; i++)
            values[i] = __uint_as_float(tile.words[i]);
    }
}

} // namespace lc

#endif
