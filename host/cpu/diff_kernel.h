/* The element-wise kernel, compiled once for each instruction set: include a simd_*.h first.
 * A tile that float32 cannot sum, or that a special rule must judge, goes element by element. */
#ifndef LC_HOST_CPU_DIFF_KERNEL_H
#define LC_HOST_CPU_DIFF_KERNEL_H

#include "core/dtype.h"
#include "host/cpu/kernels.h"
#include "host/cpu/vector_math.h"

#include <assert.h>

enum {
    DIFF_TILE = 32 * LANES,
    DIFF_PREFETCH_BYTES = 1024
};

typedef struct diff_tile {
    vec max_gap, max_ratio, needed_atol;
    vec diff_squares, reference_squares, port_squares, products;
    vec_words reference_bits, port_bits;
} diff_tile;

SPECIALISED void prefetch_ahead(lc_dtype dtype, const void *values, int64_t index) {
    const uintptr_t address = (uintptr_t)values + (size_t)index * (dtype == LC_DTYPE_F32 ? 4 : 2);
    __builtin_prefetch((const void *)(address + DIFF_PREFETCH_BYTES)); // NOLINT: may pass the end
}

SPECIALISED diff_tile measure_tile(lc_dtype reference_dtype, lc_dtype port_dtype,
                                   const lc_diff_span *span, int64_t first) {
    const vec rtol = vec_set((float)span->rule->rtol), zero = vec_set(0);
    diff_tile tile = {0};
    for (int64_t i = first; i < first + DIFF_TILE; i += LANES) {
        prefetch_ahead(reference_dtype, span->reference.data, i);
        prefetch_ahead(port_dtype, span->port.data, i);
        const vec r = vec_load_as(reference_dtype, span->reference.data, i);
        const vec p = vec_load_as(port_dtype, span->port.data, i);
        const vec gap = vec_abs(p - r), size = vec_abs(r);
        tile.max_gap = vec_quiet_max(gap, tile.max_gap);
        tile.max_ratio = vec_quiet_max(
            gap / vec_select(vec_equal(r, zero), vec_set((float)LC_ZERO_REFERENCE), size),
            tile.max_ratio);
        tile.needed_atol = vec_quiet_max(gap - rtol * size, tile.needed_atol);
        tile.diff_squares = vec_fma(gap, gap, tile.diff_squares);
        tile.reference_squares = vec_fma(r, r, tile.reference_squares);
        tile.port_squares = vec_fma(p, p, tile.port_squares);
        tile.products = vec_fma(r, p, tile.products);
        tile.reference_bits |= (vec_words)r;
        tile.port_bits |= (vec_words)p;
    }
    return tile;
}

SPECIALISED int count_far(lc_dtype reference_dtype, lc_dtype port_dtype, const lc_diff_span *span,
                          int64_t first) {
    const vec atol = vec_set((float)span->rule->atol), rtol = vec_set((float)span->rule->rtol);
    int count = 0;
    for (int64_t i = first; i < first + DIFF_TILE; i += LANES) {
        const vec r = vec_load_as(reference_dtype, span->reference.data, i);
        const vec p = vec_load_as(port_dtype, span->port.data, i);
        count += vec_count(vec_greater(vec_abs(p - r), atol + rtol * vec_abs(r)));
    }
    return count;
}

/* Whether a sum of squares neither overflowed nor lost its terms. NaN fails. */
static inline bool is_sound(double squares, vec_words bits) {
    return squares <= 1e36 && (squares >= 1e-26 || !(vec_or_lanes(bits) << 1));
}

static inline void raise_diff_peak(lc_diff_peak *peak, vec max, int64_t tile_number) {
    if (vec_any(vec_greater(max, vec_set((float)peak->value))))
        *peak = (lc_diff_peak){vec_largest(max), tile_number};
}

SPECIALISED bool add_diff_tile(lc_dtype reference_dtype, lc_dtype port_dtype,
                               const lc_diff_span *span, int64_t first, lc_diff_state *state) {
    const diff_tile tile = measure_tile(reference_dtype, port_dtype, span, first);
    const double diff = vec_sum(tile.diff_squares), reference = vec_sum(tile.reference_squares),
                 port = vec_sum(tile.port_squares);
    if (!is_sound(diff, (vec_words)tile.max_gap) || !is_sound(reference, tile.reference_bits) ||
        !is_sound(port, tile.port_bits))
        return false;
    /* The margin covers the different rounding of gap - rtol * |r| and atol + rtol * |r|. */
    const vec needed = tile.needed_atol;
    const bool may_be_far = vec_any(vec_greater(vec_fma(tile.max_gap, vec_set(0x1p-21F), needed),
                                                vec_set((float)span->rule->atol)));
    const int bad = may_be_far ? count_far(reference_dtype, port_dtype, span, first) : 0;
    if (bad && span->rule->closeness == LC_CLOSE_OR_ULP)
        return false;
    const int64_t number = span->first_number + first;
    state->bad += bad;
    state->first_bad = bad && number < state->first_bad ? number : state->first_bad;
    raise_diff_peak(&state->abs_diff, tile.max_gap, number);
    raise_diff_peak(&state->rel_diff, tile.max_ratio, number);
    if (vec_any(vec_greater(needed, vec_set((float)state->needed_atol))))
        state->needed_atol = vec_largest(needed);
    state->diff_squares += diff;
    state->reference_squares += reference;
    state->port_squares += port;
    state->products += vec_sum(tile.products);
    return true;
}

SPECIALISED void diff_span_as(lc_dtype reference_dtype, lc_dtype port_dtype,
                              const lc_diff_span *span, lc_diff_state *state) {
    int64_t first = 0;
    for (; first + DIFF_TILE <= span->count; first += DIFF_TILE)
        if (!add_diff_tile(reference_dtype, port_dtype, span, first, state))
            lc_diff_one_by_one(span, first, first + DIFF_TILE, state);
    lc_diff_one_by_one(span, first, span->count, state);
}

SPECIALISED void diff_span_with(lc_dtype reference_dtype, const lc_diff_span *span,
                                lc_diff_state *state) {
    if (span->port.dtype == LC_DTYPE_F32)
        diff_span_as(reference_dtype, LC_DTYPE_F32, span, state);
    else if (span->port.dtype == LC_DTYPE_BF16)
        diff_span_as(reference_dtype, LC_DTYPE_BF16, span, state);
    else
        diff_span_as(reference_dtype, LC_DTYPE_F16, span, state);
}

static void diff_span(const lc_diff_span *span, lc_diff_state *state) {
    assert(lc_is_kernel_dtype(span->reference.dtype) && lc_is_kernel_dtype(span->port.dtype));
    assert(span->rule->is_float32 && span->rule->closeness != LC_CLOSE_RELATIVE);
    if (span->reference.dtype == LC_DTYPE_F32)
        diff_span_with(LC_DTYPE_F32, span, state);
    else if (span->reference.dtype == LC_DTYPE_BF16)
        diff_span_with(LC_DTYPE_BF16, span, state);
    else
        diff_span_with(LC_DTYPE_F16, span, state);
}

#endif
