#include "golden/quant/schemes.h"

#include "core/dtype.h"

#include <string.h>

#define USUAL_BLOCK 128

typedef struct search {
    const lc_name_index *index;
    const lc_quantiser *quantiser;
    const lc_tensor *codes;
    lc_quantised_weight *weight;
    lc_packed *packed;
    bool fits; /* until a part is found that does not */
} search;

static const lc_tensor *take_part(search *self, const char *ending) {
    lc_quantised_weight *weight = self->weight;
    lc_tensor *part =
        lc_find_name(self->index, "%.*s%s", weight->stem_length, self->codes->name, ending);
    if (part)
        weight->parts[weight->part_count++] = part;
    return part;
}

/* A part that may be absent. */
static void take_source(search *self, const char *ending, int64_t count, lc_source *source) {
    const lc_tensor *part = take_part(self, ending);
    self->fits &= !part || lc_shape_count(&part->shape) == count;
    *source = part ? part->source : (lc_source){0};
}

static void take_groups(search *self, const char *ending, int64_t columns) {
    lc_packed *packed = self->packed;
    take_source(self, ending, columns, &packed->groups);
    self->fits &= !lc_is_present(&packed->groups) ||
                  (packed->groups.dtype == LC_DTYPE_I32 && packed->scale_columns <= LC_MAX_DECODED);
}

static int64_t *last_size(lc_shape *shape, int from_end) {
    return &shape->sizes[shape->rank - 1 - from_end];
}

/* 0 when so many blocks cannot cover the length. The last of the usual blocks may be shorter. */
static int64_t block_length(int64_t length, int64_t blocks) {
    if (blocks > 1 && lc_divide_up(length, USUAL_BLOCK) == blocks)
        return USUAL_BLOCK;
    return blocks > 0 && length % blocks == 0 ? length / blocks : 0;
}

static void set_blocks(search *self, const lc_tensor *scales, int64_t rows, int64_t columns) {
    lc_packed *packed = self->packed;
    packed->scales = scales->source;
    packed->scale_rows = rows;
    packed->scale_columns = columns;
    packed->block_rows = block_length(*last_size(&packed->shape, 1), rows);
    packed->block_columns = block_length(*last_size(&packed->shape, 0), columns);
    const int64_t stack = packed->shape.rank == 3 ? packed->shape.sizes[0] : 1;
    const lc_dtype dtype = scales->source.dtype;
    self->fits &=
        packed->block_rows && packed->block_columns &&
        lc_shape_count(&scales->shape) == stack * rows * columns &&
        ((lc_dtype_is_float(dtype) && lc_dtype_fits_float32(dtype)) || dtype == LC_DTYPE_U8);
}

/* Scales are [], [N], [rows, columns] or [rows, 1, columns, 1], after the axis of any stack. */
static void take_scales(search *self, const lc_tensor *scales) {
    const int skipped = self->packed->shape.rank - 2, rank = scales->shape.rank - skipped;
    const int64_t *sizes = scales->shape.sizes + skipped;
    set_blocks(self, scales, rank > 0 ? sizes[0] : 1,
               rank == 4   ? sizes[2]
               : rank == 2 ? sizes[1]
                           : 1);
}

static lc_status take_global(search *self, const char *ending, lc_error *error) {
    lc_source global;
    take_source(self, ending, 1, &global);
    return lc_is_present(&global) && self->fits
               ? lc_source_read_floats(&global, 0, 1, &self->packed->global, error)
               : LC_OK;
}

/* A symmetric range has 7 steps on each side, and an asymmetric one at most 15 for both. */
#define INT4_LIMIT ((lc_error_limit){1.0F / 14, .reach = 1})
#define INT8_LIMIT ((lc_error_limit){1.0F / 254, .reach = 1})

static void set_format(search *self, const char *name, lc_code code, lc_packing packing,
                       lc_error_limit limit) {
    self->packed->code = code;
    self->packed->packing = packing;
    self->packed->base.encoding.name = name;
    self->packed->base.encoding.limit = limit;
}

static lc_status take_e2m1(search *self, const lc_tensor *scales, lc_error *error) {
    lc_packed *packed = self->packed;
    const bool is_nv = scales->source.dtype == LC_DTYPE_F8_E4M3;
    set_format(self, is_nv ? "NVFP4" : "MXFP4", LC_CODE_E2M1, LC_NIBBLES,
               is_nv ? (lc_error_limit){LC_NVFP4_LIMIT} : (lc_error_limit){LC_MXFP4_LIMIT});
    *last_size(&packed->shape, 0) *= 2;
    take_scales(self, scales);
    packed->global_divides = lc_has_suffix(self->codes->name, "_packed");
    return take_global(self, packed->global_divides ? "_global_scale" : "_scale_2", error);
}

/* compressed-tensors adds half the range to its codes and its packed zeros. */
static lc_status take_words(search *self, const lc_tensor *scales, lc_error *error) {
    lc_packed *packed = self->packed;
    lc_source shape;
    double sizes[2] = {0};
    take_source(self, "_shape", 2, &shape);
    if (lc_is_present(&shape) && self->fits)
        LC_TRY(lc_source_read_doubles(&shape, 0, 2, sizes, error));
    const int64_t words = *last_size(&packed->shape, 0),
                  columns = sizes[1] > 0 && sizes[1] < 0x1p40 ? (int64_t)sizes[1] : 0;
    const int bits = lc_divide_up(columns, 8) == words ? 4 : 8;
    self->fits &= packed->shape.rank == 2 && lc_divide_up(columns, 32 / bits) == words;
    if (!self->fits)
        return LC_OK;
    set_format(self, bits == 4 ? "INT4" : "INT8", LC_CODE_UNSIGNED,
               bits == 4 ? LC_NIBBLES : LC_BYTES, bits == 4 ? INT4_LIMIT : INT8_LIMIT);
    *last_size(&packed->shape, 0) = columns;
    take_scales(self, scales);
    take_source(self, "_zero_point",
                lc_divide_up(packed->scale_rows, 32 / bits) * packed->scale_columns,
                &packed->zeros);
    self->fits &= !lc_is_present(&packed->zeros) || packed->zeros.dtype == LC_DTYPE_I32;
    packed->zero_bits = bits;
    packed->zero = lc_is_present(&packed->zeros) ? 0 : (float)(1 << (bits - 1));
    take_groups(self, "_g_idx", columns);
    return LC_OK;
}

static void take_bytes(search *self, const lc_tensor *scales) {
    const lc_dtype dtype = self->codes->source.dtype;
    if (dtype == LC_DTYPE_I8)
        set_format(self, "INT8", LC_CODE_INT8, LC_BYTES, INT8_LIMIT);
    else if (dtype == LC_DTYPE_F8_E5M2)
        set_format(self, "FP8 E5M2", LC_CODE_E5M2, LC_BYTES,
                   (lc_error_limit){0, 1.0F / 8, 1, .of_span = 4e-5F});
    else
        set_format(self, "FP8", LC_CODE_E4M3, LC_BYTES,
                   (lc_error_limit){0, 1.0F / 16, 1, .of_span = 4e-5F});
    self->fits &= dtype != LC_DTYPE_F8_E4M3FNUZ && dtype != LC_DTYPE_F8_E5M2FNUZ;
    take_scales(self, scales);
    take_source(self, "_zero_point", lc_shape_count(&scales->shape), &self->packed->zeros);
}

/* ModelOpt, compressed-tensors and block FP8: NAME or NAME_packed, beside NAME_scale. */
static lc_status find_scaled(search *self, lc_error *error) {
    lc_packed *packed = self->packed;
    const lc_dtype dtype = self->codes->source.dtype;
    const lc_tensor *scales = take_part(self, "_scale");
    scales = scales ? scales : take_part(self, "_scale_inv");
    if (!scales) {
        self->fits = false;
        self->weight->part_count = lc_has_suffix(self->codes->name, "_packed");
        return LC_OK;
    }
    const bool has_nibbles = dtype == LC_DTYPE_U8 || dtype == LC_DTYPE_F4_PACKED;
    if (dtype == LC_DTYPE_I32) {
        LC_TRY(take_words(self, scales, error));
    } else if (has_nibbles && lc_dtype_size(scales->source.dtype) == 1) {
        LC_TRY(take_e2m1(self, scales, error));
    } else if (has_nibbles) {
        set_format(self, "INT4", LC_CODE_INT4, LC_NIBBLES_DOWN, INT4_LIMIT);
        *last_size(&packed->shape, 1) *= 2;
        take_scales(self, scales);
        self->fits &= packed->block_rows == 1 && !take_part(self, "_scale_2");
    } else {
        take_bytes(self, scales);
    }
    const int module_length = self->weight->stem_length - (int)strlen("weight");
    lc_tensor *columns = lc_find_name(self->index, "%.*spre_quant_scale",
                                      (int)lc_max(module_length, 0), self->codes->name);
    if (columns) {
        self->weight->parts[self->weight->part_count++] = columns;
        self->fits &= lc_shape_count(&columns->shape) == *last_size(&packed->shape, 0);
        packed->columns = columns->source;
        packed->base.encoding.method = LC_RESCALED;
    }
    return LC_OK;
}

/* GPTQ and AWQ, of 4 bits: qweight, qzeros and scales. */
static lc_status find_words(search *self, lc_error *error) {
    (void)error;
    lc_packed *packed = self->packed;
    const lc_tensor *scales = take_part(self, "scales");
    self->fits &= scales && scales->shape.rank == 2 && packed->shape.rank == 2 &&
                  self->codes->source.dtype == LC_DTYPE_I32;
    if (!self->fits || !scales)
        return LC_OK;
    const int64_t *stored = self->codes->shape.sizes, groups = scales->shape.sizes[0],
                  rows = scales->shape.sizes[1];
    const bool is_gptq = stored[1] == rows;
    set_format(self, is_gptq ? "GPTQ INT4" : "AWQ INT4", LC_CODE_UNSIGNED,
               is_gptq ? LC_GPTQ_WORDS : LC_AWQ_WORDS, INT4_LIMIT);
    packed->shape = (lc_shape){2, {rows, is_gptq ? 8 * stored[0] : stored[0]}};
    set_blocks(self, scales, rows, groups);
    take_source(self, "qzeros", groups * rows / 8, &packed->zeros);
    take_groups(self, "g_idx", packed->shape.sizes[1]);
    self->fits &= rows % 8 == 0 && (is_gptq || 8 * stored[1] == rows) &&
                  lc_is_present(&packed->zeros) && packed->zeros.dtype == LC_DTYPE_I32;
    packed->zero = is_gptq && !self->quantiser->has_plain_zeros;
    packed->base.encoding.method =
        lc_max(self->quantiser->method, is_gptq ? LC_CALIBRATED : LC_RESCALED);
    return LC_OK;
}

/* gpt-oss: NAME_blocks [E, N, K / 32, 16] and NAME_scales, for a weight of [E, K, N]. */
static lc_status find_turned(search *self, lc_error *error) {
    (void)error;
    const lc_shape *stored = &self->codes->shape;
    const lc_tensor *scales = take_part(self, "_scales");
    if (!scales || stored->rank != 4 || stored->sizes[3] != 16 ||
        self->codes->source.dtype != LC_DTYPE_U8) {
        self->weight->part_count = 0;
        return LC_OK;
    }
    set_format(self, "MXFP4", LC_CODE_E2M1, LC_TURNED, (lc_error_limit){LC_MXFP4_LIMIT});
    self->packed->shape =
        (lc_shape){3, {stored->sizes[0], 32 * stored->sizes[2], stored->sizes[1]}};
    set_blocks(self, scales, stored->sizes[2], stored->sizes[1]);
    return LC_OK;
}

static const struct {
    const char *codes;  /* how their name ends */
    size_t dropped;     /* how much of that is no part of the other tensors' names */
    const char *ending; /* of the weight's name, in its place */
    lc_status (*find)(search *self, lc_error *error);
} schemes[] = {{"qweight", 7, "weight", find_words},
               {"weight_packed", 7, "", find_scaled},
               {"weight", 0, "", find_scaled},
               {"_proj", 0, "", find_scaled}, /* all experts in one tensor */
               {"_blocks", 7, "", find_turned}};

/* A group that is no run of one row is bounded by the whole tensor's range. */
static void place_groups(lc_packed *packed) {
    lc_encoding *encoding = &packed->base.encoding;
    if (packed->block_rows > 1) {
        encoding->limit.of_span += encoding->limit.of_group;
        encoding->limit.of_group = 0;
    } else if (!lc_is_present(&packed->groups)) {
        encoding->group = packed->block_columns;
    }
}

lc_status lc_find_scheme(const lc_name_index *index, const lc_quantiser *quantiser,
                         lc_tensor *codes, lc_quantised_weight *weight, lc_error *error) {
    weight->part_count = 0;
    const lc_dtype dtype = codes->source.dtype;
    size_t scheme = 0;
    while (scheme < LC_COUNT_OF(schemes) && !lc_has_suffix(codes->name, schemes[scheme].codes))
        scheme++;
    if (scheme == LC_COUNT_OF(schemes) || (lc_dtype_size(dtype) != 1 && dtype != LC_DTYPE_I32) ||
        codes->shape.rank < 2 || !lc_shape_count(&codes->shape))
        return LC_OK;
    const int64_t row_bytes =
        codes->shape.sizes[codes->shape.rank - 1] * (int64_t)lc_dtype_size(dtype);
    *weight = (lc_quantised_weight){(int)(strlen(codes->name) - schemes[scheme].dropped),
                                    schemes[scheme].ending,
                                    {.base.encoding.method = quantiser->method,
                                     .shape = codes->shape,
                                     .codes = codes->source,
                                     .row_bytes = row_bytes,
                                     .global = 1},
                                    {codes},
                                    1};
    search self = {index, quantiser, codes, weight, &weight->packed, true};
    LC_TRY(schemes[scheme].find(&self, error));
    if (weight->part_count && (!self.fits || weight->packed.shape.rank > 3))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s', %s %s, is quantised, but it and the tensors beside it fit no scheme "
                       "that is supported%s%s",
                       codes->name, lc_dtype_name(dtype), lc_describe_shape(&codes->shape).text,
                       *quantiser->name ? " for " : "", quantiser->name);
    place_groups(&weight->packed);
    return LC_OK;
}
