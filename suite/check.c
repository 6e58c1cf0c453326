#include "suite/case_steps.h"

#include "golden/io/file.h"
#include "golden/json/json_document.h"
#include "suite/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_LISTED 5

static void list_arguments(const lc_suite_case *spec, lc_messages *words) {
    lc_add_message(words, "logitcheck");
    lc_add_message(words, "%s", spec->check);
    lc_add_message(words, "--json=-");
    for (size_t i = 0; i < spec->flags.count; i++)
        lc_add_message(words, "%s", spec->flags.items[i]);
    if (!spec->golden && spec->port)
        lc_add_message(words, "--check=%s", spec->port);
    lc_add_message(words, "--");
    for (size_t i = 0; i < spec->images.count; i++)
        lc_add_message(words, "%s", spec->images.items[i]);
    if (spec->golden) {
        lc_add_message(words, "%s", spec->golden);
        lc_add_message(words, "%s", spec->port);
    }
}

static void copy_sentences(const cJSON *list, const char *label, lc_messages *to) {
    int count = 0;
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item && count++ < MAX_LISTED;
         item = item->next)
        if (cJSON_IsString(item))
            lc_add_message(to, "%s%s", label, item->valuestring);
}

/* Each command's report says why in its own way. */
static void copy_reasons(const cJSON *report, lc_messages *reasons) {
    const cJSON *item;
    cJSON_ArrayForEach(item, lc_member(report, "cases")) {
        if (reasons->count < MAX_LISTED)
            copy_sentences(lc_member(item, "failures"), "", reasons);
    }
    copy_sentences(lc_member(report, "missing"), "missing: ", reasons);
    copy_sentences(lc_member(report, "extra"), "extra: ", reasons);
    copy_sentences(lc_member(report, "unreadable"), "unreadable: ", reasons);
    cJSON_ArrayForEach(item, lc_member(report, "tensors")) {
        if (*lc_member_text(item, "reason") && reasons->count < 2 * (size_t)MAX_LISTED)
            lc_add_message(reasons, "%s: %s", lc_member_text(item, "name"),
                           lc_member_text(item, "reason"));
    }
    copy_sentences(lc_member(lc_member(report, "check"), "failures"), "", reasons);
    if (*lc_member_text(report, "stage"))
        lc_add_message(reasons, "%s: %s", lc_member_text(report, "stage"),
                       lc_member_text(report, "finding"));
    cJSON_ArrayForEach(item, lc_member(report, "causes")) {
        lc_add_message(reasons, "%s: %s", lc_member_text(item, "id"),
                       lc_member_text(item, "evidence"));
    }
    cJSON_ArrayForEach(item, lc_member(report, "findings")) {
        lc_add_message(reasons, "%s: %s", lc_member_text(item, "stage"),
                       lc_member_text(item, "evidence"));
    }
}

static void read_kl(const cJSON *report, lc_case_outcome *outcome) {
    double rows = 0, sum = 0;
    const cJSON *prompts = lc_member_list(report, "cases"), *item;
    cJSON_ArrayForEach(item, prompts) {
        const cJSON *kl = lc_member(item, "kl");
        if (!(lc_member_number(kl, "rows") > 0))
            continue;
        const double max = lc_member_number(kl, "max");
        outcome->max_kl = fmax(outcome->max_kl, isnan(max) ? INFINITY : max);
        rows += lc_member_number(kl, "rows");
        sum += lc_member_number(kl, "rows") * lc_member_number(kl, "mean");
    }
    outcome->mean_kl = sum / rows;
    if (rows > 0 && !(outcome->prompts = cJSON_Duplicate(prompts, true)))
        lc_add_message(lc_mark_case(outcome, LC_CASE_ERROR), "out of memory");
}

/* NULL when it cannot be read. */
static char *read_all(int descriptor) {
    const lc_file file = {.descriptor = descriptor, .size = lseek(descriptor, 0, SEEK_END)};
    char *text = NULL;
    return lc_file_read_text(&file, 0, file.size, &text, NULL) == LC_OK ? text : NULL;
}

/* A pass needs both exit 0 and a report that says so. */
static void judge(const lc_process *process, const lc_ending *ending, const cJSON *report,
                  lc_case_outcome *outcome) {
    char *errors = read_all(process->errors);
    copy_sentences(lc_member(report, "warnings"), "", &outcome->notes);
    copy_sentences(lc_member(report, "warnings"), "", &outcome->warnings);
    copy_sentences(lc_member(lc_member(report, "check"), "warnings"), "", &outcome->warnings);
    copy_sentences(lc_member(report, "untested"), "untested: ", &outcome->notes);
    if (ending->exit_code == 1 && report)
        copy_reasons(report, lc_mark_case(outcome, LC_CASE_FAILED));
    else if (ending->exit_code != 0 || !cJSON_IsTrue(lc_member(report, "passed")))
        lc_add_message(lc_mark_case(outcome, LC_CASE_ERROR), "%s %s: %.*s", outcome->spec->check,
                       ending->description, errors ? (int)strcspn(errors, "\n") : 0,
                       errors ? errors : "");
    free(errors);
}

static lc_status run_check(const lc_suite *suite, const lc_suite_case *spec, bool is_judged,
                           lc_case_outcome *outcome, lc_error *error) {
    lc_messages words = {0};
    list_arguments(spec, &words);
    const lc_process process = {.program = "/proc/self/exe",
                                .arguments = &words,
                                .folder = suite->folder,
                                .out = memfd_create("report", MFD_CLOEXEC),
                                .errors = memfd_create("errors", MFD_CLOEXEC),
                                .timeout = outcome->spec->timeout};
    lc_ending ending;
    const lc_status status = words.failed || process.out < 0 || process.errors < 0
                                 ? lc_out_of_memory(error)
                                 : lc_run_process(&process, &ending, error);
    char *out = status == LC_OK ? read_all(process.out) : NULL;
    cJSON *report = NULL;
    if (out)
        lc_parse_json(out, strlen(out), &report, NULL);
    read_kl(report, outcome);
    if (status == LC_OK && is_judged)
        judge(&process, &ending, report, outcome);
    cJSON_Delete(report);
    free(out);
    close(process.out);
    close(process.errors);
    lc_messages_free(&words);
    return status;
}

lc_status lc_run_check(const lc_suite *suite, bool needs_kl, lc_case_outcome *outcome,
                       lc_error *error) {
    LC_TRY(run_check(suite, outcome->spec, true, outcome, error));
    if (!needs_kl || outcome->status != LC_CASE_PASSED || !isnan(outcome->max_kl) ||
        strcmp(outcome->spec->check, "diagnose") != 0)
        return LC_OK;
    /* The report of `diagnose` has no KL for each prompt. Without logits, this finds none either.
     */
    lc_suite_case measuring = *outcome->spec;
    measuring.check = "compare";
    measuring.flags = measuring.kl_flags;
    return run_check(suite, &measuring, false, outcome, error);
}
