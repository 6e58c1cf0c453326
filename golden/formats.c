/* Tells a file's format from its first bytes. */
#include "golden/json/json_document.h"
#include "golden/reader.h"

#include <inttypes.h>
#include <string.h>

/* The first that recognises a file reads it. */
static const lc_reader *const readers[] = {
    &lc_npy_reader,  &lc_llama_base_reader, &lc_zip_reader,        &lc_pickle_reader,
    &lc_vllm_reader, &lc_jsonl_reader,      &lc_safetensors_reader};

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
    return lc_fail(error, LC_ERROR_FORMAT,
                   "unknown format: expected safetensors, .npy, .npz, JSON, a pickle of protocol 2 "
                   "to 5, a PyTorch file or a llama.cpp KL base");
}

lc_status lc_find_reader(const lc_file *file, const lc_reader **reader, lc_error *error) {
    lc_file_head head;
    LC_TRY(lc_read_file_head(file, &head, error));
    /* The header length of a safetensors file can spell the magic of a pickle or a zip archive. */
    *reader = &lc_safetensors_reader;
    if (memcmp(head.bytes + 4, "\0\0\0", 4) == 0 && (*reader)->recognises(&head))
        return LC_OK;
    for (size_t i = 0; i < LC_COUNT_OF(readers); i++) {
        *reader = readers[i];
        if (readers[i]->recognises(&head))
            return LC_OK;
    }
    return refuse(file, &head, error);
}
