/* One file as a baseline, a history and a shard's report. Whatever loads can be rendered. */
#include "suite/records.h"

#include "suite/report/suite_report.h"
#include "suite/run.h"
#include "tests/fuzz/fuzz.h"

static void render(const cJSON *report, const cJSON *history) {
    char *texts[4] = {0};
    invariant(lc_render_suite_text(report, false, &texts[0], NULL) == LC_OK);
    invariant(lc_render_suite_junit(report, &texts[1], NULL) == LC_OK);
    invariant(lc_render_suite_markdown(report, &texts[2], NULL) == LC_OK);
    invariant(lc_render_suite_html(report, history, &texts[3], NULL) == LC_OK);
    for (int i = 0; i < 4; i++)
        free(texts[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = open_memory_file(data, size);
    const char *path = file.path;
    cJSON *baseline = NULL, *history = NULL, *report = NULL;
    lc_error errors[3] = {0};
    if (succeeded(lc_load_baseline(path, false, &baseline, &errors[0]), &errors[0]))
        invariant(cJSON_IsObject(cJSON_GetObjectItem(baseline, "cases")));
    const bool has_history = succeeded(lc_load_history(path, &history, &errors[1]), &errors[1]);
    if (succeeded(lc_merge_reports((lc_words){&path, 1}, &report, &errors[2]), &errors[2]))
        render(report, NULL);
    else if (has_history) {
        cJSON *named = cJSON_Parse("{\"suite\": \"sample\", \"cases\": [{\"name\": \"timed\"}]}");
        render(named, history);
        cJSON_Delete(named);
    }
    cJSON_Delete(baseline);
    cJSON_Delete(history);
    cJSON_Delete(report);
    close_memory_file(&file);
    return 0;
}
