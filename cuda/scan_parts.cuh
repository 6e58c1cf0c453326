/* The kernel in which each warp reduces one part of a row pair to a state. The library builds it
 * for the lines of scan_tunings, and the sweep for its own. */
#ifndef LC_CUDA_SCAN_PARTS_CUH
#define LC_CUDA_SCAN_PARTS_CUH

#include "cuda/warp_scan.cuh"

namespace lc {

struct RowPair {
    Row golden, port;
};

__device__ __forceinline__ RowPair find_rows(const ScanArguments &scan, int row) {
    const RowTask &task = scan.tasks[row];
    return {row_of(scan.golden, __ldg(&task.golden_row), scan.columns),
            row_of(scan.port, __ldg(&task.port_row), scan.columns)};
}

/* Loads tiles that start a whole number of tiles from a given column. */
class PairLoader {
  public:
    __device__ __forceinline__ PairLoader(const RowPair &pair, int some_start) : rows(pair) {
        const bool are_in_step =
            rows.golden.is_aligned_at(some_start) && rows.port.is_aligned_at(some_start);
        const int whole_limit = rows.golden.columns - tile_columns + 1;
        packed_limit = are_in_step && whole_limit > 0 ? whole_limit : 0;
    }

    /* Ragged tiles come element by element, as do all those of rows that are out of step. Columns
     * outside the row become finite gaps, which leave no trace in a state. */
    __device__ __forceinline__ TilePair load(int start) const {
        TilePair tile;
        tile.start = start;
        // As unsigned, a start before column 0 is beyond the limit too.
        if (static_cast<unsigned>(start) < packed_limit) {
            const FetchedTile golden = fetch_tile(rows.golden, start);
            const FetchedTile port = fetch_tile(rows.port, start);
            widen_tile(golden, tile.golden);
            widen_tile(port, tile.port);
        } else {
            load_elements(rows.golden, start, LC_SUPPRESSED, tile.golden);
            load_elements(rows.port, start, LC_SUPPRESSED, tile.port);
        }
        return tile;
    }

  private:
    const RowPair &rows;
    unsigned packed_limit;
};

__device__ __forceinline__ void scan_tiles(const RowPair &rows, int begin, int end,
                                           int prefetch_columns, Tolerance tolerance,
                                           WarpScan &scan) {
    const PairLoader loader(rows, begin);
    const int prefetch_limit = prefetch_columns ? end - tile_columns - prefetch_columns : INT32_MIN;
    for (int start = begin; start < end; start += tile_columns) {
        if (start <= prefetch_limit) {
            prefetch_tile(rows.golden, start + prefetch_columns);
            prefetch_tile(rows.port, start + prefetch_columns);
        }
        TilePair tile = loader.load(start);
        scan.add(tile, tolerance);
    }
}

/* Static, because the library and the sweep build the same variants with different flags. */
template <int golden_dtype, int port_dtype, int block_warps, int resident_warps>
static __global__ void __launch_bounds__(block_warps *warp_lanes, resident_warps / block_warps)
    scan_parts(ScanArguments arguments, RowSplit split, lc_row_state *parts) {
    // With one warp a block, the compiler then knows that all its lanes take the same branches.
    const int warp = block_warps == 1 ? static_cast<int>(blockIdx.x) : warp_index();
    const int row = warp / split.part_count, part = warp % split.part_count;
    if (row >= arguments.row_count)
        return;
    RowPair rows = find_rows(arguments, row);
    if (golden_dtype != any_dtype) {
        rows.golden.dtype = static_cast<lc_dtype>(golden_dtype);
        rows.port.dtype = static_cast<lc_dtype>(port_dtype);
    }
    const int begin = first_tile_start(rows.golden, rows.port) + part * split.part_columns;
    const int end = part == split.part_count - 1 ? arguments.columns : begin + split.part_columns;

    for (bool must_be_exact = false;; must_be_exact = true) {
        WarpScan scan(__ldg(&arguments.tasks[row].centre), must_be_exact);
        scan_tiles(rows, begin, end, split.prefetch_columns, arguments.tolerance, scan);
        const lc_row_state state = scan.finish();
        if (scan.is_accurate(state)) {
            if (lane_index() == 0)
                parts[warp] = state;
            return;
        }
    }
}

/* `tunings` is a constant array of ScanTuning. */
template <const auto &tunings, size_t index>
ScanVariant make_variant() {
    constexpr ScanTuning tuning = tunings[index];
    static_assert(tuning.part_tiles < max_part_tiles, "a row's last part may have one tile more");
    return {tuning, scan_parts<tuning.golden_dtype, tuning.port_dtype, tuning.block_warps,
                               tuning.resident_warps>};
}

} // namespace lc

#endif
