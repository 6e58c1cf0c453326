/* Softmax, KL and every other figure of a row pair in one read of both rows. No probability ever
 * reaches memory: a warp reduces one part of a row to a state, and a second kernel merges them.
 *
 * The parts depend on the row's length and types alone, so its bits do not depend on the rest of
 * the job or on the size of the GPU. */
#include "cuda/scan_kernel.h"

#include "core/memory.h"
#include "cuda/scan_parts.cuh"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

namespace lc {
namespace {

RowSplit split_row(const ScanTuning &tuning, int columns) {
    const int64_t tiles = lc_divide_up(columns, tile_columns);
    const int64_t part_tiles = lc_divide_up(tiles, lc_divide_up(tiles, tuning.part_tiles));
    return {static_cast<int>(lc_divide_up(tiles, part_tiles)),
            static_cast<int>(part_tiles) * tile_columns, tuning.prefetch_tiles * tile_columns};
}

/* Starting at the row's peak moves each part once. Every move adds to the cancellation that can
 * make a row hard. */
__device__ __forceinline__ lc_row_state join_parts(const lc_row_state *parts, int count) {
    lc_extreme top = {-INFINITY, 0}; // its "column" is a part
    for (int i = lane_index(); i < count; i += warp_lanes)
        top = lc_larger_extreme(top, {parts[i].peak, i});
    top = join_extremes(top);

    lc_row_state state = lc_empty_row_state();
    state.peak = top.value;
    state.centre = parts[top.column].centre;
    for (int i = lane_index(); i < count; i += warp_lanes)
        state = lc_merge_row_states(state, parts[i]);
    return join_lanes(state);
}

/* Replaces the start of an extreme's tile by the first column there that has its value. One that
 * does not beat lane 0's `earlier` is about to be dropped, and is left without a column. */
template <class Quantity>
__device__ __forceinline__ void find_column(const RowPair &rows, int first_column,
                                            lc_extreme earlier, lc_extreme &extreme,
                                            Quantity quantity) {
    if (!(extreme.value > value_in_lane(earlier.value, 0))) {
        extreme.column = INT32_MAX;
        return;
    }
    const TilePair tile = PairLoader(rows, extreme.column).load(extreme.column);
    uint32_t matches = 0;
    each_column([&](int i) {
        const bool is_match = quantity(tile.golden[i], tile.port[i]) == extreme.value &&
                              !is_gap(tile.golden[i], tile.port[i]);
        matches |= static_cast<uint32_t>(is_match) << i;
    });
    const int first_match = __ffs(static_cast<int>(matches)) - 1;
    extreme.column =
        warp_min(matches ? first_column + column_of(tile.start, first_match) : INT32_MAX);
}

__device__ __forceinline__ void find_columns(const RowPair &rows, int first_column,
                                             const lc_row_state &earlier, lc_row_state &state) {
    find_column(rows, first_column, earlier.golden_top, state.golden_top,
                [](float a, float) { return a; });
    find_column(rows, first_column, earlier.port_top, state.port_top,
                [](float, float b) { return b; });
    find_column(rows, first_column, earlier.abs_diff, state.abs_diff,
                [](float a, float b) { return fabsf(b - a); });
    // Dividing 0 takes the division's slow path.
    find_column(rows, first_column, earlier.rel_diff, state.rel_diff, [](float a, float b) {
        return a == b ? 0 : lc_relative_difference(fabsf(b - a), a);
    });
}

__device__ __forceinline__ void keep_next_logits(const RowPair &rows, int64_t column,
                                                 lc_row_state &state) {
    if (column < 0 || column >= rows.golden.columns)
        return;
    const float golden = load_element(rows.golden, static_cast<int>(column));
    const float port = load_element(rows.port, static_cast<int>(column));
    if (!is_gap(golden, port)) {
        state.golden_next = golden;
        state.port_next = port;
    }
}

/* The sums of a flat row cancel when its top column is an outlier in b - a, as rounding to
 * bfloat16 makes it. Around the mean they do not. */
__device__ __forceinline__ double find_better_centre(const lc_row_state &state) {
    double kl = 0;
    const bool is_narrow = state.max_delta - state.min_delta <= LC_HIGHEST_OFFSET;
    if (state.irregular || !is_narrow || lc_row_state_kl(&state, &kl))
        return NAN;
    return state.centre + state.drift / state.weight;
}

/* One warp for each row. Asking for only one resident block gives it registers for two states. */
__global__ void __launch_bounds__(warp_lanes, 1)
    merge_parts(ScanArguments scan, int part_count, const lc_row_state *parts, RowResult *results) {
    const int row = static_cast<int>(blockIdx.x);
    const RowPair rows = find_rows(scan, row);
    lc_row_state state = join_parts(parts + static_cast<int64_t>(row) * part_count, part_count);
    const bool has_earlier = scan.first_column > 0 && lane_index() == 0;
    const lc_row_state earlier = has_earlier ? results[row].state : lc_empty_row_state();
    find_columns(rows, scan.first_column, earlier, state);
    if (lane_index() != 0)
        return;
    keep_next_logits(rows, __ldg(&scan.tasks[row].next_token) - scan.first_column, state);
    if (has_earlier)
        state = lc_merge_row_states(earlier, state);
    results[row] = {state, find_better_centre(state)};
}

template <size_t... indices>
auto make_variants(std::index_sequence<indices...> /*all*/) {
    return std::array{make_variant<scan_tunings, indices>()...};
}

} // namespace

const ScanVariant &choose_scan(lc_dtype golden, lc_dtype port) {
    static const auto variants = make_variants(std::make_index_sequence<std::size(scan_tunings)>());
    return *std::find_if(variants.begin(), variants.end() - 1, [&](const ScanVariant &variant) {
        return variant.tuning.golden_dtype == golden && variant.tuning.port_dtype == port;
    });
}

size_t scan_scratch_bytes(const ScanVariant &variant, int64_t row_count, int columns) {
    return row_count * split_row(variant.tuning, columns).part_count * sizeof(lc_row_state);
}

cudaError_t launch_scan(const ScanVariant &variant, const ScanArguments &arguments, void *scratch,
                        RowResult *results, cudaStream_t stream) {
    assert(arguments.row_count >= 1 && arguments.columns >= 1 && arguments.first_column >= 0);
    assert(arguments.tasks && scratch && results);
    const RowSplit split = split_row(variant.tuning, arguments.columns);
    const int warps = arguments.row_count * split.part_count;
    const int block_warps = variant.tuning.block_warps;
    auto *parts = static_cast<lc_row_state *>(scratch);
    const cudaLaunchConfig_t scan_grid =
        grid_of((warps + block_warps - 1) / block_warps, block_warps * warp_lanes, stream);
    const cudaError_t result =
        cudaLaunchKernelEx(&scan_grid, variant.kernel, arguments, split, parts);
    if (result != cudaSuccess)
        return result;
    const cudaLaunchConfig_t merge_grid = grid_of(arguments.row_count, warp_lanes, stream);
    return cudaLaunchKernelEx(&merge_grid, merge_parts, arguments, split.part_count, parts,
                              results);
}

} // namespace lc
