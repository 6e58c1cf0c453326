/* tokenizer.json. Every token's bytes can be read, and come from no more text than the file has. */
#include "golden/json/tokenizer.h"

#include "tests/fuzz/fuzz.h"

static void check_token(const lc_tokenizer *tokenizer, int64_t id, size_t file_size) {
    size_t length = 0;
    const char *bytes = lc_token_bytes(tokenizer, id, &length);
    if (!bytes)
        return;
    invariant(id >= 0 && length <= file_size);
    for (size_t i = 0; i < length; i++)
        (void)((const volatile char *)bytes)[i];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = open_memory_file(data, size);
    lc_tokenizer *tokenizer = NULL;
    lc_error error = {0};
    if (succeeded(lc_tokenizer_open(file.path, &tokenizer, &error), &error)) {
        for (int64_t id = -1; id < 300; id++)
            check_token(tokenizer, id, size);
        check_token(tokenizer, INT64_MAX, size);
        lc_tokenizer_close(tokenizer);
    }
    close_memory_file(&file);
    return 0;
}
