#include "suite/records.h"

#include "golden/io/output.h"
#include "golden/json/json_document.h"
#include "suite/regression.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define BASELINE_KEY "logitcheck_baseline"
#define HISTORY_KEY "logitcheck_history"
#define MAX_LOADED_ENTRIES 400
#define MAX_DAMAGE_WARNINGS 20

static lc_status check_version(const char *path, const cJSON *document, const char *key, int newest,
                               lc_error *error) {
    const double version = lc_member_number(document, key);
    if (version > newest)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s: %s is %g, but this logitcheck reads up to %d; upgrade it", path, key,
                       version, newest);
    if (!(version >= 1) || !cJSON_IsObject(lc_member(document, "cases")))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%s: it lacks %s and cases, so it is another kind of file", path, key);
    return LC_OK;
}

/* A number that is none would silently switch its gate off. */
static bool is_sound(const cJSON *recorded) {
    const cJSON *kl = lc_member(recorded, "kl"), *metric, *sample;
    bool sound =
        cJSON_IsArray(lc_member(recorded, "metrics")) &&
        (cJSON_IsNull(kl) || isfinite(lc_member_number(kl, "max") + lc_member_number(kl, "mean")));
    const cJSON *prompt;
    cJSON_ArrayForEach(prompt, lc_member(recorded, "prompts")) {
        /* Neither is a number for a prompt without a gated row. */
        sound &= lc_member(prompt, "max") && lc_member(prompt, "mean") &&
                 !isinf(lc_member_number(prompt, "max") + lc_member_number(prompt, "mean"));
    }
    cJSON_ArrayForEach(metric, lc_member(recorded, "metrics")) {
        sound &= cJSON_GetArraySize(lc_member(metric, "samples")) > 0;
        cJSON_ArrayForEach(sample, lc_member(metric, "samples")) {
            sound &= isfinite(cJSON_GetNumberValue(sample)) != 0;
        }
    }
    return sound;
}

lc_status lc_load_baseline(const char *path, bool may_be_absent, cJSON **baseline,
                           lc_error *error) {
    if (may_be_absent && access(path, F_OK) != 0) {
        *baseline = cJSON_CreateObject();
        const bool has_memory =
            cJSON_AddNumberToObject(*baseline, BASELINE_KEY, LC_BASELINE_VERSION) &&
            cJSON_AddObjectToObject(*baseline, "cases");
        return has_memory ? LC_OK : lc_out_of_memory(error);
    }
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return lc_fail(error, LC_ERROR_IO, "%s: no such file; --update-baseline makes it", path);
    LC_TRY(lc_load_json(path, baseline, error));
    LC_TRY(check_version(path, *baseline, BASELINE_KEY, LC_BASELINE_VERSION, error));
    const cJSON *recorded;
    cJSON_ArrayForEach(recorded, lc_member(*baseline, "cases")) {
        if (!is_sound(recorded))
            return lc_fail(error, LC_ERROR_FORMAT,
                           "%s: the kl or the samples of case '%s' are damaged", path,
                           recorded->string);
    }
    return LC_OK;
}

static bool copy_members(const cJSON *from, const char *const *keys, cJSON *to) {
    bool copied = to != NULL;
    for (; *keys && copied; keys++)
        copied = !lc_member(from, *keys) ||
                 cJSON_AddItemToObject(to, *keys, cJSON_Duplicate(lc_member(from, *keys), true));
    return copied;
}

static bool has_grown(const cJSON *now, const cJSON *before) {
    return lc_member_number(now, "mean") > lc_member_number(before, "mean") ||
           lc_member_number(now, "max") > lc_member_number(before, "max");
}

static bool keep_old_kl(const cJSON *old, cJSON *recorded) {
    const cJSON *kl = lc_member(old, "kl");
    bool kept = !has_grown(lc_member(recorded, "kl"), kl) ||
                cJSON_ReplaceItemInObjectCaseSensitive(recorded, "kl", cJSON_Duplicate(kl, true));
    cJSON *prompts = cJSON_GetObjectItemCaseSensitive(recorded, "prompts");
    for (int i = 0; i < cJSON_GetArraySize(prompts) && kept; i++) {
        const cJSON *now = cJSON_GetArrayItem(prompts, i),
                    *before = lc_find_prompt(prompts, now, lc_member_list(old, "prompts"));
        if (has_grown(now, before))
            kept = cJSON_ReplaceItemInArray(prompts, i, cJSON_Duplicate(before, true));
    }
    return kept;
}

/* Updates that each lose a little would add up, so what has not improved stays as it was. */
static bool keep_old_figures(const cJSON *old, cJSON *recorded) {
    bool kept =
        lc_find_changed_flag(old, lc_member(recorded, "flags")) || keep_old_kl(old, recorded);
    cJSON *metrics = cJSON_GetObjectItemCaseSensitive(recorded, "metrics");
    for (int i = 0; i < cJSON_GetArraySize(metrics) && kept; i++) {
        const cJSON *metric = cJSON_GetArrayItem(metrics, i),
                    *before = lc_find_metric(old, lc_member_text(metric, "name"));
        const char *verdict = lc_member_text(metric, "verdict");
        const bool has_more = cJSON_GetArraySize(lc_member(metric, "samples")) >
                              cJSON_GetArraySize(lc_member(before, "samples"));
        if (before && !has_more &&
            (strcmp(verdict, "unchanged") == 0 || strcmp(verdict, "too-few-samples") == 0))
            kept = cJSON_ReplaceItemInArray(metrics, i, cJSON_Duplicate(before, true));
    }
    return kept;
}

/* Its old entry moves to `dropped`, where the index still finds its name. */
static void drop_case(cJSON *cases, const lc_member_index *index, const char *name, cJSON *dropped,
                      const cJSON **old) {
    cJSON **found = lc_find_member(index, name);
    *old = found ? *found : NULL;
    if (found)
        cJSON_AddItemToArray(dropped, cJSON_DetachItemViaPointer(cases, *found));
}

static bool record_cases(cJSON *cases, const cJSON *report, lc_words accepted,
                         const lc_messages *removed, size_t *changes) {
    static const char *const kept[] = {"check",   "flags",    "kl",       "prompts",
                                       "metrics", "settings", "hardware", NULL};
    lc_member_index index;
    cJSON *dropped = cJSON_CreateArray();
    const cJSON *each, *old;
    bool is_recorded = lc_index_members(cases, &index) && dropped;
    for (size_t i = 0; is_recorded && i < removed->count; i++)
        drop_case(cases, &index, removed->items[i], dropped, &old);
    cJSON_ArrayForEach(each, lc_member(report, "cases")) {
        if (!is_recorded || !cJSON_IsTrue(lc_member(each, "passed")))
            continue;
        const char *name = lc_member_text(each, "name");
        drop_case(cases, &index, name, dropped, &old);
        cJSON *recorded = cJSON_AddObjectToObject(cases, name);
        is_recorded = copy_members(each, kept, recorded) &&
                      (!old || lc_matches_any(accepted, name) || keep_old_figures(old, recorded));
        ++*changes;
    }
    free((void *)index.sorted);
    cJSON_Delete(dropped);
    return is_recorded;
}

static lc_status rewrite_baseline(const char *path, cJSON *baseline, const cJSON *report,
                                  lc_words accepted, const lc_messages *removed, lc_error *error) {
    cJSON *cases = cJSON_GetObjectItemCaseSensitive(baseline, "cases");
    size_t changes = removed->count;
    if (!record_cases(cases, report, accepted, removed, &changes))
        return lc_out_of_memory(error);
    if (!changes)
        return LC_OK;
    char *text;
    LC_TRY(lc_json_print(baseline, LC_JSON_INDENTED, &text, error));
    const lc_status status = lc_write_file(path, text, strlen(text), error);
    free(text);
    return status;
}

static lc_status open_locked(const char *path, int *descriptor, lc_error *error) {
    *descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (*descriptor >= 0 && flock(*descriptor, LOCK_EX) == 0)
        return LC_OK;
    lc_set_error(error, LC_ERROR_IO, "%s: cannot open and lock it: %s", path, strerror(errno));
    if (*descriptor >= 0)
        close(*descriptor);
    return LC_ERROR_IO;
}

lc_status lc_update_baseline(const char *path, const cJSON *report, lc_words accepted,
                             const lc_messages *removed, lc_error *error) {
    /* The baseline itself is replaced, and a lock on it would go with the old one. */
    char lock_path[4200];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    int lock;
    LC_TRY(open_locked(lock_path, &lock, error));
    cJSON *baseline = NULL;
    lc_status status = lc_load_baseline(path, true, &baseline, error);
    if (status == LC_OK)
        status = rewrite_baseline(path, baseline, report, accepted, removed, error);
    cJSON_Delete(baseline);
    close(lock);
    return status;
}

/* A line that is no JSON is damaged if it starts as ours do. Otherwise the file is another's. */
static lc_status add_line(const char *path, const char *line, size_t length, cJSON *entries,
                          bool *is_damaged, lc_error *error) {
    static const char start[] = "{\"" HISTORY_KEY "\"";
    const size_t written = strcspn(line, "\r\n");
    if (strspn(line, " \t\r\n") == length)
        return LC_OK;
    cJSON *entry;
    if (lc_parse_json(line, length, &entry, NULL) != LC_OK) {
        *is_damaged =
            strncmp(line, start, written < sizeof start - 1 ? written : sizeof start - 1) == 0;
        return *is_damaged ? LC_OK
                           : lc_fail(error, LC_ERROR_FORMAT, "%s: it is not a history", path);
    }
    cJSON_AddItemToArray(entries, entry);
    LC_TRY(check_version(path, entry, HISTORY_KEY, LC_HISTORY_VERSION, error));
    if (cJSON_GetArraySize(entries) > MAX_LOADED_ENTRIES)
        cJSON_DeleteItemFromArray(entries, 0);
    return LC_OK;
}

/* `warnings` may be NULL. */
static lc_status read_history(const char *path, cJSON **entries, lc_messages *warnings,
                              lc_error *error) {
    if (!(*entries = cJSON_CreateArray()))
        return lc_out_of_memory(error);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? LC_OK
                               : lc_fail(error, LC_ERROR_IO, "%s: %s", path, strerror(errno));
    flock(fileno(file), LOCK_SH); /* or a line that is being appended would look damaged */
    char *line = NULL;
    size_t capacity = 0, number = 1;
    lc_status status = LC_OK;
    for (ssize_t length; status == LC_OK && (length = getline(&line, &capacity, file)) > 0;
         number++) {
        bool is_damaged = false;
        status = add_line(path, line, (size_t)length, *entries, &is_damaged, error);
        if (is_damaged && warnings && warnings->count < MAX_DAMAGE_WARNINGS)
            lc_add_message(warnings, "%s: line %zu is damaged, and left out of the trends", path,
                           number);
    }
    if (status == LC_OK && !feof(file))
        status = lc_fail(error, LC_ERROR_IO, "%s: cannot read: %s", path, strerror(errno));
    free(line);
    fclose(file);
    return status;
}

lc_status lc_load_history(const char *path, cJSON **entries, lc_error *error) {
    return read_history(path, entries, NULL, error);
}

lc_status lc_check_history(const char *path, lc_messages *warnings, lc_error *error) {
    cJSON *entries = NULL;
    const lc_status status = read_history(path, &entries, warnings, error);
    cJSON_Delete(entries);
    return status == LC_OK && warnings->failed ? lc_out_of_memory(error) : status;
}

static bool add_history_case(cJSON *cases, const cJSON *each) {
    const cJSON *hardware = lc_member(each, "hardware"), *metric;
    char machine[512];
    snprintf(machine, sizeof machine, "%s; %s cores; GPUs: %s", lc_member_text(hardware, "cpu"),
             lc_member_text(hardware, "cores"), lc_member_text(hardware, "gpus"));
    cJSON *entry = cJSON_AddObjectToObject(cases, lc_member_text(each, "name"));
    cJSON *metrics = cJSON_AddObjectToObject(entry, "metrics");
    /* cJSON prints NaN as null. */
    bool added =
        metrics && cJSON_AddStringToObject(entry, "status", lc_member_text(each, "status")) &&
        cJSON_AddStringToObject(entry, "hardware", machine) &&
        cJSON_AddNumberToObject(entry, "kl", lc_member_number(lc_member(each, "kl"), "max"));
    cJSON_ArrayForEach(metric, lc_member(each, "metrics")) {
        added = added && cJSON_AddNumberToObject(metrics, lc_member_text(metric, "name"),
                                                 lc_member_number(metric, "median"));
    }
    return added;
}

static lc_status make_history_line(const cJSON *report, char **line, lc_error *error) {
    static const char *const kept[] = {"suite", "started", "passed", NULL};
    cJSON *entry = cJSON_CreateObject();
    bool added = cJSON_AddNumberToObject(entry, HISTORY_KEY, LC_HISTORY_VERSION) &&
                 copy_members(report, kept, entry);
    cJSON *cases = cJSON_AddObjectToObject(entry, "cases");
    const cJSON *each;
    cJSON_ArrayForEach(each, lc_member(report, "cases")) {
        added = added && add_history_case(cases, each);
    }
    const lc_status status =
        lc_json_print(added && cases ? entry : NULL, LC_JSON_ONE_LINE, line, error);
    cJSON_Delete(entry);
    return status;
}

static lc_status append_line(const char *path, int file, const char *line, lc_error *error) {
    const off_t size = lseek(file, 0, SEEK_END);
    char last = '\n';
    const bool is_torn = size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n';
    lc_text text = {0};
    lc_text_printf(&text, "%s%s", is_torn ? "\n" : "", line);
    errno = ENOSPC; /* what a short write means */
    lc_status status = text.failed ? lc_out_of_memory(error) : LC_OK;
    if (status == LC_OK &&
        (write(file, text.data, text.length) != (ssize_t)text.length || fsync(file) != 0)) {
        status = lc_fail(error, LC_ERROR_IO, "%s: cannot append: %s", path, strerror(errno));
        (void)!ftruncate(file, size);
    }
    lc_text_free(&text);
    return status;
}

lc_status lc_append_history(const char *path, const cJSON *report, lc_error *error) {
    int file;
    LC_TRY(open_locked(path, &file, error));
    char *line;
    lc_status status = make_history_line(report, &line, error);
    if (status == LC_OK)
        status = append_line(path, file, line, error);
    free(line);
    close(file);
    return status;
}
