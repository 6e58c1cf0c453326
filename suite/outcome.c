#include "suite/outcome.h"

#include "core/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void add_joined(lc_json parent, const char *key, const lc_messages *words) {
    lc_text joined = {0};
    for (size_t i = 0; i < words->count; i++)
        lc_text_printf(&joined, "%s%s", i ? " " : "", words->items[i]);
    *parent.failed |= joined.failed;
    lc_json_string(parent, key, joined.data ? joined.data : "");
    lc_text_free(&joined);
}

void lc_add_conditions(lc_json entry, const lc_suite_case *spec, const lc_hardware *hardware) {
    const lc_json settings = lc_json_object(entry, "settings"),
                  machine = lc_json_object(entry, "hardware");
    add_joined(settings, "command", &spec->command);
    add_joined(settings, "env", &spec->env);
    lc_json_string(settings, "warmup", lc_format_double((double)spec->warmup).text);
    lc_json_string(machine, "cpu", hardware->cpu);
    lc_json_string(machine, "cores", hardware->cores);
    lc_json_string(machine, "gpus", hardware->gpu_summary);
}

static void add_known(lc_json parent, const char *key, double value) {
    if (!isnan(value))
        lc_json_number(parent, key, value);
}

static void add_metric(lc_json entry, const lc_metric *metric) {
    lc_json_string(entry, "name", metric->name);
    lc_json_string(entry, "direction", metric->higher_is_better ? "higher" : "lower");
    const lc_json samples = lc_json_list(entry, "samples");
    for (size_t i = 0; i < metric->samples.count; i++)
        lc_json_number(samples, NULL, metric->samples.values[i]);
    lc_json_number(entry, "median", metric->median);
    lc_json_string(entry, "verdict", metric->verdict);
    add_known(entry, "baseline_median", metric->baseline_median);
    add_known(entry, "change", metric->change);
    add_known(entry, "p_value", metric->p_value);
}

void lc_add_outcome(lc_json entry, const lc_case_outcome *outcome, size_t index,
                    const lc_hardware *hardware) {
    lc_json_string(entry, "name", outcome->spec->name);
    lc_json_integer(entry, "index", (int64_t)index);
    lc_json_string(entry, "check", outcome->spec->check);
    lc_json_messages(entry, "flags", &outcome->spec->flags);
    lc_json_string(entry, "status", lc_case_status_name(outcome->status));
    lc_json_bool(entry, "passed", outcome->status == LC_CASE_PASSED);
    lc_json_number(entry, "seconds", outcome->seconds);
    lc_json_messages(entry, "reasons", &outcome->reasons);
    lc_json_messages(entry, "notes", &outcome->notes);
    lc_json_messages(entry, "warnings", &outcome->warnings);
    const lc_json prompts = lc_json_list(entry, "prompts");
    for (const cJSON *each = outcome->prompts ? outcome->prompts->child : NULL; each;
         each = each->next) {
        const lc_json prompt = lc_json_object(prompts, NULL);
        lc_json_string(prompt, "prompt", lc_member_text(each, "prompt"));
        lc_json_number(prompt, "max", lc_member_number(lc_member(each, "kl"), "max"));
        lc_json_number(prompt, "mean", lc_member_number(lc_member(each, "kl"), "mean"));
    }
    if (isnan(outcome->max_kl)) {
        lc_json_null(entry, "kl");
    } else {
        const lc_json kl = lc_json_object(entry, "kl");
        lc_json_number(kl, "max", outcome->max_kl);
        lc_json_number(kl, "mean", outcome->mean_kl);
        add_known(kl, "baseline_max", outcome->baseline_max_kl);
        add_known(kl, "baseline_mean", outcome->baseline_mean_kl);
    }
    const lc_json metrics = lc_json_list(entry, "metrics");
    for (size_t i = 0; i < outcome->metric_count; i++)
        if (outcome->metrics[i].samples.count)
            add_metric(lc_json_object(metrics, NULL), &outcome->metrics[i]);
    lc_add_conditions(entry, outcome->spec, hardware);
    lc_json_string(entry, "log", outcome->log_path);
    lc_json_string(entry, "log_tail", outcome->log_tail);
}

void lc_free_outcome(lc_case_outcome *outcome) {
    for (size_t i = 0; i < outcome->metric_count; i++)
        free(outcome->metrics[i].samples.values);
    free(outcome->metrics);
    free(outcome->log_path);
    free(outcome->log_tail);
    lc_messages_free(&outcome->reasons);
    lc_messages_free(&outcome->notes);
    lc_messages_free(&outcome->warnings);
    cJSON_Delete(outcome->prompts);
}

const cJSON *lc_find_metric(const cJSON *recorded, const char *name) {
    const cJSON *item;
    cJSON_ArrayForEach(item, lc_member(recorded, "metrics")) {
        if (strcmp(lc_member_text(item, "name"), name) == 0)
            break;
    }
    return item;
}

const cJSON *lc_find_prompt(const cJSON *list, const cJSON *prompt, const cJSON *others) {
    const char *text = lc_member_text(prompt, "prompt");
    int namesakes = 0;
    const cJSON *item;
    for (item = list->child; item != prompt; item = item->next)
        namesakes += strcmp(lc_member_text(item, "prompt"), text) == 0;
    cJSON_ArrayForEach(item, others) {
        if (strcmp(lc_member_text(item, "prompt"), text) == 0 && namesakes-- == 0)
            break;
    }
    return item;
}
