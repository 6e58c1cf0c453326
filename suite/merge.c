#include "suite/run.h"

#include "core/memory.h"
#include "golden/json/json_document.h"
#include "suite/outcome.h"
#include "suite/verdict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct merging {
    cJSON **reports;
    size_t count;
    const char **shard_paths; /* of each shard that was given */
    int64_t shard_count;
} merging;

static int64_t shard_field(const cJSON *report, const char *key) {
    int64_t value = 0;
    return cJSON_IsNull(lc_member(report, "shard"))                            ? 1
           : lc_json_count(lc_member(lc_member(report, "shard"), key), &value) ? value
                                                                               : 0;
}

static lc_status add_report(merging *self, const char *path, lc_error *error) {
    LC_TRY(lc_load_json(path, &self->reports[self->count], error));
    const cJSON *report = self->reports[self->count++], *first = self->reports[0];
    const int64_t index = shard_field(report, "index"), count = shard_field(report, "count");
    if (lc_member_number(report, "schema") != LC_REPORT_SCHEMA ||
        !*lc_member_text(report, "selection") || !cJSON_IsArray(lc_member(report, "cases")) ||
        !cJSON_IsArray(lc_member(report, "failures")) ||
        !cJSON_IsArray(lc_member(report, "warnings")) || index < 1 || index > count ||
        count > LC_MAX_SHARDS)
        return lc_fail(error, LC_ERROR_FORMAT, "%s: it is not a JSON report of `logitcheck run`",
                       path);
    if (report == first) {
        self->shard_count = count;
        if (!(self->shard_paths = lc_allocate(count, sizeof(const char *))))
            return lc_out_of_memory(error);
    }
    if (count != self->shard_count ||
        strcmp(lc_member_text(report, "selection"), lc_member_text(first, "selection")) != 0)
        return lc_fail(
            error, LC_ERROR_INCOMPARABLE,
            "%s: it comes from another suite, selection or number of shards than the first report",
            path);
    if (self->shard_paths[index - 1])
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: shard %d is also in %s", path, (int)index,
                       self->shard_paths[index - 1]);
    self->shard_paths[index - 1] = path;
    return LC_OK;
}

static bool take_over(cJSON *merged, cJSON *report) {
    static const char *const lists[] = {"failures", "warnings"};
    bool added = true;
    const cJSON *item;
    for (size_t i = 0; i < LC_COUNT_OF(lists); i++) {
        cJSON_ArrayForEach(item, lc_member(report, lists[i])) {
            added &= lc_add_sentence(merged, lists[i], lc_node_text(item));
        }
    }
    cJSON *from = cJSON_GetObjectItemCaseSensitive(report, "cases");
    while (from->child)
        cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(merged, "cases"),
                             cJSON_DetachItemViaPointer(from, from->child));
    cJSON *seconds = cJSON_GetObjectItemCaseSensitive(merged, "seconds");
    if (seconds && cJSON_IsNumber(seconds))
        cJSON_SetNumberValue(seconds, seconds->valuedouble + lc_member_number(report, "seconds"));
    if (strncmp(lc_member_text(report, "started"), lc_member_text(merged, "started"),
                strlen("YYYY-MM-DD")) != 0)
        added &= lc_add_sentence(
            merged, "warnings",
            "the shards started on different days; is one of them left from an earlier run?");
    return added;
}

static int by_index(const void *left, const void *right) {
    const double a = lc_member_number(*(cJSON *const *)left, "index"),
                 b = lc_member_number(*(cJSON *const *)right, "index");
    return (a > b) - (a < b);
}

static bool sort_cases(cJSON *cases) {
    const int count = cJSON_GetArraySize(cases);
    cJSON **sorted = lc_allocate(count, sizeof(cJSON *));
    if (!sorted)
        return false;
    for (int i = 0; i < count; i++)
        sorted[i] = cJSON_DetachItemViaPointer(cases, cases->child);
    qsort(sorted, (size_t)count, sizeof(cJSON *), by_index);
    for (int i = 0; i < count; i++)
        cJSON_AddItemToArray(cases, sorted[i]);
    free(sorted);
    return true;
}

static bool list_missing(const merging *self, cJSON *merged) {
    bool added = true;
    char sentence[96];
    for (int64_t i = 0, listed = 0; i < self->shard_count && listed < 100; i++) {
        snprintf(sentence, sizeof sentence, "shard %d of %d is missing", (int)i + 1,
                 (int)self->shard_count);
        listed += !self->shard_paths[i];
        added &= self->shard_paths[i] || lc_add_sentence(merged, "failures", sentence);
    }
    const int cases = cJSON_GetArraySize(lc_member(merged, "cases"));
    snprintf(sentence, sizeof sentence, "the reports hold %d of the %g selected cases", cases,
             lc_member_number(merged, "selected"));
    return added && (cases == lc_member_number(merged, "selected") ||
                     lc_add_sentence(merged, "failures", sentence));
}

static lc_status merge(merging *self, lc_words paths, lc_error *error) {
    for (size_t i = 0; i < paths.count; i++)
        LC_TRY(add_report(self, paths.items[i], error));
    cJSON *merged = self->reports[0];
    bool added = cJSON_ReplaceItemInObjectCaseSensitive(merged, "shard", cJSON_CreateNull());
    for (size_t i = 1; i < self->count; i++)
        added &= take_over(merged, self->reports[i]);
    if (!added || !sort_cases(cJSON_GetObjectItemCaseSensitive(merged, "cases")) ||
        !list_missing(self, merged))
        return lc_out_of_memory(error);
    return lc_conclude_report(merged, error);
}

lc_status lc_merge_reports(lc_words paths, cJSON **merged, lc_error *error) {
    merging self = {.reports = lc_allocate((int64_t)paths.count, sizeof(cJSON *))};
    if (!self.reports)
        return lc_out_of_memory(error);
    const lc_status status = merge(&self, paths, error);
    *merged = self.reports[0];
    for (size_t i = 1; i < self.count; i++)
        cJSON_Delete(self.reports[i]);
    free(self.reports);
    free(self.shard_paths);
    return status;
}
