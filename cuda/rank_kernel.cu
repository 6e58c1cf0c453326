/* Top-k as a tournament. The first kernel finds the best of each tile, all tiles at once. In the
 * second, a warp takes the best of those k times, and after each looks again at that tile alone. */
#include "cuda/rank_kernel.h"

#include "cuda/tile.cuh"

#include <cassert>

namespace lc {
namespace {

/* Orders a row's columns as a table lists them, and no two are equal. 0 stands for no column. */
using Key = uint64_t;

__device__ __forceinline__ Key key_of(float logit, int column) {
    const uint32_t bits = __float_as_uint(logit + 0.0F); // Adding 0 turns -0 into +0.
    const uint32_t ordered = bits >> 31 ? ~bits : bits | 0x80000000U;
    return Key{logit == logit ? ordered : 0} << 32 | ~static_cast<uint32_t>(column);
}

__device__ __forceinline__ int column_in(Key key) {
    return static_cast<int>(~static_cast<uint32_t>(key));
}

__device__ __forceinline__ Key higher(Key a, Key b) {
    return a > b ? a : b;
}

__device__ __forceinline__ Key best_in_warp(Key key) {
    return warp_reduce(key, [](Key a, Key b) { return higher(a, b); });
}

__device__ __forceinline__ Key best_in_tile(const Row &row, int tile, Key below) {
    float logits[lane_columns];
    load_elements(row, tile * tile_columns, NAN, logits);
    Key best = 0;
#pragma unroll
    for (int i = 0; i < lane_columns; i++) {
        const int column = column_of(tile * tile_columns, i);
        const Key key = key_of(logits[i], column);
        best = column < row.columns && key < below ? higher(best, key) : best;
    }
    return best_in_warp(best);
}

/* Tables take turns: golden, port. */
__device__ __forceinline__ Row row_of_table(const RankArguments &rank, int table) {
    const RowTask &task = rank.tasks[table / 2];
    return table % 2 ? row_of(rank.port, __ldg(&task.port_row), rank.columns)
                     : row_of(rank.golden, __ldg(&task.golden_row), rank.columns);
}

__global__ void __launch_bounds__(warp_lanes, 1)
    rank_tiles(RankArguments rank, int tile_count, Key *keys) {
    const int warp = static_cast<int>(blockIdx.x);
    const Key best =
        best_in_tile(row_of_table(rank, warp / tile_count), warp % tile_count, ~Key{0});
    if (lane_index() == 0)
        keys[warp] = best;
}

/* Only one lane ever touches a given key, so the lanes need no barrier. */
__global__ void __launch_bounds__(warp_lanes, 1)
    rank_rows(RankArguments rank, int tile_count, Key *all_keys, lc_extreme *tables) {
    const int table = static_cast<int>(blockIdx.x);
    const Row row = row_of_table(rank, table);
    Key *const keys = all_keys + static_cast<int64_t>(table) * tile_count;
    for (int place = 0; place < rank.size; place++) {
        Key best = 0;
        for (int tile = lane_index(); tile < tile_count; tile += warp_lanes)
            best = higher(best, keys[tile]);
        best = best_in_warp(best);
        const int column = column_in(best), tile = column / tile_columns;
        const Key next = best_in_tile(row, tile, best);
        if (lane_index() == tile % warp_lanes) {
            keys[tile] = next;
            tables[static_cast<int64_t>(table) * rank.size + place] = {load_element(row, column),
                                                                       column};
        }
    }
}

int count_tiles(int columns) {
    return (columns + tile_columns - 1) / tile_columns;
}

} // namespace

size_t rank_scratch_bytes(int64_t pair_count, int columns) {
    return 2 * pair_count * count_tiles(columns) * sizeof(Key);
}

cudaError_t launch_rank(const RankArguments &arguments, void *scratch, lc_extreme *tables,
                        cudaStream_t stream) {
    assert(arguments.pair_count >= 1 && arguments.size >= 1 && arguments.size <= arguments.columns);
    assert(arguments.tasks && scratch && tables);
    const int table_count = 2 * arguments.pair_count, tile_count = count_tiles(arguments.columns);
    auto *keys = static_cast<Key *>(scratch);
    const cudaLaunchConfig_t tile_grid = grid_of(table_count * tile_count, warp_lanes, stream);
    const cudaError_t result =
        cudaLaunchKernelEx(&tile_grid, rank_tiles, arguments, tile_count, keys);
    if (result != cudaSuccess)
        return result;
    const cudaLaunchConfig_t row_grid = grid_of(table_count, warp_lanes, stream);
    return cudaLaunchKernelEx(&row_grid, rank_rows, arguments, tile_count, keys, tables);
}

} // namespace lc
