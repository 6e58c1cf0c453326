#include "suite/case_steps.h"

#include "core/memory.h"
#include "core/statistics.h"
#include "golden/io/file.h"
#include "golden/json/json_document.h"
#include "suite/process.h"
#include "suite/remote.h"
#include "suite/writers.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    SECONDS,
    PEAK_MEMORY,
    MEASURED_METRICS
};

/* A file's times advance only with the kernel's tick, of up to 10 ms. */
#define TICK_NANOSECONDS 12000000

static lc_status list_metrics(lc_case_outcome *outcome, lc_error *error) {
    const lc_suite_case *spec = outcome->spec;
    const size_t count = MEASURED_METRICS + spec->higher.count + spec->lower.count;
    lc_metric *metrics = outcome->metrics = lc_allocate((int64_t)count, sizeof *metrics);
    if (!metrics)
        return lc_out_of_memory(error);
    metrics[SECONDS] = (lc_metric){.name = "seconds", .least_change = 0.005};
    metrics[PEAK_MEMORY] = (lc_metric){.name = "peak_memory_mb", .least_change = 16};
    for (size_t i = 0; i < count - MEASURED_METRICS; i++) {
        const bool is_higher = i < spec->higher.count;
        metrics[MEASURED_METRICS + i] = (lc_metric){
            .name = is_higher ? spec->higher.items[i] : spec->lower.items[i - spec->higher.count],
            .higher_is_better = is_higher};
    }
    for (; outcome->metric_count < count; outcome->metric_count++) {
        lc_metric *metric = &metrics[outcome->metric_count];
        metric->verdict = "new";
        metric->median = metric->baseline_median = metric->change = metric->p_value = NAN;
        if (!(metric->samples.values = lc_allocate(spec->repeat, sizeof(double))))
            return lc_out_of_memory(error);
    }
    return LC_OK;
}

/* When a file last changed, or each of the files that are read from a folder. Both are 0 when there
 * is none. */
typedef struct change_times {
    int64_t oldest, newest;
} change_times;

static int64_t change_time(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec : 0;
}

static lc_status find_folder_changes(const char *path, change_times *times, lc_error *error) {
    lc_messages members = {0};
    const lc_status status = lc_list_member_paths(path, &members, error);
    *times = (change_times){0};
    for (size_t i = 0; i < members.count; i++) {
        const int64_t time = change_time(members.items[i]);
        *times =
            (change_times){i ? lc_min(times->oldest, time) : time, lc_max(times->newest, time)};
    }
    lc_messages_free(&members);
    return status;
}

static lc_status find_changes(const char *location, change_times *times, lc_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)lc_location_path_length(location), location);
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return find_folder_changes(path, times, error);
    times->oldest = times->newest = change_time(path);
    return LC_OK;
}

/* Waits until a rewrite is sure to get a later time. */
static void let_tick_pass(int64_t changed) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t age = now.tv_sec * 1000000000 + now.tv_nsec - changed;
    if (age >= 0 && age < TICK_NANOSECONDS)
        usleep((useconds_t)((TICK_NANOSECONDS - age) / 1000));
}

static void read_reported(const char *path, lc_case_outcome *outcome) {
    cJSON *document;
    lc_error cause;
    if (lc_load_json(path, &document, &cause) != LC_OK) {
        lc_add_message(lc_mark_case(outcome, LC_CASE_FAILED), "%s", cause.message);
        return;
    }
    for (lc_metric *metric = outcome->metrics + MEASURED_METRICS;
         metric < outcome->metrics + outcome->metric_count; metric++) {
        const double value = lc_member_number(document, metric->name);
        if (isfinite(value))
            metric->samples.values[metric->samples.count++] = value;
        else
            lc_add_message(lc_mark_case(outcome, LC_CASE_FAILED), "%s has no finite number '%s'",
                           path, metric->name);
    }
    cJSON_Delete(document);
}

enum {
    PORT,
    METRICS_FILE,
    OUTPUT_COUNT
};

/* Either output may be NULL. */
static lc_status run_once(const lc_process *process, char *const outputs[OUTPUT_COUNT],
                          bool is_timed, lc_case_outcome *outcome, lc_error *error) {
    change_times before[OUTPUT_COUNT] = {0};
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (outputs[i])
            LC_TRY(find_changes(outputs[i], &before[i], error));
        let_tick_pass(before[i].newest);
    }
    lc_ending ending;
    LC_TRY(lc_run_process(process, &ending, error));
    if (ending.exit_code != 0)
        lc_add_message(lc_mark_case(outcome, LC_CASE_FAILED), "the command %s", ending.description);
    for (int i = 0; i < OUTPUT_COUNT && ending.exit_code == 0; i++) {
        if (!outputs[i])
            continue;
        change_times after;
        LC_TRY(find_changes(outputs[i], &after, error));
        if (after.oldest <= before[i].newest)
            lc_add_message(lc_mark_case(outcome, LC_CASE_FAILED), "the command did not write %s%s",
                           outputs[i], before[i].newest ? ", and the old one does not count" : "");
    }
    if (!is_timed || outcome->status != LC_CASE_PASSED)
        return LC_OK;
    const double measured[MEASURED_METRICS] = {ending.seconds, ending.peak_memory_mb};
    for (int i = 0; i < MEASURED_METRICS; i++)
        outcome->metrics[i].samples.values[outcome->metrics[i].samples.count++] = measured[i];
    if (outputs[METRICS_FILE])
        read_reported(outputs[METRICS_FILE], outcome);
    return LC_OK;
}

static lc_status find_median(lc_metric *metric, lc_error *error) {
    const int64_t count = (int64_t)metric->samples.count;
    if (!count)
        return LC_OK;
    double *sorted = lc_allocate(count, sizeof *sorted);
    if (!sorted)
        return lc_out_of_memory(error);
    memcpy(sorted, metric->samples.values, (size_t)count * sizeof *sorted);
    lc_sort_doubles(sorted, count);
    metric->median = lc_percentile(sorted, count, 0.5);
    free(sorted);
    return LC_OK;
}

lc_status lc_run_port_command(const lc_suite *suite, int log, lc_case_outcome *outcome,
                              lc_error *error) {
    const lc_suite_case *spec = outcome->spec;
    if (spec->repeat && !outcome->metrics)
        LC_TRY(list_metrics(outcome, error));
    const char *const given[OUTPUT_COUNT] = {
        spec->port && !lc_is_url(spec->port) ? spec->port : NULL, spec->metrics_file};
    if (spec->port && !given[PORT])
        lc_add_message(
            lc_mark_case(outcome, LC_CASE_ERROR),
            "a command's port must be local, or an old one could not be told from a new one");
    char *outputs[OUTPUT_COUNT] = {0};
    lc_status status = LC_OK;
    for (int i = 0; i < OUTPUT_COUNT; i++)
        if (given[i] && !(outputs[i] = lc_suite_path(suite, given[i])))
            status = lc_out_of_memory(error);
    for (size_t i = 0; i < outcome->metric_count; i++)
        outcome->metrics[i].samples.count = 0;
    const lc_process process = {.arguments = &spec->command,
                                .env = &spec->env,
                                .folder = suite->folder,
                                .out = log,
                                .errors = log,
                                .timeout = spec->timeout};
    const int64_t untimed = spec->repeat ? spec->warmup : 1;
    for (int64_t i = 0;
         i < untimed + spec->repeat && status == LC_OK && outcome->status == LC_CASE_PASSED; i++)
        status = run_once(&process, outputs, i >= untimed, outcome, error);
    for (int i = 0; i < OUTPUT_COUNT; i++)
        free(outputs[i]);
    for (size_t i = 0; i < outcome->metric_count && status == LC_OK; i++)
        status = find_median(&outcome->metrics[i], error);
    return status;
}
