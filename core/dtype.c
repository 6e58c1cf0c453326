#include "core/dtype.h"

#include "core/widened.h"

#include "core/memory.h"

#include <math.h>

static const struct {
    const char *name;
    size_t size;
    int mantissa_bits, min_exponent; /* both 0 unless it is a float type */
} dtypes[] = {
    [LC_DTYPE_F32] = {"float32", 4, 23, -126},
    [LC_DTYPE_BF16] = {"bfloat16", 2, 7, -126},
    [LC_DTYPE_F16] = {"float16", 2, 10, -14},
    [LC_DTYPE_F64] = {"float64", 8, 52, -1022},
    [LC_DTYPE_BOOL] = {"bool", 1, 0, 0},
    [LC_DTYPE_U8] = {"uint8", 1, 0, 0},
    [LC_DTYPE_I8] = {"int8", 1, 0, 0},
    [LC_DTYPE_U16] = {"uint16", 2, 0, 0},
    [LC_DTYPE_I16] = {"int16", 2, 0, 0},
    [LC_DTYPE_U32] = {"uint32", 4, 0, 0},
    [LC_DTYPE_I32] = {"int32", 4, 0, 0},
    [LC_DTYPE_U64] = {"uint64", 8, 0, 0},
    [LC_DTYPE_I64] = {"int64", 8, 0, 0},
    [LC_DTYPE_F8_E4M3] = {"float8_e4m3fn", 1, 3, -6},
    [LC_DTYPE_F8_E5M2] = {"float8_e5m2", 1, 2, -14},
    [LC_DTYPE_F8_E4M3FNUZ] = {"float8_e4m3fnuz", 1, 3, -7},
    [LC_DTYPE_F8_E5M2FNUZ] = {"float8_e5m2fnuz", 1, 2, -15},
    [LC_DTYPE_F8_E8M0] = {"float8_e8m0fnu", 1, 0, -127},
    [LC_DTYPE_F4_PACKED] = {"float4_e2m1fn_x2", 1, 0, 0},
    [LC_DTYPE_F6_E2M3_PACKED] = {"float6_e2m3_packed", 1, 0, 0},
    [LC_DTYPE_F6_E3M2_PACKED] = {"float6_e3m2_packed", 1, 0, 0},
    [LC_DTYPE_C64_PARTS] = {"complex64_parts", 4, 23, -126},
};

bool lc_dtype_is_valid(lc_dtype dtype) {
    return (size_t)dtype < LC_COUNT_OF(dtypes);
}

bool lc_dtype_is_float(lc_dtype dtype) {
    return dtypes[dtype].min_exponent != 0;
}

bool lc_dtype_is_packed(lc_dtype dtype) {
    return dtype >= LC_DTYPE_F4_PACKED && dtype <= LC_DTYPE_F6_E3M2_PACKED;
}

bool lc_dtype_fits_float32(lc_dtype dtype) {
    return dtypes[dtype].size <= (lc_dtype_is_float(dtype) ? 4U : 2U);
}

lc_dtype lc_precision_of_bits(uint32_t bits) {
    if (bits << 1 == 0 || bits & 0x1fff)
        return LC_DTYPE_F32;
    return bits & 0xffff ? LC_DTYPE_F16 : LC_DTYPE_BF16;
}

int lc_dtype_mantissa_bits(lc_dtype dtype) {
    return dtypes[dtype].mantissa_bits;
}

int lc_dtype_min_exponent(lc_dtype dtype) {
    return dtypes[dtype].min_exponent;
}

double lc_round_to_dtype(lc_dtype dtype, double value) {
    if (value == 0 || !isfinite(value))
        return value;
    const int step =
        (int)lc_max(ilogb(value), dtypes[dtype].min_exponent) - dtypes[dtype].mantissa_bits;
    return ldexp(nearbyint(ldexp(value, -step)), step);
}

size_t lc_dtype_size(lc_dtype dtype) {
    return dtypes[dtype].size;
}

const char *lc_dtype_name(lc_dtype dtype) {
    return dtypes[dtype].name;
}

static inline __attribute__((always_inline)) void widen_as(lc_dtype dtype, const void *values,
                                                           int64_t count, double *widened) {
    for (int64_t i = 0; i < count; i++) {
        const lc_element element = lc_element_at(dtype, dtypes[dtype].size, values, i);
        widened[i] = dtype == LC_DTYPE_U64 || dtype == LC_DTYPE_I64 ? element.high + element.low
                                                                    : element.high;
    }
}

void lc_widen_to_double(lc_dtype dtype, const void *values, int64_t count, double *widened) {
    /* The common types get a loop of their own, which the compiler vectorises. */
    if (dtype == LC_DTYPE_F32)
        widen_as(LC_DTYPE_F32, values, count, widened);
    else if (dtype == LC_DTYPE_BF16)
        widen_as(LC_DTYPE_BF16, values, count, widened);
    else if (dtype == LC_DTYPE_F16)
        widen_as(LC_DTYPE_F16, values, count, widened);
    else if (dtype == LC_DTYPE_F64)
        widen_as(LC_DTYPE_F64, values, count, widened);
    else
        widen_as(dtype, values, count, widened);
}

static inline __attribute__((always_inline)) void convert_as(lc_dtype dtype, const void *values,
                                                             int64_t count, float *converted) {
    for (int64_t i = 0; i < count; i++) {
        const lc_element element = lc_element_at(dtype, dtypes[dtype].size, values, i);
        converted[i] = (float)(element.low != 0 ? element.high + element.low : element.high);
    }
}

LC_INLINED void convert_loop(lc_dtype dtype, const void *values, int64_t count, float *converted) {
    if (dtype == LC_DTYPE_BF16) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            converted[i] = lc_bf16_to_float(((const uint16_t *)values)[i]);
    } else if (dtype == LC_DTYPE_F16) {
        convert_as(LC_DTYPE_F16, values, count, converted);
    } else if (dtype == LC_DTYPE_F32) {
        memcpy(converted, values, (size_t)count * sizeof *converted);
    } else {
        convert_as(dtype, values, count, converted);
    }
}

LC_WIDENED(convert, convert_loop,
           (lc_dtype dtype, const void *values, int64_t count, float *converted),
           (dtype, values, count, converted))

void lc_convert_to_float(lc_dtype dtype, const void *values, int64_t count, float *converted) {
    convert(dtype, values, count, converted);
}

uint16_t lc_float_to_bf16(float value) {
    const uint32_t bits = lc_float_bits(value);
    if (isnan(value))
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

uint16_t lc_float_to_f16(float value) {
    const uint32_t sign = lc_float_bits(value) >> 16 & 0x8000;
    const float magnitude = fabsf(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520) /* halfway from the largest float16 to the next power of two */
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)nearbyintf(magnitude * 0x1p24F));
    const uint32_t bits = lc_float_bits(magnitude) - ((127U - 15) << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

void lc_store_floats(const float *values, int64_t count, lc_dtype dtype, void *stored) {
    for (int64_t i = 0; i < count; i++) {
        if (dtype == LC_DTYPE_BF16)
            ((uint16_t *)stored)[i] = lc_float_to_bf16(values[i]);
        else if (dtype == LC_DTYPE_F16)
            ((uint16_t *)stored)[i] = lc_float_to_f16(values[i]);
        else if (dtype == LC_DTYPE_F64)
            ((double *)stored)[i] = values[i];
        else
            ((float *)stored)[i] = values[i];
    }
}
