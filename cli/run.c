#include "suite/run.h"

#include "cli/commands.h"
#include "cli/suite_outputs.h"
#include "core/decimal.h"
#include "host/report/json.h"
#include "preprocess/preset.h"

#include <stdlib.h>
#include <string.h>

typedef struct run_command {
    lc_run_options options;
    cli_suite_outputs outputs;
    cli_words filters, tags, accepted;
    bool only_lists;
    lc_suite suite;
    lc_messages case_inputs;
    cJSON *report;
} run_command;

/* Some flags take a list of numbers or a preset in place of a path. */
static bool names_input(const cli_path *path) {
    if (path->role == CLI_MODEL)
        return !lc_find_preset(path->location);
    return path->role == CLI_INPUT && path->location[strspn(path->location, "-0123456789,[] ")];
}

static lc_flag_kind probe_flag(const char *command, const char *flag, lc_error *error) {
    char *words[] = {(char *)command, (char *)flag, NULL};
    cli_invocation call = {.argv = words, .error = error, .only_parses = true};
    cli_run_command(&call);
    const cli_paths *paths = &call.arguments.paths;
    lc_flag_kind kind = call.arguments.has_unknown_flag ? LC_FLAG_UNKNOWN : LC_FLAG_REFUSED;
    if (call.has_stopped)
        kind = paths->count && names_input(paths->items) ? LC_FLAG_INPUT : LC_FLAG_PLAIN;
    cli_finish(&call);
    return kind;
}

static lc_status parse_shard(const char *text, lc_selection *selection, lc_error *error) {
    const char *end = text + strlen(text), *slash = lc_parse_integer(text, end, &selection->shard);
    if (slash && *slash == '/' &&
        lc_parse_integer(slash + 1, end, &selection->shard_count) == end && selection->shard >= 1 &&
        selection->shard <= selection->shard_count && selection->shard_count <= LC_MAX_SHARDS)
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT, "--shard takes I/N with I from 1 to N, not '%s'",
                   text);
}

static lc_status parse_arguments(cli_invocation *call, run_command *self) {
    lc_run_options *options = &self->options;
    const char *shard = NULL;
    const cli_flag flags[] = {
        {"filter", "PATTERN", "only cases whose name holds or fits it; may be repeated",
         .each = &self->filters},
        {"tag", "TAG", "only cases with this tag; may be repeated", .each = &self->tags},
        {"shard", "I/N", "only the Ith of N shares, from 1", .text = &shard},
        {"list", NULL, "name the cases, and run nothing", .is_on = &self->only_lists},
        {"baseline", "FILE", "fail on regressions against it", .text = &options->baseline_path},
        {"update-baseline", NULL, "record the passing cases there",
         .is_on = &options->updates_baseline},
        {"accept", "PATTERN", "let the update take these cases' regression or removal",
         .each = &self->accepted},
        {"logs", "DIR", "where commands' output is kept; default logitcheck-logs",
         .text = &options->log_folder},
        {0},
    };
    cli_list_suite_flags(&self->outputs);
    const cli_usage usage = {
        .synopsis = "run SUITE.yaml [flags]",
        .description =
            "Runs a suite of checks, times its commands, and compares both with a baseline.",
        .min_operands = 1,
        .max_operands = 1,
        .tables = {flags, self->outputs.flags}};
    LC_TRY(cli_start(call, usage, CLI_STRICT));
    if ((options->updates_baseline && !options->baseline_path) ||
        (self->accepted.count && !options->updates_baseline))
        return lc_fail(call->error, LC_ERROR_ARGUMENT,
                       "--accept needs --update-baseline, and that needs --baseline");
    options->selection.filters = (lc_words){self->filters.items, self->filters.count};
    options->selection.tags = (lc_words){self->tags.items, self->tags.count};
    options->accepted = (lc_words){self->accepted.items, self->accepted.count};
    options->progress = call->options.progress;
    options->progress_user = call->options.progress_user;
    return shard ? parse_shard(shard, &options->selection, call->error) : LC_OK;
}

static lc_status list_cases(cli_invocation *call, const run_command *self) {
    bool failed;
    const lc_json root = lc_json_start(true, &failed), list = lc_json_list(root, "listed");
    lc_text names = {0};
    for (const lc_suite_case *each = self->suite.cases;
         each < self->suite.cases + self->suite.case_count; each++) {
        if (!lc_is_selected(&self->options.selection, each) ||
            !lc_is_in_shard(&self->options.selection, each))
            continue;
        lc_json_string(list, NULL, each->name);
        lc_text_add_visible(&names, each->name, strlen(each->name));
        lc_text_add(&names, "\n");
    }
    char *json = NULL, *text = NULL;
    lc_status status = lc_json_finish(root, &json, call->error);
    if (status == LC_OK && call->json_path)
        status = cli_emit_json(call, json);
    else
        free(json);
    if (status == LC_OK && cli_shows_text(call) &&
        (status = lc_text_finish(&names, &text, call->error)) == LC_OK)
        status = cli_emit_text(call, text);
    lc_text_free(&names);
    call->passed = true;
    return status;
}

/* No output of the run may land on a file that a case reads. */
static lc_status add_case_inputs(cli_invocation *call, run_command *self) {
    lc_messages *inputs = &self->case_inputs;
    for (const lc_suite_case *each = self->suite.cases;
         each < self->suite.cases + self->suite.case_count; each++)
        for (size_t i = 0; i < each->input_count; i++)
            lc_add_message(inputs, "%s%s", lc_folder_before(&self->suite, each->inputs[i].location),
                           each->inputs[i].location);
    for (size_t i = 0; i < inputs->count; i++)
        LC_TRY(cli_add_path(&call->arguments.paths,
                            (cli_path){.location = inputs->items[i], .role = CLI_INPUT},
                            call->error));
    return inputs->failed ? lc_out_of_memory(call->error) : LC_OK;
}

static lc_status run(cli_invocation *call, run_command *self) {
    const lc_status parsed = parse_arguments(call, self);
    if (!self->only_lists)
        cli_remove_old_reports(call);
    LC_TRY(parsed);
    const lc_run_options *options = &self->options;
    LC_TRY(cli_take_local_path(call, "logs", options->log_folder, CLI_NO_PATH));
    LC_TRY(cli_take_local_path(call, "baseline", options->baseline_path,
                               options->updates_baseline ? CLI_OUTPUT : CLI_INPUT));
    LC_TRY(lc_load_suite(call->arguments.operands.items[0], probe_flag, &self->suite, call->error));
    LC_TRY(add_case_inputs(call, self));
    LC_TRY(cli_check_suite_outputs(call, &self->outputs));
    if (self->only_lists)
        return list_cases(call, self);
    const lc_status status = lc_run_suite(&self->suite, &self->options, &self->report, call->error);
    return self->report ? cli_finish_suite(call, &self->outputs, status, self->report) : status;
}

lc_status cli_run(cli_invocation *call) {
    run_command self = {.options.log_folder = "logitcheck-logs"};
    const lc_status status = run(call, &self);
    cJSON_Delete(self.report);
    lc_messages_free(&self.case_inputs);
    lc_messages_free(&self.outputs.warnings);
    lc_free_suite(&self.suite);
    free(self.filters.items);
    free(self.tags.items);
    free(self.accepted.items);
    return status;
}
