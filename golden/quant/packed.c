#include "golden/quant/packed.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/widened.h"

#include <inttypes.h>
#include <stdlib.h>

/* A part of one row. */
typedef struct piece {
    int64_t row, column, count;
} piece;

/* Copies every `stride`th element. A mapped file needs no call for each. */
static lc_status gather(const lc_source *source, int64_t first, int64_t stride, int64_t count,
                        void *into, lc_error *error) {
    const size_t size = lc_dtype_size(source->dtype);
    if (!lc_source_is_on_host(source)) {
        if (stride == 1)
            return lc_source_read(source, first, count, into, error);
        for (int64_t i = 0; i < count; i++)
            LC_TRY(lc_source_read(source, first + i * stride, 1, (char *)into + (size_t)i * size,
                                  error));
        return LC_OK;
    }
    lc_window window = lc_open_window(source);
    const void *values;
    const lc_status status =
        lc_move_window(&window, first, (count - 1) * stride + 1, &values, error);
    if (status == LC_OK && stride == 1)
        memcpy(into, values, (size_t)count * size);
    for (int64_t i = 0; i < count && status == LC_OK && stride != 1; i++)
        memcpy((char *)into + (size_t)i * size, (const char *)values + (size_t)(i * stride) * size,
               size);
    lc_close_window(&window);
    return status;
}

/* `offset` is a whole number of elements. */
static lc_status read_bytes(const lc_source *source, int64_t offset, int64_t count, void *into,
                            lc_error *error) {
    const int64_t size = (int64_t)lc_dtype_size(source->dtype);
    return gather(source, offset / size, 1, lc_divide_up(count, size), into, error);
}

LC_INLINED void split_loop(const uint8_t *restrict bytes, int64_t count, uint8_t *restrict codes) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): callers read `count`
        codes[2 * i] = bytes[i] & 15;
        codes[2 * i + 1] = bytes[i] >> 4;
    }
}
LC_WIDENED(split_nibbles, split_loop, (const uint8_t *bytes, int64_t count, uint8_t *codes),
           (bytes, count, codes))

static int shift_in_word(lc_packing packing, int64_t row) {
    return 4 * (int)(packing == LC_AWQ_WORDS ? row % 8 / 2 + row % 2 * 4 : row % 8);
}

static lc_status read_codes(const lc_packed *self, piece at, uint8_t *codes, lc_error *error) {
    const int64_t rows = self->shape.sizes[self->shape.rank - 2], columns = self->base.row_length;
    uint32_t words[LC_MAX_DECODED];
    const uint8_t *bytes = (const uint8_t *)words;
    switch (self->packing) {
    case LC_BYTES:
        return read_bytes(&self->codes, at.row * self->row_bytes + at.column, at.count, codes,
                          error);
    case LC_NIBBLES:
        LC_TRY(read_bytes(&self->codes, at.row * self->row_bytes + at.column / 2,
                          lc_divide_up(at.count, 2), words, error));
        split_nibbles(bytes, lc_divide_up(at.count, 2), codes);
        break;
    case LC_GPTQ_WORDS:
        LC_TRY(
            gather(&self->codes, at.column / 8 * rows + at.row, rows, at.count / 8, words, error));
        split_nibbles(bytes, at.count / 8 * 4, codes);
        break;
    case LC_NIBBLES_DOWN:
        LC_TRY(read_bytes(&self->codes, at.row / 2 * columns + at.column, at.count, words, error));
        for (int64_t i = 0; i < at.count; i++)
            codes[i] = bytes[i] >> (at.row % 2 * 4) & 15;
        break;
    case LC_AWQ_WORDS:
        LC_TRY(gather(&self->codes, (at.column * rows + at.row) / 8, rows / 8, at.count, words,
                      error));
        for (int64_t i = 0; i < at.count; i++)
            codes[i] = words[i] >> shift_in_word(LC_AWQ_WORDS, at.row) & 15;
        break;
    case LC_TURNED:
        LC_TRY(gather(&self->codes,
                      ((at.row / rows * columns + at.column) * rows + at.row % rows) / 2, rows / 2,
                      at.count, words, error));
        for (int64_t i = 0; i < at.count; i++)
            codes[i] = bytes[i] >> (at.row % 2 * 4) & 15;
        break;
    }
    return LC_OK;
}

#define CONVERT(expression)                                                                        \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) values[i] = (expression)

LC_INLINED void convert_loop(lc_code code, const uint8_t *restrict codes, int64_t count,
                             float *restrict values) {
    if (code ==
        LC_CODE_E2M1) { // NOLINT(bugprone-branch-clone): it does not look into OpenMP's loops
        CONVERT(lc_e2m1_to_float(codes[i]));
    } else if (code == LC_CODE_E4M3) {
        CONVERT(lc_e4m3_to_float(codes[i]));
    } else if (code == LC_CODE_INT8) {
        CONVERT((float)(int8_t)codes[i]);
    } else if (code == LC_CODE_INT4) {
        CONVERT((float)((codes[i] ^ 8) - 8));
    } else if (code == LC_CODE_UNSIGNED) {
        CONVERT((float)codes[i]);
    } else {
        lc_convert_to_float(LC_DTYPE_F8_E5M2, codes, count, values);
    }
}
LC_WIDENED(convert_codes, convert_loop,
           (lc_code code, const uint8_t *codes, int64_t count, float *values),
           (code, codes, count, values))

/* The scales or zeros of the groups that a piece touches. A group has at least one column. */
typedef struct blocks {
    int64_t first, count;
    float scales[LC_MAX_DECODED], zeros[LC_MAX_DECODED];
} blocks;

static bool has_words(const lc_packed *self) {
    return self->packing == LC_GPTQ_WORDS || self->packing == LC_AWQ_WORDS;
}

static int64_t scale_row_of(const lc_packed *self, int64_t row) {
    const int64_t rows = self->shape.sizes[self->shape.rank - 2];
    return row / rows * self->scale_rows + row % rows / self->block_rows;
}

static lc_status read_scales(const lc_packed *self, piece at, blocks *found, lc_error *error) {
    const int64_t rows = self->shape.sizes[self->shape.rank - 2], row = scale_row_of(self, at.row);
    uint32_t stored[LC_MAX_DECODED];
    if (has_words(self))
        LC_TRY(
            gather(&self->scales, found->first * rows + at.row, rows, found->count, stored, error));
    else if (self->packing == LC_TURNED)
        LC_TRY(gather(&self->scales,
                      (at.row / rows * self->scale_columns + found->first) * self->scale_rows +
                          row % self->scale_rows,
                      self->scale_rows, found->count, stored, error));
    else
        LC_TRY(gather(&self->scales, row * self->scale_columns + found->first, 1, found->count,
                      stored, error));
    if (self->scales.dtype == LC_DTYPE_F8_E4M3)
        convert_codes(LC_CODE_E4M3, (const uint8_t *)stored, found->count, found->scales);
    else /* A byte is the exponent of a power of two. */
        lc_convert_to_float(self->scales.dtype == LC_DTYPE_U8 ? LC_DTYPE_F8_E8M0
                                                              : self->scales.dtype,
                            stored, found->count, found->scales);
    const float times = self->global_divides ? 1 : self->global,
                by = self->global_divides ? self->global : 1;
#pragma omp simd
    for (int64_t i = 0; i < found->count; i++)
        found->scales[i] = found->scales[i] * times / by;
    return LC_OK;
}

static lc_status read_zeros(const lc_packed *self, piece at, blocks *found, lc_error *error) {
    const int64_t rows = self->shape.sizes[self->shape.rank - 2], row = scale_row_of(self, at.row);
    const int bits = has_words(self) ? 4 : self->zero_bits;
    uint32_t words[LC_MAX_DECODED];
    if (!lc_is_present(&self->zeros))
        memset(found->zeros, 0, (size_t)found->count * sizeof *found->zeros);
    else if (has_words(self))
        LC_TRY(gather(&self->zeros, (found->first * rows + at.row) / 8, rows / 8, found->count,
                      words, error));
    else if (bits)
        LC_TRY(lc_source_read(&self->zeros, row / (32 / bits) * self->scale_columns + found->first,
                              found->count, words, error));
    else
        LC_TRY(lc_source_read_floats(&self->zeros, row * self->scale_columns + found->first,
                                     found->count, found->zeros, error));
    if (!lc_is_present(&self->zeros) || !bits)
        return LC_OK;
    const int shift =
        has_words(self) ? shift_in_word(self->packing, at.row) : (int)(row % (32 / bits)) * bits;
    for (int64_t i = 0; i < found->count; i++)
        found->zeros[i] = (float)(words[i] >> shift & ((1U << bits) - 1));
    return LC_OK;
}

LC_INLINED void scale_run(float zero, float scale, int64_t count, float *values) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        values[i] = (values[i] - zero) * scale;
}

/* The usual lengths are spelled out, since a loop of unknown length would spend them on its set-up.
 */
LC_INLINED void scale_loop(const lc_packed *self, piece at, const blocks *found, float *values) {
    for (int64_t i = 0, start = 0; i < found->count; i++) {
        const int64_t end =
            lc_min((found->first + i + 1) * self->block_columns - at.column, at.count);
        const float zero = found->zeros[i] + self->zero, scale = found->scales[i];
        if (end - start == 16)
            scale_run(zero, scale, 16, values + start);
        else if (end - start == 32)
            scale_run(zero, scale, 32, values + start);
        else
            scale_run(zero, scale, end - start, values + start);
        start = end;
    }
}
LC_WIDENED(scale_in_runs, scale_loop,
           (const lc_packed *self, piece at, const blocks *found, float *values),
           (self, at, found, values))

static lc_status scale_by_groups(const lc_packed *self, piece at, const blocks *found,
                                 float *values, lc_error *error) {
    int32_t groups[LC_MAX_DECODED];
    LC_TRY(lc_source_read(&self->groups, at.column, at.count, groups, error));
    for (int64_t i = 0; i < at.count; i++) {
        if (groups[i] < 0 || groups[i] >= found->count)
            return lc_fail(error, LC_ERROR_FORMAT, "a g_idx names group %d, but there are %" PRId64,
                           groups[i], found->count);
        values[i] = (values[i] - (found->zeros[groups[i]] + self->zero)) * found->scales[groups[i]];
    }
    return LC_OK;
}

static lc_status decode_packed(const lc_decoder *base, int64_t row, int64_t column, int64_t count,
                               float *values, lc_error *error) {
    const lc_packed *self = (const lc_packed *)base;
    const piece at = {row, column, count};
    uint8_t codes[LC_MAX_DECODED];
    LC_TRY(read_codes(self, at, codes, error));
    convert_codes(self->code, codes, count, values);

    const bool has_groups = lc_is_present(&self->groups);
    blocks found;
    found.first = has_groups ? 0 : column / self->block_columns;
    found.count = has_groups ? self->scale_columns
                             : lc_divide_up(column + count, self->block_columns) - found.first;
    LC_TRY(read_scales(self, at, &found, error));
    LC_TRY(read_zeros(self, at, &found, error));
    if (has_groups)
        LC_TRY(scale_by_groups(self, at, &found, values, error));
    else
        scale_in_runs(self, at, &found, values);
    if (!lc_is_present(&self->columns))
        return LC_OK;
    LC_TRY(lc_source_read_floats(&self->columns, column, count, found.scales, error));
    for (int64_t i = 0; i < count; i++)
        values[i] *= found.scales[i];
    return LC_OK;
}

lc_status lc_open_packed_source(const lc_packed *packed, lc_source *source, lc_error *error) {
    lc_packed *self = malloc(sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    *self = *packed;
    self->base.row_length = self->shape.sizes[self->shape.rank - 1];
    self->base.decode = decode_packed;
    self->base.destroy = free;
    self->base.encoding.columns = lc_is_present(&self->columns) ? &self->columns : NULL;
    *source = lc_decoded_source(&self->base);
    return LC_OK;
}
