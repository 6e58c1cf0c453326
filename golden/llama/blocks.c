/* Each decoder keeps the order of operations of llama.cpp's, and so gives its bits. In a run of
 * bytes that hold two codes each, the low halves are the first values and the high halves the rest.
 */
#include "golden/llama/blocks.h"

#include "core/error.h"
#include "core/widened.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BYTES_A_VALUE 2

LC_INLINED float half_at(const uint8_t *bytes) {
    return lc_f16_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

LC_INLINED void q8_0(const uint8_t *restrict block, float *restrict values) {
    const float scale = half_at(block);
#pragma omp simd
    for (int i = 0; i < 32; i++)
        values[i] = scale * (float)(int8_t)block[2 + i];
}

LC_INLINED void unpack(const uint8_t *restrict bytes, int count, uint8_t *restrict codes) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        codes[i] = bytes[i] & 15;
        codes[count + i] = bytes[i] >> 4;
    }
}

/* Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps each code's fifth bit, the codes.
 */
LC_INLINED void plain_block(const uint8_t *restrict block, bool has_minimum, bool has_fifth_bits,
                            float *restrict values) {
    const float scale = half_at(block), minimum = has_minimum ? half_at(block + 2) : 0;
    const uint8_t *rest = block + (has_minimum ? 4 : 2);
    const int zero = has_fifth_bits ? 16 : 8;
    uint32_t fifth_bits = 0;
    memcpy(&fifth_bits, rest, has_fifth_bits ? sizeof fifth_bits : 0);
    const uint8_t *bytes = rest + (has_fifth_bits ? sizeof fifth_bits : 0);
    typedef int32_t lanes __attribute__((vector_size(16 * sizeof(int32_t))));
    typedef float floats __attribute__((vector_size(16 * sizeof(float))));
    /* Each lane takes its byte out of one of four words, which needs no widening of bytes. */
    typedef int32_t four __attribute__((vector_size(4 * sizeof(int32_t))));
    const lanes order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    four stored;
    memcpy(&stored, bytes, sizeof stored);
    const lanes words =
        __builtin_shufflevector(stored, stored, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
        const lanes high = (int32_t)(fifth_bits >> 16 * half) >> order & 1;
        const lanes codes = (words >> ((order & 3) * 8 + 4 * half) & 15) | high << 4;
        const floats decoded = has_minimum
                                   ? scale * __builtin_convertvector(codes, floats) + minimum
                                   : scale * __builtin_convertvector(codes - zero, floats);
        memcpy(values + 16L * half, &decoded, sizeof decoded);
    }
}

/* Q4_K and Q5_K: eight groups, whose 6-bit scales and minima are packed into 12 bytes. */
LC_INLINED void k_block(const uint8_t *restrict block, bool has_fifth_bits,
                        float *restrict values) {
    const float scale = half_at(block), minimum = half_at(block + 2);
    const uint8_t *packed = block + 4, *fifth_bits = block + 16,
                  *codes = block + (has_fifth_bits ? 48 : 16);
    int32_t wide[128], high[32] = {0};
#pragma omp simd
    for (int i = 0; i < 128; i++)
        wide[i] = codes[i];
#pragma omp simd
    for (int i = 0; i < 32; i++)
        high[i] = has_fifth_bits ? fifth_bits[i] : 0;
#pragma GCC unroll 8
    for (int64_t group = 0; group < 8; group++) {
        const int own_scale =
            group < 4 ? packed[group] & 63 : (packed[group + 4] & 15) | packed[group - 4] >> 6 << 4;
        const int own_minimum =
            group < 4 ? packed[group + 4] & 63 : packed[group + 4] >> 4 | packed[group] >> 6 << 4;
        const float step = scale * (float)own_scale, offset = minimum * (float)own_minimum;
        const int shift = 4 * (int)(group % 2), bit = (int)group;
#pragma omp simd
        for (int i = 0; i < 32; i++) {
            const int code = (wide[32 * (group / 2) + i] >> shift & 15) |
                             (has_fifth_bits ? (high[i] >> bit & 1) << 4 : 0);
            values[32 * group + i] = step * (float)code - offset;
        }
    }
}

LC_INLINED void q6_k(const uint8_t *restrict block, float *restrict values) {
    const float scale = half_at(block + 208);
    for (int64_t first = 0; first < 256; first += 16) {
        const int64_t half = first / 128, place = first % 128;
        const uint8_t *low = block + 64 * half + place % 64,
                      *high = block + 128 + 32 * half + place % 32;
        const int low_shift = 4 * (int)(place / 64), high_shift = 2 * (int)(place / 32);
        const float step = scale * (float)(int8_t)block[192 + first / 16];
#pragma omp simd
        for (int i = 0; i < 16; i++)
            values[first + i] =
                step *
                (float)(((low[i] >> low_shift & 15) | (high[i] >> high_shift & 3) << 4) - 32);
    }
}

/* llama.cpp's table has no negative zero, which adding zero removes. */
LC_INLINED void e2m1_run(const uint8_t *restrict bytes, int count, float scale,
                         float *restrict values) {
    uint8_t codes[32];
    unpack(bytes, count / 2, codes);
#pragma omp simd
    for (int i = 0; i < count; i++)
        values[i] = (lc_e2m1_to_float(codes[i]) + 0.0F) * scale;
}

LC_INLINED void nvfp4(const uint8_t *restrict block, float *restrict values) {
    for (int64_t group = 0; group < 4; group++)
        e2m1_run(block + 4 + 8 * group, 16, lc_e4m3_to_float(block[group]), values + 16 * group);
}

#define DECODER(name, value_count, byte_count, call)                                               \
    LC_INLINED void name##_loop(const uint8_t *block, int64_t count, float *values) {              \
        for (; count > 0; count--, block += (byte_count), values += (value_count))                 \
            (call);                                                                                \
    }                                                                                              \
    LC_WIDENED(name, name##_loop, (const uint8_t *blocks, int64_t count, float *values),           \
               (blocks, count, values))

DECODER(decode_q4_0, 32, 18, plain_block(block, false, false, values))
DECODER(decode_q4_1, 32, 20, plain_block(block, true, false, values))
DECODER(decode_q5_0, 32, 22, plain_block(block, false, true, values))
DECODER(decode_q5_1, 32, 24, plain_block(block, true, true, values))
DECODER(decode_q8_0, 32, 34, q8_0(block, values))
DECODER(decode_q4_k, 256, 144, k_block(block, false, values))
DECODER(decode_q5_k, 256, 176, k_block(block, true, values))
DECODER(decode_q6_k, 256, 210, q6_k(block, values))
DECODER(decode_mxfp4, 32, 17,
        e2m1_run(block + 1, 32, lc_f8_to_float(LC_DTYPE_F8_E8M0, *block), values))
DECODER(decode_nvfp4, 64, 36, nvfp4(block, values))

/* A float16 scale that is subnormal is off by up to 2^-25, which the largest code multiplies. */
#define HALF_FLOOR(largest) (0x1p-25F * (largest))

/* Q4_0 and Q5_0 give the largest magnitude the lowest code, so the other sign is clipped. The K
 * types search for the scale that fits a group best, which may be off by a whole step at its ends,
 * and then round that scale to a few bits of the block's largest. */
static const lc_block_type types[] = {
    [2] =
        {{"Q4_0", {1.0F / 16, .reach = 7.0F / 8, .floor = HALF_FLOOR(8)}, .group = 32, .span = 32},
         32,
         18,
         decode_q4_0},
    [3] = {{"Q4_1", {1.0F / 14, .reach = 1, .floor = HALF_FLOOR(16)}, .group = 32, .span = 32},
           32,
           20,
           decode_q4_1},
    [6] = {{"Q5_0",
            {1.0F / 32, .reach = 15.0F / 16, .floor = HALF_FLOOR(16)},
            .group = 32,
            .span = 32},
           32,
           22,
           decode_q5_0},
    [7] = {{"Q5_1", {1.0F / 29, .reach = 1, .floor = HALF_FLOOR(32)}, .group = 32, .span = 32},
           32,
           24,
           decode_q5_1},
    [8] = {{"Q8_0", {1.0F / 254, .reach = 1, .floor = HALF_FLOOR(127)}, .group = 32, .span = 32},
           32,
           34,
           decode_q8_0},
    [12] = {{"Q4_K",
             {2.0F / 15, 0, 1, 3.0F / 126, .floor = HALF_FLOOR(16 * 63)},
             .group = 32,
             .span = 256},
            256,
            144,
            decode_q4_k},
    [13] = {{"Q5_K",
             {2.0F / 31, 0, 1, 3.0F / 126, .floor = HALF_FLOOR(32 * 63)},
             .group = 32,
             .span = 256},
            256,
            176,
            decode_q5_k},
    [14] = {{"Q6_K",
             {1.0F / 24, 0, 1, 1.0F / 128, .floor = HALF_FLOOR(32 * 128)},
             .group = 16,
             .span = 256},
            256,
            210,
            decode_q6_k},
    [39] = {{"MXFP4", {LC_MXFP4_LIMIT}, .group = 32, .span = 32}, 32, 17, decode_mxfp4},
    /* It has no scale for the tensor, so the groups' own can be subnormal. */
    [40] = {{"NVFP4", {LC_NVFP4_LIMIT, .floor = 6 * 0x1p-10F}, .group = 16, .span = 64},
            64,
            36,
            decode_nvfp4},
    [9] = {.encoding.name = "Q8_1"},
    [10] = {.encoding.name = "Q2_K"},
    [11] = {.encoding.name = "Q3_K"},
    [15] = {.encoding.name = "Q8_K"},
    [16] = {.encoding.name = "IQ2_XXS"},
    [17] = {.encoding.name = "IQ2_XS"},
    [18] = {.encoding.name = "IQ3_XXS"},
    [19] = {.encoding.name = "IQ1_S"},
    [20] = {.encoding.name = "IQ4_NL"},
    [21] = {.encoding.name = "IQ3_S"},
    [22] = {.encoding.name = "IQ2_S"},
    [23] = {.encoding.name = "IQ4_XS"},
    [29] = {.encoding.name = "IQ1_M"},
    [34] = {.encoding.name = "TQ1_0"},
    [35] = {.encoding.name = "TQ2_0"},
};

const lc_block_type *lc_find_block_type(uint32_t id) {
    return id < LC_COUNT_OF(types) && types[id].encoding.name ? &types[id] : NULL;
}

typedef struct block_decoder {
    lc_decoder base;
    const lc_block_type *type;
    const lc_file *file;
    int64_t offset;
} block_decoder;

/* No block crosses a row, so the whole tensor can pass for one. */
static lc_status decode_blocks(const lc_decoder *base, int64_t row, int64_t column, int64_t count,
                               float *values, lc_error *error) {
    (void)row;
    const block_decoder *self = (const block_decoder *)base;
    const lc_block_type *type = self->type;
    uint8_t bytes[MAX_BYTES_A_VALUE * LC_MAX_DECODED];
    const lc_status status =
        lc_file_read(self->file, self->offset + column / type->values * type->bytes,
                     (size_t)(count / type->values * type->bytes), bytes, error);
    if (status == LC_OK)
        type->decode(bytes, count / type->values, values);
    else
        lc_prefix_error(error, "%s", self->file->path);
    return status;
}

lc_status lc_open_block_source(const lc_file *file, int64_t offset, int64_t count,
                               const lc_block_type *type, lc_method method, lc_source *source,
                               lc_error *error) {
    block_decoder *self = malloc(sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    *self = (block_decoder){{type->encoding, count, decode_blocks, free}, type, file, offset};
    self->base.encoding.method = method;
    *source = lc_decoded_source(&self->base);
    return LC_OK;
}
