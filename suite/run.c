#include "suite/run.h"

#include "core/memory.h"
#include "golden/json/json_document.h"
#include "suite/case_steps.h"
#include "suite/file_guards.h"
#include "suite/records.h"
#include "suite/regression.h"
#include "suite/remote.h"
#include "suite/verdict.h"
#include "suite/writers.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct run {
    const lc_suite *suite;
    const lc_run_options *options;
    lc_hardware hardware;
    cJSON *baseline;
    lc_member_index recorded; /* its cases */
    lc_messages removed;
    lc_writers writers;
    bool *has_written;       /* for each case of the suite */
    uint64_t *golden_stamps; /* likewise, from before the first command */
    size_t golden_end;       /* no case from here on has a golden */
    int64_t done, total;
} run;

static bool is_taken(const run *self, const lc_suite_case *spec) {
    return lc_is_selected(&self->options->selection, spec) &&
           lc_is_in_shard(&self->options->selection, spec);
}

static bool will_run(const run *self, const lc_suite_case *spec) {
    lc_text reason = {0};
    const bool runs =
        is_taken(self, spec) && lc_meets_requirements(&self->hardware, &spec->needs, &reason);
    lc_text_free(&reason);
    return runs;
}

static void check_freshness(const run *self, const char *file, const char *location,
                            lc_case_outcome *outcome) {
    const lc_suite_case *reader = outcome->spec,
                        *writer = lc_find_writer(&self->writers, reader, file);
    if (!writer || writer == reader || self->has_written[writer - self->suite->cases])
        return;
    const bool has_failed = writer < reader && will_run(self, writer);
    lc_add_message(lc_mark_case(outcome, has_failed ? LC_CASE_FAILED : LC_CASE_ERROR),
                   "it reads %s, which the command of '%s' %s", location, writer->name,
                   writer < reader ? "has not written in this run" : "writes only later");
}

/* A file that another case's command was to write may be an old one. */
static lc_status check_writers(const run *self, lc_case_outcome *outcome, lc_error *error) {
    const lc_suite_case *spec = outcome->spec;
    for (const lc_suite_input *input = spec->inputs; input < spec->inputs + spec->input_count;
         input++) {
        char *file;
        LC_TRY(lc_resolve_location(self->suite, input->location, &file, error));
        check_freshness(self, file, input->location, outcome);
        const bool is_port = spec->port && strcmp(input->location, spec->port) == 0;
        const bool is_golden = spec->golden && strcmp(input->location, spec->golden) == 0;
        lc_messages members = {0}, spellings = {0};
        const lc_status status =
            is_port || is_golden
                ? lc_list_folder_inputs(&self->writers, file, is_port, &members, &spellings, error)
                : LC_OK;
        for (size_t i = 0;
             status == LC_OK && i < members.count && outcome->status == LC_CASE_PASSED; i++)
            check_freshness(self, members.items[i], spellings.items[i], outcome);
        lc_messages_free(&members);
        lc_messages_free(&spellings);
        free(file);
        LC_TRY(status);
    }
    return LC_OK;
}

static lc_status check_inputs(const run *self, const lc_suite_case *spec, lc_error *error) {
    for (const lc_suite_input *input = spec->inputs; input < spec->inputs + spec->input_count;
         input++) {
        char *file;
        LC_TRY(lc_resolve_location(self->suite, input->location, &file, error));
        const lc_suite_case *writer = lc_find_writer(&self->writers, spec, file);
        const bool may_be_there = access(file, R_OK) == 0 || (writer && writer <= spec) ||
                                  lc_is_hub_id(input->location, self->suite->folder);
        free(file);
        if (!may_be_there)
            return lc_fail(error, LC_ERROR_IO,
                           "%s: line %zu: the file '%s' is missing or cannot be read",
                           self->suite->path, input->line, input->location);
    }
    return LC_OK;
}

static void move_messages(lc_messages *from, const char *label, lc_messages *to) {
    for (size_t i = 0; i < from->count; i++)
        lc_add_message(to, "%s%s", label, from->items[i]);
    lc_messages_free(from);
}

static void mark_metrics_not_comparable(lc_case_outcome *outcome) {
    for (size_t i = 0; i < outcome->metric_count; i++)
        outcome->metrics[i].verdict = "not-comparable";
}

static lc_status compare_timings(const run *self, const cJSON *recorded, int log,
                                 lc_case_outcome *outcome, lc_error *error) {
    lc_messages changes = {0};
    lc_status status =
        lc_list_changed_conditions(recorded, outcome->spec, &self->hardware, &changes, error);
    if (status != LC_OK || changes.count) {
        mark_metrics_not_comparable(outcome);
        move_messages(&changes, "",
                      self->options->updates_baseline ? &outcome->notes
                                                      : lc_mark_case(outcome, LC_CASE_ERROR));
        return status;
    }
    bool any_suspect;
    LC_TRY(lc_judge_metrics(recorded, false, outcome, &any_suspect, error));
    /* Runs in a row share the machine's mood, so the test alone is too sure of itself. */
    for (int round = 2; any_suspect && round <= outcome->spec->rounds; round++) {
        sleep((unsigned)outcome->spec->pause);
        LC_TRY(lc_run_port_command(self->suite, log, outcome, error));
        if (outcome->status != LC_CASE_PASSED)
            return LC_OK;
        LC_TRY(lc_judge_metrics(recorded, true, outcome, &any_suspect, error));
        if (!any_suspect)
            lc_add_message(&outcome->notes, "a regression in round 1 did not show in round %d",
                           round);
    }
    return LC_OK;
}

static lc_status compare_flags(const run *self, const cJSON *recorded, lc_case_outcome *outcome,
                               lc_error *error) {
    const lc_messages *flags = &outcome->spec->flags;
    cJSON *list =
        flags->count ? cJSON_CreateStringArray((const char *const *)flags->items, (int)flags->count)
                     : cJSON_CreateArray();
    if (!list)
        return lc_out_of_memory(error);
    const char *changed = lc_find_changed_flag(recorded, list);
    if (changed)
        lc_add_message(
            self->options->updates_baseline ? &outcome->notes
                                            : lc_mark_case(outcome, LC_CASE_ERROR),
            "the baseline's KL was measured with other flags: only one of the two has %s", changed);
    cJSON_Delete(list);
    return LC_OK;
}

static lc_status compare_with_baseline(const run *self, int log, lc_case_outcome *outcome,
                                       lc_error *error) {
    cJSON *const *found = lc_find_member(&self->recorded, outcome->spec->name);
    const cJSON *recorded = found ? *found : NULL;
    if (!recorded) {
        lc_add_message(&outcome->notes, "%s",
                       self->options->updates_baseline
                           ? "new in the baseline"
                           : "not in the baseline, so no regression can show");
        if (!self->options->updates_baseline)
            lc_add_message(&outcome->warnings, "it is not in the baseline");
        return LC_OK;
    }
    if (outcome->metric_count && cJSON_GetArraySize(lc_member(recorded, "metrics")))
        LC_TRY(compare_timings(self, recorded, log, outcome, error));
    if (outcome->status == LC_CASE_FAILED)
        return LC_OK;
    LC_TRY(compare_flags(self, recorded, outcome, error));
    lc_messages regressions = {0};
    lc_list_regressions(recorded, outcome, &regressions);
    const bool is_accepted = lc_matches_any(self->options->accepted, outcome->spec->name);
    if (regressions.count || regressions.failed)
        move_messages(&regressions, is_accepted ? "accepted: " : "",
                      is_accepted ? &outcome->notes : lc_mark_case(outcome, LC_CASE_FAILED));
    return LC_OK;
}

/* After the check, so that a change while it was reading counts too. */
static lc_status check_golden(const run *self, lc_case_outcome *outcome, lc_error *error) {
    uint64_t stamp;
    LC_TRY(lc_stamp_golden(&self->writers, outcome->spec, &stamp, error));
    if (stamp != self->golden_stamps[outcome->spec - self->suite->cases])
        lc_add_message(lc_mark_case(outcome, LC_CASE_ERROR),
                       "the golden %s was overwritten during this run; restore it before the next",
                       outcome->spec->golden);
    return LC_OK;
}

/* A case that checks nothing may be there to make the goldens of later ones. Those that were whole
 * before its command are taken as it leaves them. */
static lc_status run_maker(const run *self, int log, lc_case_outcome *outcome, lc_error *error) {
    const lc_suite *suite = self->suite;
    const size_t first = (size_t)(outcome->spec - suite->cases) + 1;
    uint64_t *before = lc_allocate((int64_t)self->golden_end, sizeof *before);
    lc_status status = before ? LC_OK : lc_out_of_memory(error);
    for (size_t i = first; i < self->golden_end && status == LC_OK; i++)
        status = lc_stamp_golden(&self->writers, &suite->cases[i], &before[i], error);
    if (status == LC_OK)
        status = lc_run_port_command(suite, log, outcome, error);
    bool has_warned = false;
    for (size_t i = first; i < self->golden_end && status == LC_OK; i++) {
        if (before[i] != self->golden_stamps[i] || outcome->status != LC_CASE_PASSED)
            continue;
        status = lc_stamp_golden(&self->writers, &suite->cases[i], &self->golden_stamps[i], error);
        if (before[i] != self->golden_stamps[i] && !has_warned)
            lc_add_message(&outcome->warnings, "its command rewrote the golden %s",
                           suite->cases[i].golden);
        has_warned |= before[i] != self->golden_stamps[i];
    }
    free(before);
    return status;
}

static lc_status run_case(const run *self, int *log, lc_claims *claims, lc_case_outcome *outcome,
                          lc_error *error) {
    const lc_suite_case *spec = outcome->spec;
    lc_text reason = {0};
    if (!lc_meets_requirements(&self->hardware, &spec->needs, &reason)) {
        lc_add_message(lc_mark_case(outcome, LC_CASE_SKIPPED), "%s",
                       reason.data ? reason.data : "");
        lc_text_free(&reason);
        return LC_OK;
    }
    for (size_t i = 0; i < spec->idle_axes.count; i++)
        lc_add_message(&outcome->warnings,
                       "nothing uses the axis '%s', so its variants are all alike",
                       spec->idle_axes.items[i]);
    LC_TRY(check_writers(self, outcome, error));
    if (spec->command.count)
        LC_TRY(lc_claim_outputs(self->suite, outcome, claims, error));
    if (spec->command.count && outcome->status == LC_CASE_PASSED) {
        LC_TRY(lc_open_case_log(self->options->log_folder, outcome, log, error));
        LC_TRY(strcmp(spec->check, "none") == 0
                   ? run_maker(self, *log, outcome, error)
                   : lc_run_port_command(self->suite, *log, outcome, error));
        self->has_written[spec - self->suite->cases] = outcome->status == LC_CASE_PASSED;
    }
    if (outcome->status == LC_CASE_PASSED && strcmp(spec->check, "none") != 0)
        LC_TRY(lc_run_check(self->suite, self->baseline != NULL, outcome, error));
    LC_TRY(check_golden(self, outcome, error));
    if (outcome->status != LC_CASE_PASSED)
        mark_metrics_not_comparable(outcome);
    else if (self->baseline)
        return compare_with_baseline(self, *log, outcome, error);
    return LC_OK;
}

static lc_status add_case(run *self, size_t index, lc_json cases, lc_error *error) {
    lc_case_outcome outcome = {.spec = &self->suite->cases[index],
                               .status = LC_CASE_PASSED,
                               .max_kl = NAN,
                               .mean_kl = NAN,
                               .baseline_max_kl = NAN,
                               .baseline_mean_kl = NAN};
    const double start = omp_get_wtime();
    int log = -1;
    lc_claims claims = {0};
    const lc_status status = run_case(self, &log, &claims, &outcome, error);
    lc_release_claims(&claims);
    outcome.seconds = omp_get_wtime() - start;
    if (log >= 0 && outcome.status != LC_CASE_PASSED)
        lc_keep_log_tail(log, &outcome);
    if (log >= 0)
        close(log);
    lc_add_outcome(lc_json_object(cases, NULL), &outcome, index, &self->hardware);
    lc_free_outcome(&outcome);
    if (self->options->progress)
        self->options->progress(self->options->progress_user, ++self->done, self->total);
    return status;
}

/* Against the whole suite, so that neither a filter nor a shard hides or invents one. */
static void find_vanished(run *self, lc_json failures, lc_json warnings) {
    bool *is_in_suite = lc_allocate((int64_t)self->recorded.count, sizeof *is_in_suite);
    *failures.failed |= !is_in_suite;
    for (size_t i = 0; is_in_suite && i < self->suite->case_count; i++) {
        cJSON **found = lc_find_member(&self->recorded, self->suite->cases[i].name);
        if (found)
            is_in_suite[found - self->recorded.sorted] = true;
    }
    for (size_t i = 0; is_in_suite && i < self->recorded.count; i++) {
        const cJSON *recorded = self->recorded.sorted[i];
        if (is_in_suite[i])
            continue;
        const bool is_accepted = lc_matches_any(self->options->accepted, recorded->string);
        char sentence[512];
        snprintf(sentence, sizeof sentence,
                 "the baseline's case '%.300s' has vanished from the suite%s", recorded->string,
                 is_accepted ? ", and was removed" : "");
        lc_json_string(is_accepted ? warnings : failures, NULL, sentence);
        if (is_accepted)
            lc_add_message(&self->removed, "%s", recorded->string);
    }
    free(is_in_suite);
}

static void warn_if_idle(const run *self, const lc_selection *alone, const char *kind,
                         const char *word, lc_json warnings) {
    for (size_t i = 0; i < self->suite->case_count; i++)
        if (lc_is_selected(alone, &self->suite->cases[i]))
            return;
    char sentence[256];
    snprintf(sentence, sizeof sentence, "the %s '%.200s' selects no case", kind, word);
    lc_json_string(warnings, NULL, sentence);
}

static void warn_of_idle_selectors(const run *self, lc_json warnings) {
    const lc_words filters = self->options->selection.filters, tags = self->options->selection.tags;
    for (size_t i = 0; i < filters.count; i++)
        warn_if_idle(self, &(lc_selection){.filters = {&filters.items[i], 1}}, "filter",
                     filters.items[i], warnings);
    for (size_t i = 0; i < tags.count; i++)
        warn_if_idle(self, &(lc_selection){.tags = {&tags.items[i], 1}}, "tag", tags.items[i],
                     warnings);
}

static void describe_run(const run *self, lc_json root) {
    const lc_selection *selection = &self->options->selection;
    char text[32];
    struct tm date;
    const time_t now = time(NULL);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &date));
    lc_json_string(root, "suite", self->suite->name);
    lc_json_string(root, "started", text);
    size_t selected;
    snprintf(text, sizeof text, "%016" PRIx64,
             lc_hash_text(lc_hash_selection(self->suite, selection, &selected),
                          self->baseline ? "baseline" : ""));
    lc_json_string(root, "selection", text);
    lc_json_integer(root, "selected", (int64_t)selected);
    if (!selection->shard_count) {
        lc_json_null(root, "shard");
        return;
    }
    const lc_json shard = lc_json_object(root, "shard");
    lc_json_integer(shard, "index", selection->shard);
    lc_json_integer(shard, "count", selection->shard_count);
}

static lc_status build_report(run *self, cJSON **report, lc_error *error) {
    bool failed;
    const double start = omp_get_wtime();
    const lc_json root = lc_json_start(false, &failed);
    describe_run(self, root);
    const lc_json warnings = lc_json_list(root, "warnings");
    warn_of_idle_selectors(self, warnings);
    find_vanished(self, lc_json_list(root, "failures"), warnings);
    const lc_json cases = lc_json_list(root, "cases");
    lc_status status = LC_OK;
    for (size_t i = 0; i < self->suite->case_count && status == LC_OK; i++)
        if (is_taken(self, &self->suite->cases[i]))
            status = add_case(self, i, cases, error);
    lc_json_number(root, "seconds", omp_get_wtime() - start);
    /* Through text, so that the tree is just as `merge` would read it. */
    char *text = NULL;
    const lc_status printed = lc_json_finish(root, &text, status == LC_OK ? error : NULL);
    if (status == LC_OK)
        status = printed == LC_OK ? lc_parse_json(text, strlen(text), report, error) : printed;
    free(text);
    return status == LC_OK ? lc_conclude_report(*report, error) : status;
}

static lc_status run_all(run *self, cJSON **report, lc_error *error) {
    const lc_run_options *options = self->options;
    if (!(self->has_written = lc_allocate((int64_t)self->suite->case_count, sizeof(bool))) ||
        !(self->golden_stamps = lc_allocate((int64_t)self->suite->case_count, sizeof(uint64_t))))
        return lc_out_of_memory(error);
    LC_TRY(lc_list_writers(self->suite, &self->writers, error));
    lc_find_hardware(&self->hardware);
    if (options->baseline_path)
        LC_TRY(lc_load_baseline(options->baseline_path, options->updates_baseline, &self->baseline,
                                error));
    if (!lc_index_members(lc_member(self->baseline, "cases"), &self->recorded))
        return lc_out_of_memory(error);
    for (const lc_suite_case *spec = self->suite->cases;
         spec < self->suite->cases + self->suite->case_count; spec++) {
        self->total += is_taken(self, spec);
        self->golden_end =
            spec->golden ? (size_t)(spec - self->suite->cases) + 1 : self->golden_end;
        if (!will_run(self, spec))
            continue;
        LC_TRY(check_inputs(self, spec, error));
        LC_TRY(lc_stamp_golden(&self->writers, spec,
                               &self->golden_stamps[spec - self->suite->cases], error));
    }
    LC_TRY(build_report(self, report, error));
    return options->updates_baseline ? lc_update_baseline(options->baseline_path, *report,
                                                          options->accepted, &self->removed, error)
                                     : LC_OK;
}

lc_status lc_run_suite(const lc_suite *suite, const lc_run_options *options, cJSON **report,
                       lc_error *error) {
    run self = {.suite = suite, .options = options};
    const lc_status status = run_all(&self, report, error);
    free((void *)self.recorded.sorted);
    cJSON_Delete(self.baseline);
    lc_messages_free(&self.removed);
    lc_free_writers(&self.writers);
    free(self.has_written);
    free(self.golden_stamps);
    return status;
}
