#include "golden/formats.h"

#include "core/memory.h"
#include "golden/json/json_document.h"
#include "golden/reader.h"

#include <inttypes.h>
#include <string.h>

#define MAX_SUFFIXES 3

static const struct {
    const char *name;
    const char *title;       /* for help, and for what an unknown file might have been */
    const lc_reader *reader; /* which knows the magic; NULL where there is none of its own */
    const char *suffixes[MAX_SUFFIXES];
} formats[] = {
    [LC_FORMAT_NPY] = {"npy", ".npy", &lc_npy_reader, {".npy"}},
    [LC_FORMAT_LLAMA_BASE] = {"llama-base", "a llama.cpp KL base", &lc_llama_base_reader, {0}},
    [LC_FORMAT_NPZ] = {"npz", ".npz", &lc_zip_reader, {".npz"}},
    [LC_FORMAT_PICKLE] = {"pickle",
                          "a pickle of protocol 2 to 5",
                          &lc_pickle_reader,
                          {".pkl", ".pickle"}},
    /* A zip archive or a run of pickles, so those two readers find it. */
    [LC_FORMAT_TORCH] = {"torch", "a PyTorch file", NULL, {".pt", ".pth", ".bin"}},
    [LC_FORMAT_GGUF] = {"gguf", "GGUF", &lc_gguf_reader, {".gguf"}},
    [LC_FORMAT_JSON] = {"json", "JSON", &lc_json_reader, {".json", ".jsonl"}},
    [LC_FORMAT_SAFETENSORS] = {"safetensors",
                               "safetensors",
                               &lc_safetensors_reader,
                               {".safetensors"}},
    [LC_FORMAT_ONNX] = {"onnx", "an ONNX tensor", &lc_onnx_reader, {".pb"}},
    /* JSON's reader finds this one, and servers' replies, which go by the server's name. */
    [LC_FORMAT_POLYGRAPHY] = {"polygraphy", "Polygraphy's JSON", NULL, {0}},
    /* These two have no header; see raw/raw.h. */
    [LC_FORMAT_LLAMA_LOGITS] = {"llama.cpp logits", "a folder of llama-debug", NULL, {0}},
    [LC_FORMAT_RAW] = {"raw", "a raw binary", NULL, {".raw"}},
};

const char *lc_format_name(lc_format format) {
    return formats[format].name;
}

const char *lc_format_title(lc_format format) {
    return format < LC_COUNT_OF(formats) ? formats[format].title : NULL;
}

const char *lc_reader_name(const lc_reader *reader) {
    lc_format format = 0;
    while (format + 1 < LC_COUNT_OF(formats) && formats[format].reader != reader)
        format++;
    return formats[format].name;
}

bool lc_is_format(const char *name, lc_format format) {
    return strcmp(name, formats[format].name) == 0;
}

bool lc_has_format_suffix(const char *path, lc_format format) {
    for (int i = 0; i < MAX_SUFFIXES && formats[format].suffixes[i]; i++)
        if (lc_has_suffix(path, formats[format].suffixes[i]))
            return true;
    return false;
}

const char *lc_tensor_suffix(size_t index) {
    for (lc_format format = 0; format < LC_COUNT_OF(formats); format++)
        for (int i = 0; i < MAX_SUFFIXES && formats[format].suffixes[i]; i++)
            if (format != LC_FORMAT_JSON && index-- == 0)
                return formats[format].suffixes[i];
    return NULL;
}

#define GGML "in a format of llama.cpp from before GGUF, which is not supported"
#define UTF_16 "UTF-16 text; save it as UTF-8"

/* Tried after the readers, since a safetensors file starts with a length that can spell these. */
static const struct {
    const char *magic, *description;
} refusals[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the data; fetch it with 'git lfs pull'"},
    {"\x1f\x8b", "gzip-compressed; unpack it with gunzip"},
    {"\x28\xb5\x2f\xfd", "zstd-compressed; unpack it with unzstd"},
    {"\xff\xfe", UTF_16},
    {"\xfe\xff", UTF_16},
    {"```", "of an unknown format, inside a Markdown fence; remove its first and last line"},
    {"// ", "text that starts with a comment, which JSON does not allow"},
    {"data: {", "a streamed reply; send the request with \"stream\": false"},
    {"ftrt", "a TensorRT engine, not its outputs; run it with trtexec --exportOutput"},
    {"\x89HDF", "HDF5, which is not supported; save the arrays as .npz"},
    {"lmgg", GGML},
    {"tjgg", GGML},
    {"<", "an HTML or XML page, not the data; the download has probably failed"},
};

lc_status lc_read_file_head(const lc_file *file, lc_file_head *head, lc_error *error) {
    memset(head, 0, sizeof *head);
    head->length = (size_t)lc_min(file->size, sizeof head->bytes - 1);
    return lc_file_read(file, 0, head->length, head->bytes, error);
}

static lc_status refuse(const lc_file *file, const lc_file_head *head, lc_error *error) {
    const char *text = head->bytes + lc_byte_order_mark_length(head->bytes, head->length);
    while (lc_is_json_space(*text))
        text++;
    if (text - head->bytes == file->size)
        return lc_fail(error, LC_ERROR_FORMAT, "the file is empty");
    for (size_t i = 0; i < LC_COUNT_OF(refusals); i++)
        if (strncmp(text, refusals[i].magic, strlen(refusals[i].magic)) == 0)
            return lc_fail(error, LC_ERROR_FORMAT, "the file is %s", refusals[i].description);
    if (file->size <= 8)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "truncated or of an unknown format: it has only %" PRId64 " bytes",
                       file->size);
    lc_text titles = {0};
    for (lc_format format = 0; format < LC_COUNT_OF(formats); format++)
        if (formats[format].reader || format == LC_FORMAT_TORCH)
            lc_text_printf(&titles, "%s%s", titles.length ? ", " : "", formats[format].title);
    const lc_status status =
        titles.failed
            ? lc_out_of_memory(error)
            : lc_fail(
                  error, LC_ERROR_FORMAT,
                  "unknown format: expected one of %s. For a raw binary, give --dtype and --shape",
                  titles.data);
    lc_text_free(&titles);
    return status;
}

lc_status lc_find_reader(const lc_file *file, const lc_reader **reader, lc_error *error) {
    lc_file_head head;
    LC_TRY(lc_read_file_head(file, &head, error));
    /* The header length of a safetensors file can spell the magic of a pickle or a zip archive. */
    *reader = &lc_safetensors_reader;
    if (memcmp(head.bytes + 4, "\0\0\0", 4) == 0 && (*reader)->recognises(&head))
        return LC_OK;
    for (lc_format format = 0; format < LC_COUNT_OF(formats); format++) {
        *reader = formats[format].reader;
        if (*reader && (*reader)->recognises(&head))
            return LC_OK;
    }
    return refuse(file, &head, error);
}
