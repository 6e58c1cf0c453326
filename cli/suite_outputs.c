#include "cli/suite_outputs.h"

#include "cli/outputs.h"
#include "core/memory.h"
#include "golden/io/output.h"
#include "suite/members.h"
#include "suite/records.h"
#include "suite/remote.h"
#include "suite/report/suite_report.h"
#include "suite/verdict.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void cli_list_suite_flags(cli_suite_outputs *outputs) {
    const cli_flag flags[] = {
        {"junit", "FILE", "write JUnit XML", .text = &outputs->junit, .role = CLI_OUTPUT},
        {"markdown", "FILE", "write a summary for a pull request", .text = &outputs->markdown,
         .role = CLI_OUTPUT},
        {"html", "FILE", "write a page, with the history's trends", .text = &outputs->html,
         .role = CLI_OUTPUT},
        {"history", "FILE", "append this run to a history", .text = &outputs->history},
        {0},
    };
    memcpy(outputs->flags, flags, sizeof flags);
}

/* The report that a word of the command line names, or NULL. */
static const char *report_named_by(char **word) {
    static const char *const flags[] = {"--json", "--junit", "--markdown", "--html"};
    for (size_t i = 0; i < LC_COUNT_OF(flags); i++) {
        const size_t length = strlen(flags[i]);
        if (strcmp(word[-1], flags[i]) == 0)
            return *word;
        if (strncmp(*word, flags[i], length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    }
    return NULL;
}

static bool is_also_input(char **argv, const struct stat *report) {
    struct stat info;
    for (char **word = argv + 1; *word; word++)
        if (!report_named_by(word) && stat(*word, &info) == 0 && info.st_dev == report->st_dev &&
            info.st_ino == report->st_ino)
            return true;
    return false;
}

static bool holds_report(const char *path) {
    char start[16384];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    start[fread(start, 1, sizeof start - 1, file)] = '\0';
    fclose(file);
    return lc_starts_suite_report(start);
}

/* It reads the words itself, because the parser stops at the first mistake. */
void cli_remove_old_reports(const cli_invocation *call) {
    for (char **word = call->argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        const char *path = report_named_by(word);
        char file[PATH_MAX];
        struct stat info;
        /* /dev/stdout may lead to a file that the shell holds open. */
        if (path && strncmp(path, "/dev/std", 8) != 0 && realpath(path, file) &&
            stat(file, &info) == 0 && S_ISREG(info.st_mode) && !is_also_input(call->argv, &info) &&
            holds_report(file))
            unlink(file);
    }
}

lc_status cli_take_local_path(cli_invocation *call, const char *flag, const char *path,
                              cli_role role) {
    if (path && lc_is_url(path))
        return lc_fail(call->error, LC_ERROR_ARGUMENT,
                       "%s: --%s must be local, since it is written in place", path, flag);
    const cli_path taken = {.location = path, .role = role};
    return path && role ? cli_add_path(&call->arguments.paths, taken, call->error) : LC_OK;
}

lc_status cli_check_suite_outputs(cli_invocation *call, cli_suite_outputs *outputs) {
    LC_TRY(cli_take_local_path(call, "history", outputs->history, CLI_OUTPUT));
    LC_TRY(cli_check_outputs(call));
    return outputs->history ? lc_check_history(outputs->history, &outputs->warnings, call->error)
                            : LC_OK;
}

/* Takes over a renderer's status and text. */
static lc_status save(const char *path, lc_status status, char **text, lc_error *error) {
    if (status == LC_OK)
        status = lc_write_file(path, *text, strlen(*text), error);
    free(*text);
    *text = NULL;
    return status;
}

static lc_status write_page(const cli_suite_outputs *outputs, const cJSON *report,
                            lc_error *error) {
    cJSON *history = NULL;
    char *text = NULL;
    lc_error cause;
    const lc_status loaded =
        outputs->history ? lc_load_history(outputs->history, &history, &cause) : LC_OK;
    const lc_status status = save(
        outputs->html, lc_render_suite_html(report, loaded == LC_OK ? history : NULL, &text, error),
        &text, error);
    cJSON_Delete(history);
    return status == LC_OK && loaded != LC_OK ? lc_fail(error, loaded, "%s", cause.message)
                                              : status;
}

/* A failed case has its reasons; only a pass needs its doubts brought forward. */
static bool add_warnings(const lc_messages *warnings, cJSON *report) {
    bool added = true;
    for (size_t i = 0; i < warnings->count; i++)
        added &= lc_add_sentence(report, "warnings", warnings->items[i]);
    const cJSON *cases = lc_member_list(report, "cases"), *each, *warning;
    cJSON_ArrayForEach(each, cases) {
        const cJSON *list =
            lc_status_of_case(each) == LC_CASE_PASSED ? lc_member_list(each, "warnings") : NULL;
        cJSON_ArrayForEach(warning, list) {
            lc_text sentence = {0};
            lc_text_printf(&sentence, "case '%s': %s", lc_member_text(each, "name"),
                           lc_node_text(warning));
            added &= !sentence.failed && lc_add_sentence(report, "warnings", sentence.data);
            lc_text_free(&sentence);
        }
    }
    return added;
}

/* Keeps the first failure for the exit, and tells the reports that are still to be written. */
static void note_failure(lc_status status, const lc_error *error, cJSON *report, lc_error *first) {
    if (status == LC_OK)
        return;
    lc_add_sentence(report, "warnings", error->message);
    if (first->status == LC_OK)
        lc_set_error(first, status, "%s", error->message);
}

lc_status cli_finish_suite(cli_invocation *call, const cli_suite_outputs *outputs, lc_status status,
                           cJSON *report) {
    lc_error *error = call->error, first = {0};
    char *text = NULL;
    note_failure(status, error, report, &first);
    if (!add_warnings(&outputs->warnings, report))
        return lc_out_of_memory(error);
    if (outputs->history)
        note_failure(lc_append_history(outputs->history, report, error), error, report, &first);
    if (outputs->junit)
        note_failure(
            save(outputs->junit, lc_render_suite_junit(report, &text, error), &text, error), error,
            report, &first);
    if (outputs->markdown)
        note_failure(
            save(outputs->markdown, lc_render_suite_markdown(report, &text, error), &text, error),
            error, report, &first);
    if (outputs->html)
        note_failure(write_page(outputs, report, error), error, report, &first);
    note_failure(cli_report(call, &lc_suite_renderers, report), error, report, &first);
    if (first.status != LC_OK)
        return lc_fail(error, first.status, "%s", first.message);
    call->passed = cJSON_IsTrue(lc_member(report, "passed"));
    const cJSON *warnings = lc_member_list(report, "warnings"), *warning;
    cJSON_ArrayForEach(warning, warnings) {
        lc_add_message(&call->warnings, "%s", lc_node_text(warning));
    }
    return lc_check_conclusive(report, error);
}
