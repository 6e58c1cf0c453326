/* A model folder, whose files the input holds in turn with a NUL between them. A model that loads
 * has sizes that can be divided by. */
#include "host/model/model.h"

#include "core/memory.h"
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const char *const names[] = {"config.json", "preprocessor_config.json",
                                    "video_preprocessor_config.json", "processor_config.json"};

/* An empty part leaves no file. */
static void replace_files(const char *folder, const uint8_t *data, size_t size) {
    for (size_t i = 0, at = 0; i < LC_COUNT_OF(names); i++) {
        char path[PATH_MAX + 40];
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        unlink(path);
        const size_t length = at < size ? strnlen((const char *)data + at, size - at) : 0;
        if (length) {
            FILE *file = fopen(path, "wb");
            invariant(file && fwrite(data + at, 1, length, file) == length && fclose(file) == 0);
        }
        at += length + 1;
    }
}

static void check_model(const char *folder, lc_model_use use) {
    lc_model model;
    lc_error error = {0};
    if (!succeeded(lc_load_model(folder, use, &model, &error), &error))
        return;
    for (int token = 0; token < LC_VISION_TOKEN_COUNT; token++)
        invariant(model.preset.vision_ids[token] >= LC_NO_TOKEN);
    invariant(model.pixels.patch > 0 && model.pixels.merge > 0 && model.pixels.temporal > 0);
    invariant(model.pixels.soft_tokens > 0 || model.pixels.max_pixels > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/logitcheck-fuzz-XXXXXX", temporary ? temporary : "/tmp");
    invariant(mkdtemp(folder));
    replace_files(folder, data, size);
    for (lc_model_use use = LC_MODEL_FOR_POSITIONS; use <= LC_MODEL_FOR_VIDEO; use++)
        check_model(folder, use);
    int64_t ids[LC_VISION_TOKEN_COUNT];
    lc_error error = {0};
    succeeded(lc_load_vision_ids(folder, ids, &error), &error);
    replace_files(folder, data, 0);
    invariant(rmdir(folder) == 0);
    return 0;
}
