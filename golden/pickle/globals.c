/* Every global that a pickle may name, and the builders for those of Python itself. */
#include "golden/pickle/stages.h"

#include <stdio.h>
#include <string.h>

/* Python 2 passes a list of [key, value]. Python 3 passes nothing, and sets the items later. */
static lc_status build_dict(lc_pickle *pickle, lc_value arguments, lc_value *result,
                            lc_error *error) {
    const lc_value pairs = lc_item(arguments, 0);
    if (lc_item_count(arguments) != (size_t)lc_is_sequence(pairs))
        return lc_bad_pickle(error, "an OrderedDict is not made of pairs");
    LC_TRY(lc_new_value(pickle, LC_VALUE_DICT, result, error));
    for (size_t i = 0; i < lc_item_count(pairs); i++) {
        const lc_value pair = lc_item(pairs, i);
        if (lc_item_count(pair) != 2 || lc_item(pair, 0).kind == LC_VALUE_RUN ||
            lc_item(pair, 1).kind == LC_VALUE_RUN)
            return lc_bad_pickle(error, "an OrderedDict is not made of pairs");
        LC_TRY(lc_push_value(pickle, &result->object->values, lc_item(pair, 0), error));
        LC_TRY(lc_push_value(pickle, &result->object->values, lc_item(pair, 1), error));
    }
    return LC_OK;
}

static lc_status build_bytes(lc_pickle *pickle, lc_value arguments, lc_value *result,
                             lc_error *error) {
    if (lc_item_count(arguments) == 0) {
        LC_TRY(lc_new_value(pickle, LC_VALUE_BYTES, result, error));
        result->object->range.file = pickle->loader->dump->files[0];
        return LC_OK;
    }
    *result = lc_item(arguments, 0);
    if (result->kind == LC_VALUE_TEXT) /* Python 2 passes text and an encoding. */
        *result = (lc_value){.kind = LC_VALUE_OPAQUE, .what = "it is raw bytes"};
    else if (result->kind != LC_VALUE_BYTES)
        return lc_bad_pickle(error, "bytes are not bytes");
    return LC_OK;
}

/* Protocol 2 has no bytes, and writes each as the character of that number, in UTF-8. */
static lc_status decode_latin_1(lc_file_range text, lc_file_range *bytes, lc_error *error) {
    uint8_t buffer[1 << 16];
    uint8_t lead = 0;
    for (int64_t done = 0; done < text.size; done += sizeof buffer) {
        const size_t length = (size_t)lc_min(text.size - done, sizeof buffer);
        LC_TRY(lc_file_read(text.file, text.offset + done, length, buffer, error));
        size_t count = 0;
        bool is_bad = false;
        for (size_t i = 0; i < length; i++) {
            const uint8_t byte = buffer[i];
            const bool is_lead = (byte & 0xfe) == 0xc2;
            is_bad |= lead ? (byte & 0xc0) != 0x80 : byte >= 0x80 && !is_lead;
            buffer[count] = lead ? (uint8_t)(lead << 6 | (byte & 0x3f)) : byte;
            count += !is_lead;
            lead = is_lead ? byte : 0;
        }
        if (is_bad)
            return lc_bad_pickle(error, "array data is not Latin-1 text");
        LC_TRY(lc_extend_scratch_range(bytes, buffer, count, error));
    }
    return lead ? lc_bad_pickle(error, "array data ends inside a character") : LC_OK;
}

static lc_status build_encoded(lc_pickle *pickle, lc_value arguments, lc_value *result,
                               lc_error *error) {
    const lc_value text = lc_item(arguments, 0);
    lc_word encoding;
    LC_TRY(lc_read_word(lc_item(arguments, 1), &encoding, error));
    if (text.kind != LC_VALUE_TEXT || strcmp(encoding.text, "latin1") != 0)
        return lc_bad_pickle(error, "'_codecs.encode' is allowed only for text in latin1");
    LC_TRY(lc_pickle_use_steps(pickle, text.object->range.size, error));
    LC_TRY(lc_new_value(pickle, LC_VALUE_BYTES, result, error));
    LC_TRY(lc_start_scratch_range(pickle->loader, &result->object->range, error));
    return decode_latin_1(text.object->range, &result->object->range, error);
}

static lc_status build_first_argument(lc_pickle *pickle, lc_value arguments, lc_value *result,
                                      lc_error *error) {
    (void)pickle;
    *result = lc_item(arguments, 0);
    return lc_item_count(arguments) ? LC_OK : lc_bad_pickle(error, "an argument is missing");
}

static lc_status build_opaque(lc_pickle *pickle, lc_value arguments, lc_value *result,
                              lc_error *error) {
    (void)pickle, (void)arguments, (void)error;
    *result = (lc_value){.kind = LC_VALUE_OPAQUE, .what = "it is a set or a complex number"};
    return LC_OK;
}

/* A ModelOutput is given its values, and then sets them again under their names. */
static lc_status build_fields(lc_pickle *pickle, lc_value arguments, lc_value *result,
                              lc_error *error) {
    (void)arguments;
    LC_TRY(lc_new_value(pickle, LC_VALUE_DICT, result, error));
    result->object->takes_state = true;
    return LC_OK;
}

static lc_status build_cache(lc_pickle *pickle, lc_value arguments, lc_value *result,
                             lc_error *error) {
    (void)pickle, (void)arguments, (void)error;
    *result = (lc_value){.kind = LC_VALUE_NONE};
    return LC_OK;
}

/* Each model has classes of its own, so they are known by the pattern of their names. */
static lc_builder *find_transformers_class(const char *module, const char *name) {
    if (strncmp(module, "transformers.", strlen("transformers.")) != 0)
        return NULL;
    if (strcmp(module, "transformers.cache_utils") == 0 || lc_has_suffix(name, "Cache"))
        return build_cache;
    const bool is_output =
        strstr(name, "Output") && !strstr(name, "SelfOutput") && !strchr(name, '.');
    return is_output || strcmp(name, "BatchFeature") == 0 || strcmp(name, "BatchEncoding") == 0
               ? build_fields
               : NULL;
}

static const struct {
    const char *name;
    lc_builder *build;
} functions[] = {
    {"collections.OrderedDict", build_dict},
    {"_codecs.encode", build_encoded},
    {"builtins.bytes", build_bytes},
    {"builtins.bytearray", build_bytes},
    {"builtins.set", build_opaque},
    {"builtins.frozenset", build_opaque},
    {"builtins.complex", build_opaque},
    {"numpy.dtype", lc_build_numpy_dtype},
    {"numpy.ndarray", NULL},
    {"numpy._core.multiarray._reconstruct", lc_build_empty_array},
    {"numpy._core.multiarray.scalar", lc_build_numpy_scalar},
    {"numpy._core.numeric._frombuffer", lc_build_buffer_array},
    {"torch.Size", build_first_argument},
    {"torch.device", build_first_argument},
    {"torch.Tensor", NULL},
    {"torch._tensor._rebuild_from_type", lc_build_tensor_with_attributes},
    {"torch._tensor._rebuild_from_type_v2", lc_build_tensor_with_attributes},
    {"torch._utils._rebuild_tensor", lc_build_tensor_v2},
    {"torch._utils._rebuild_tensor_v2", lc_build_tensor_v2},
    {"torch._utils._rebuild_tensor_v3", lc_build_tensor_v3},
    {"torch._utils._rebuild_parameter", lc_build_parameter},
    {"torch._utils._rebuild_parameter_with_state", lc_build_parameter},
};

/* The names of Python 2, which protocol 2 keeps, of NumPy 1 and of early PyTorch. */
static const struct {
    const char *old, *current;
} renamed_modules[] = {{"__builtin__", "builtins"},
                       {"numpy.core.multiarray", "numpy._core.multiarray"},
                       {"numpy.core.numeric", "numpy._core.numeric"},
                       {"torch.tensor", "torch._tensor"}};

#define UNSUPPORTED (-1)

/* The class of a storage stands for its element type. */
static const struct {
    const char *name;
    int dtype;
} types[] = {
    {"torch.FloatStorage", LC_DTYPE_F32},
    {"torch.DoubleStorage", LC_DTYPE_F64},
    {"torch.HalfStorage", LC_DTYPE_F16},
    {"torch.BFloat16Storage", LC_DTYPE_BF16},
    {"torch.LongStorage", LC_DTYPE_I64},
    {"torch.IntStorage", LC_DTYPE_I32},
    {"torch.ShortStorage", LC_DTYPE_I16},
    {"torch.CharStorage", LC_DTYPE_I8},
    {"torch.ByteStorage", LC_DTYPE_U8},
    {"torch.BoolStorage", LC_DTYPE_BOOL},
    {"torch.ComplexFloatStorage", LC_DTYPE_C64_PARTS},
    {"torch.ComplexDoubleStorage", UNSUPPORTED},
    {"torch.storage.UntypedStorage", LC_DTYPE_U8},
    {"torch.float32", LC_DTYPE_F32},
    {"torch.float64", LC_DTYPE_F64},
    {"torch.float16", LC_DTYPE_F16},
    {"torch.bfloat16", LC_DTYPE_BF16},
    {"torch.int64", LC_DTYPE_I64},
    {"torch.int32", LC_DTYPE_I32},
    {"torch.int16", LC_DTYPE_I16},
    {"torch.int8", LC_DTYPE_I8},
    {"torch.uint64", LC_DTYPE_U64},
    {"torch.uint32", LC_DTYPE_U32},
    {"torch.uint16", LC_DTYPE_U16},
    {"torch.uint8", LC_DTYPE_U8},
    {"torch.bool", LC_DTYPE_BOOL},
    {"torch.complex32", UNSUPPORTED},
    {"torch.complex64", LC_DTYPE_C64_PARTS},
    {"torch.complex128", UNSUPPORTED},
    {"torch.float8_e4m3fn", LC_DTYPE_F8_E4M3},
    {"torch.float8_e5m2", LC_DTYPE_F8_E5M2},
    {"torch.float8_e4m3fnuz", LC_DTYPE_F8_E4M3FNUZ},
    {"torch.float8_e5m2fnuz", LC_DTYPE_F8_E5M2FNUZ},
    {"torch.float8_e8m0fnu", LC_DTYPE_F8_E8M0},
    {"torch.float4_e2m1fn_x2", LC_DTYPE_F4_PACKED},
    {"ml_dtypes.bfloat16", LC_DTYPE_BF16},
    {"ml_dtypes.float8_e4m3fn", LC_DTYPE_F8_E4M3},
    {"ml_dtypes.float8_e5m2", LC_DTYPE_F8_E5M2},
    {"ml_dtypes.float8_e4m3fnuz", LC_DTYPE_F8_E4M3FNUZ},
    {"ml_dtypes.float8_e5m2fnuz", LC_DTYPE_F8_E5M2FNUZ},
    {"ml_dtypes.float8_e8m0fnu", LC_DTYPE_F8_E8M0},
};

static lc_status refuse(const char *module, const char *name, lc_error *error) {
    lc_text shown = {0};
    lc_text_add_visible(&shown, module, strlen(module));
    lc_text_add(&shown, ".");
    lc_text_add_visible(&shown, name, strlen(name));
    lc_set_error(error, LC_ERROR_FORMAT,
                 "the pickle needs the global '%s', which is refused: only dense arrays and plain "
                 "data are read. Save NumPy arrays, or tensors or a state_dict() with torch.save",
                 shown.failed ? "?" : shown.data);
    lc_text_free(&shown);
    return LC_ERROR_FORMAT;
}

lc_status lc_find_global(lc_pickle *pickle, const char *module, const char *name, lc_value *result,
                         lc_error *error) {
    const char *current = module;
    for (size_t i = 0; i < LC_COUNT_OF(renamed_modules); i++)
        if (strcmp(module, renamed_modules[i].old) == 0)
            current = renamed_modules[i].current;
    char full[2 * sizeof(lc_word)];
    snprintf(full, sizeof full, "%s.%s", current, name);
    for (size_t i = 0; i < LC_COUNT_OF(functions); i++) {
        if (strcmp(full, functions[i].name) == 0) {
            LC_TRY(lc_new_value(pickle, LC_VALUE_GLOBAL, result, error));
            result->object->global.name = functions[i].name;
            result->object->global.build = functions[i].build;
            return LC_OK;
        }
    }
    for (size_t i = 0; i < LC_COUNT_OF(types); i++) {
        if (strcmp(full, types[i].name) == 0) {
            LC_TRY(lc_new_value(pickle, LC_VALUE_DTYPE, result, error));
            lc_pickled_type *type = &result->object->type;
            type->is_supported = types[i].dtype != UNSUPPORTED;
            type->dtype = type->is_supported ? (lc_dtype)types[i].dtype : LC_DTYPE_U8;
            snprintf(type->name, sizeof type->name, "%s", types[i].name);
            return LC_OK;
        }
    }
    lc_builder *build = find_transformers_class(module, name);
    if (!build)
        return refuse(module, name, error);
    LC_TRY(lc_new_value(pickle, LC_VALUE_GLOBAL, result, error));
    result->object->global.name = "a class of transformers";
    result->object->global.build = build;
    return LC_OK;
}
