/* Adds tiles to a row state, one warp at a time and all in float32. Tiles must come in rising
 * order, and there may be at most max_part_tiles of them.
 *
 * The peak and the centre are the same in all lanes, and everything else is each lane's own until
 * finish(). An extreme notes only the start of its tile: finding the column takes longer than the
 * rest of a record, and is needed only for the row's last one. */
#ifndef LC_CUDA_WARP_SCAN_CUH
#define LC_CUDA_WARP_SCAN_CUH

#include "cuda/exponential.cuh"
#include "cuda/tile.cuh"

namespace lc {

/* A term passes through the additions of its tile, and then those of the tiles' sums. */
constexpr int max_part_tiles = LC_MAX_FLOAT_TERMS - lane_columns;

template <class Visit>
__device__ __forceinline__ void each_column(Visit visit) {
#pragma unroll
    for (int i = 0; i < lane_columns; i++)
        visit(i);
}

/* Both drop NaN, unless there is nothing else. */
__device__ __forceinline__ float highest(const float (&values)[lane_columns]) {
    float result = values[0];
#pragma unroll
    for (int i = 1; i < lane_columns; i++)
        result = fmaxf(result, values[i]);
    return result;
}

__device__ __forceinline__ float lowest(const float (&values)[lane_columns]) {
    float result = values[0];
#pragma unroll
    for (int i = 1; i < lane_columns; i++)
        result = fminf(result, values[i]);
    return result;
}

__device__ __forceinline__ bool is_gap(float golden, float port) {
    return golden <= LC_SUPPRESSED && port <= LC_SUPPRESSED;
}

/* What rounding took from `delta`, which is port - golden (Knuth's two-sum). */
__device__ __forceinline__ float subtraction_error(float golden, float port, float delta) {
    const float port_share = delta + golden;
    const float golden_share = port_share - delta;
    return (port - port_share) + (golden_share - golden);
}

__device__ __forceinline__ lc_extreme join_extremes(lc_extreme own) {
    const float value = warp_max(own.value);
    return {value, warp_min(own.value == value ? own.column : INT32_MAX)};
}

/* Merges the states of all lanes, which must have the same peak and centre. */
__device__ __forceinline__ lc_row_state join_lanes(lc_row_state state) {
    state.weight = warp_sum(state.weight);
    state.drift = warp_sum(state.drift);
    state.excess = warp_sum(state.excess);
    state.gross_excess = warp_sum(state.gross_excess);
    state.min_delta = -warp_max(-state.min_delta);
    state.max_delta = warp_max(state.max_delta);
    state.golden_top = join_extremes(state.golden_top);
    state.port_top = join_extremes(state.port_top);
    state.abs_diff = join_extremes(state.abs_diff);
    state.rel_diff = join_extremes(state.rel_diff);
    state.golden_bits = warp_or(state.golden_bits);
    state.port_bits = warp_or(state.port_bits);
    state.irregular = any_lane(state.irregular);
    if (any_lane(state.golden_minus_inf | state.port_minus_inf | state.not_close)) {
        state.golden_minus_inf = warp_sum(state.golden_minus_inf);
        state.port_minus_inf = warp_sum(state.port_minus_inf);
        state.not_close = warp_sum(state.not_close);
    }
    return state;
}

/* A lane's share of the same tile of both rows. */
struct TilePair {
    float golden[lane_columns], port[lane_columns];
    int start;
};

class WarpScan {
  public:
    /* With a centre of NaN, the centre follows the peak. Unless `must_be_exact`, the scan may leave
     * out the rounding error of b - a; is_accurate() then says whether that did harm. */
    __device__ __forceinline__ WarpScan(double centre, bool must_be_exact)
        : follows_peak(isnan(centre)), is_exact(must_be_exact || !follows_peak) {
        if (!follows_peak) {
            centre_high = static_cast<float>(centre);
            centre_low = static_cast<float>(centre - centre_high);
        }
    }

    /* It overwrites the tile's gaps. */
    __device__ __forceinline__ void add(TilePair &tile, Tolerance tolerance) {
        Deltas deltas(tile);
        uint32_t gaps = 0; // one bit for each element
        // A port that alone is -inf shows in the difference, whose minimum is needed anyway.
        const bool has_gaps = any_lane(fminf(lowest(tile.golden), deltas.low) <= LC_SUPPRESSED);
        if (has_gaps) {
            gaps = note_suppressed(tile);
            if (!fill_gaps(tile, gaps))
                return;
            deltas = Deltas(tile);
        }

        const float golden_top = highest(tile.golden);
        if (any_lane(golden_top > state.peak))
            move_to_top(tile, deltas, golden_top);
        raise(state.port_top, highest(tile.port), tile.start);
        raise(state.abs_diff, fmaxf(fabsf(deltas.low), fabsf(deltas.high)), tile.start);
        raise_rel_diff(tile, deltas);
        state.min_delta = fminf(state.min_delta, deltas.low);
        state.max_delta = fmaxf(state.max_delta, deltas.high);
        each_column([&](int i) {
            state.golden_bits |= __float_as_uint(tile.golden[i]);
            state.port_bits |= __float_as_uint(tile.port[i]);
        });
        if (tolerance.is_checked)
            each_column([&](int i) {
                const bool is_close = lc_is_close(fabsf(deltas.values[i]), tile.golden[i],
                                                  tolerance.atol, tolerance.rtol);
                state.not_close += !is_close && !(gaps >> i & 1);
            });

        const float reach = fmaxf(deltas.high - centre_high, centre_high - deltas.low);
        if (is_exact || has_gaps)
            add_sums<general_sum>(tile, deltas, gaps);
        else if (any_lane(reach >= series_range))
            add_sums<far_sum>(tile, deltas, 0);
        else
            add_sums<near_sum>(tile, deltas, 0);
    }

    /* All lanes get the warp's state. */
    __device__ __forceinline__ lc_row_state finish() {
        state.centre = static_cast<double>(centre_high) + centre_low;
        state.weight = weight;
        state.drift = drift;
        state.excess = excess;
        state.gross_excess = gross_excess;
        return join_lanes(state);
    }

    /* Rounding b - a and the centre moves each d by up to 2^-23 of the largest |b - a|. The peak's
     * own d is exactly 0, so its weight of 1 does not count. While the others' typical |d| is at
     * least 1/16 of that largest, the sums change by less than 4e-6 of themselves. A large d makes
     * g grow exponentially, so there the movement itself must be small. */
    __device__ __forceinline__ bool is_accurate(const lc_row_state &finished) const {
        const float largest = finished.abs_diff.value;
        const double others = finished.weight * (1 + 0x1p-18) - 1; // with the sum's own rounding
        return is_exact ||
               !(largest > 64 || 2 * 16 * 16 * finished.gross_excess < largest * largest * others);
    }

  private:
    /* From cheapest to most general, as on the CPU. */
    enum SumMethod {
        near_sum,   /* every |d| is within the series' range */
        far_sum,    /* any d */
        general_sum /* also keeps the rounding error of b - a, and leaves out gaps */
    };

    struct Deltas {
        float values[lane_columns], low, high;

        __device__ __forceinline__ explicit Deltas(const TilePair &tile) {
            each_column([&](int i) { values[i] = tile.port[i] - tile.golden[i]; });
            low = lowest(values);
            high = highest(values);
        }
    };

    lc_row_state state = lc_empty_row_state(); /* but for its doubles, which are these: */
    float weight = 0, drift = 0, excess = 0, gross_excess = 0;
    float centre_high = 0, centre_low = 0;
    bool follows_peak, is_exact;

    __device__ __forceinline__ uint32_t note_suppressed(const TilePair &tile) {
        uint32_t gaps = 0;
        each_column([&](int i) {
            const bool gap = is_gap(tile.golden[i], tile.port[i]);
            gaps |= static_cast<uint32_t>(gap) << i;
            state.irregular |= tile.golden[i] <= LC_SUPPRESSED && !gap;
            state.golden_minus_inf += tile.golden[i] == -INFINITY;
            state.port_minus_inf += tile.port[i] == -INFINITY;
        });
        return gaps;
    }

    /* Puts a copy of some live column into each gap; false when there is none. A copy changes no
     * extreme, range or bit pattern, so only sums and counts have to know of gaps. */
    __device__ __forceinline__ static bool fill_gaps(TilePair &tile, uint32_t gaps) {
        const int lane = first_lane(gaps != (1U << lane_columns) - 1);
        if (lane < 0)
            return false;
        float golden = 0, port = 0;
        each_column([&](int i) {
            golden = gaps >> i & 1 ? golden : tile.golden[i];
            port = gaps >> i & 1 ? port : tile.port[i];
        });
        golden = value_in_lane(golden, lane);
        port = value_in_lane(port, lane);
        each_column([&](int i) {
            tile.golden[i] = gaps >> i & 1 ? golden : tile.golden[i];
            tile.port[i] = gaps >> i & 1 ? port : tile.port[i];
        });
        return true;
    }

    /* A tie leaves the record alone, as its tile is earlier. */
    __device__ __forceinline__ static void raise(lc_extreme &record, float value, int tile_start) {
        record.column = value > record.value ? tile_start : record.column;
        record.value = fmaxf(record.value, value);
    }

    /* The record's value is the same in all lanes, so only about ln(n) of n tiles hold a quotient
     * that may beat it, and only those quotients are computed. */
    __device__ __forceinline__ void raise_rel_diff(const TilePair &tile, const Deltas &deltas) {
        const float record = state.rel_diff.value;
        // A fused product's sign is exact, even when it underflows.
        const auto margin = [&](int i) {
            return __float_as_uint(fmaf(record, fabsf(tile.golden[i]), -fabsf(deltas.values[i])));
        };
        uint32_t signs = 0;
        each_column([&](int i) { signs |= margin(i); });
        if (!any_lane(signs >> 31))
            return;
        float best = 0;
        each_column([&](int i) {
            if (margin(i) >> 31)
                best = fmaxf(best, lc_relative_difference(fabsf(deltas.values[i]), tile.golden[i]));
        });
        raise(state.rel_diff, warp_max(best), tile.start);
    }

    __device__ __forceinline__ void move_to_top(const TilePair &tile, const Deltas &deltas,
                                                float lane_top) {
        const float peak = warp_max(lane_top);
        float high = centre_high, low = centre_low;
        if (follows_peak) {
            float port = 0;
            each_column([&](int i) { port = tile.golden[i] == peak ? tile.port[i] : port; });
            port = value_in_lane(port, first_lane(lane_top == peak));
            high = port - peak;
            low = subtraction_error(peak, port, high);
        }
        if (state.peak == -INFINITY) {
            // No quotient is below 0, and a record of 0 spares those that are 0 their division.
            state.rel_diff = {0, tile.start};
            // A port that is the golden plus a constant would fail is_accurate(), and be read
            // twice.
            is_exact |= !any_lane(4 * (deltas.high - deltas.low) >= fabsf(high));
        } else {
            restate(fast_exp(state.peak - peak), (centre_high - high) + (centre_low - low));
        }
        state.peak = peak;
        state.golden_top = {peak, tile.start};
        centre_high = high;
        centre_low = low;
    }

    /* lc_move_row_state() in float32. Its errors are of the size that each term has anyway. */
    __device__ __forceinline__ void restate(float scale, float shift) {
        const float growth = fast_exp(shift), shift_excess = exp_excess(shift);
        const float growth_minus_1 =
            fabsf(shift) < series_range ? shift + shift_excess : growth - 1;
        excess = scale * fmaf(growth, excess, fmaf(growth_minus_1, drift, shift_excess * weight));
        gross_excess = scale * fmaf(growth, gross_excess, shift_excess * weight);
        drift = scale * fmaf(shift, weight, drift);
        weight *= scale;
    }

    /* NaN or +inf on either side makes d NaN or infinite, and so the drift, even at weight 0. */
    template <SumMethod method>
    __device__ __forceinline__ void add_sums(const TilePair &tile, const Deltas &deltas,
                                             uint32_t gaps) {
        float tile_weight = 0, tile_drift = 0, tile_excess = 0;
        each_column([&](int i) {
            const float w = gaps >> i & 1 ? 0 : fast_exp(tile.golden[i] - state.peak);
            float d = deltas.values[i] - centre_high;
            if (method == general_sum)
                d += subtraction_error(tile.golden[i], tile.port[i], deltas.values[i]) - centre_low;
            const float g = method == near_sum ? small_exp_excess(d) : exp_excess(d);
            tile_weight += w;
            tile_drift = fmaf(w, d, tile_drift);
            tile_excess = fmaf(w, g, tile_excess);
        });
        weight += tile_weight;
        drift += tile_drift;
        excess += tile_excess;
        gross_excess += tile_excess;
    }
};

} // namespace lc

#endif
