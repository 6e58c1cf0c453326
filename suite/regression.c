#include "suite/regression.h"

#include "core/memory.h"
#include "core/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SIGNIFICANCE 0.05

/* A KL below this is float32 rounding, which another kernel may multiply. */
#define KL_FLOOR 1e-9

lc_status lc_list_changed_conditions(const cJSON *recorded, const lc_suite_case *spec,
                                     const lc_hardware *hardware, lc_messages *changes,
                                     lc_error *error) {
    bool failed = false;
    const lc_json now = {cJSON_CreateObject(), &failed};
    if (!now.node)
        return lc_out_of_memory(error);
    lc_add_conditions(now, spec, hardware);
    const cJSON *group, *item;
    cJSON_ArrayForEach(group, now.node) {
        cJSON_ArrayForEach(item, group) {
            const char *before = lc_member_text(lc_member(recorded, group->string), item->string);
            if (strcmp(before, item->valuestring) != 0)
                lc_add_message(changes, "timings are not comparable: %s was '%s', and is '%s'",
                               item->string, before, item->valuestring);
        }
    }
    cJSON_Delete(now.node);
    return failed || changes->failed ? lc_out_of_memory(error) : LC_OK;
}

/* The length of the start that two flags share, taking - and _ for one character. */
static size_t shared_length(const char *a, const char *b) {
    size_t i = 0;
    while (a[i] && b[i] &&
           (a[i] == b[i] || (strchr("-_", a[i]) && strchr("-_", b[i]) && !memchr(a, '=', i))))
        i++;
    return i;
}

/* Flags are listed by exception, so that a new one counts until it is known to be harmless. */
bool lc_shapes_kl(const char *flag) {
    static const char *const harmless[] = {
        "--max-kl-div=", "--max-mean-kl=", "--atol=",      "--rtol=",
        "--strict=",     "--threads=",     "--device=",    "--top-k=",
        "--tokenizer=",  "--html=",        "--per-token=", "--precision="};
    for (size_t i = 0; i < LC_COUNT_OF(harmless); i++)
        if (!harmless[i][shared_length(flag, harmless[i])])
            return false;
    return true;
}

static const char *find_lone_flag(const cJSON *flags, const cJSON *others) {
    const cJSON *item, *other;
    cJSON_ArrayForEach(item, flags) {
        const char *flag = lc_node_text(item);
        cJSON_ArrayForEach(other, others) {
            const size_t length = shared_length(flag, lc_node_text(other));
            if (!flag[length] && !lc_node_text(other)[length])
                break;
        }
        if (!other && lc_shapes_kl(flag))
            return flag;
    }
    return NULL;
}

const char *lc_find_changed_flag(const cJSON *recorded, const cJSON *flags) {
    const cJSON *before = lc_member_list(recorded, "flags");
    if (!before || !cJSON_IsObject(lc_member(recorded, "kl")))
        return NULL;
    const char *added = find_lone_flag(flags, before);
    return added ? added : find_lone_flag(before, flags);
}

static void judge_metric(lc_metric *metric, lc_samples before, double tolerance) {
    lc_sort_doubles(before.values, (int64_t)before.count);
    metric->baseline_median = lc_percentile(before.values, (int64_t)before.count, 0.5);
    const double step = metric->median - metric->baseline_median;
    metric->change = step == 0 ? 0 : step / fabs(metric->baseline_median);
    metric->p_value = step >= 0 ? lc_mann_whitney(metric->samples, before)
                                : lc_mann_whitney(before, metric->samples);
    /* A steady machine makes a trifling change significant, and a noisy one makes a large change
     * by chance, so it must be both large and significant. */
    const bool is_real = fabs(metric->change) > tolerance && fabs(step) > metric->least_change &&
                         metric->p_value < SIGNIFICANCE;
    /* Three samples against three give p = 0.05 at best, which rounding may put just below it. */
    if (!(lc_smallest_p(metric->samples.count, before.count) < 0.999 * SIGNIFICANCE))
        metric->verdict = "too-few-samples";
    else
        metric->verdict = !is_real                                 ? "unchanged"
                          : (step > 0) == metric->higher_is_better ? "improved"
                                                                   : "regressed";
}

lc_status lc_judge_metrics(const cJSON *recorded, bool is_later_round, lc_case_outcome *outcome,
                           bool *any_suspect, lc_error *error) {
    *any_suspect = false;
    for (lc_metric *metric = outcome->metrics; metric < outcome->metrics + outcome->metric_count;
         metric++) {
        const cJSON *list = lc_member(lc_find_metric(recorded, metric->name), "samples"), *item;
        lc_samples before = {lc_allocate(cJSON_GetArraySize(list), sizeof(double)), 0};
        if (!before.values)
            return lc_out_of_memory(error);
        cJSON_ArrayForEach(item, list) {
            before.values[before.count++] = cJSON_GetNumberValue(item);
        }
        if (before.count)
            judge_metric(metric, before, outcome->spec->tolerance);
        free(before.values);
        const bool has_regressed = strcmp(metric->verdict, "regressed") == 0;
        metric->is_suspect = has_regressed && (!is_later_round || metric->is_suspect);
        if (has_regressed && !metric->is_suspect) {
            metric->verdict = "unchanged";
            lc_add_message(&outcome->notes, "%s was worse in a later round, but not in all",
                           metric->name);
        }
        *any_suspect |= metric->is_suspect;
    }
    return LC_OK;
}

static void list_kl_growth(const char *name, double now, double before, double factor,
                           lc_messages *regressions) {
    if (!isnan(before) && !(now <= fmax(factor * before, KL_FLOOR)))
        lc_add_message(regressions,
                       isnan(now)
                           ? "the %s KL of the baseline is no longer measured"
                           : "the %s KL has grown from %.3g to %.3g, by more than a factor of %g",
                       name, before, now, factor);
}

/* In the figures of the whole case, a noisy prompt would hide the growth of a quiet one. */
static void list_prompt_growth(const cJSON *recorded, const lc_case_outcome *outcome,
                               lc_messages *regressions) {
    const cJSON *prompts = lc_member_list(recorded, "prompts"), *before;
    int index = 0;
    cJSON_ArrayForEach(before, prompts) {
        const cJSON *now = lc_member(lc_find_prompt(prompts, before, outcome->prompts), "kl");
        lc_messages growth = {0};
        list_kl_growth("largest", lc_member_number(now, "max"), lc_member_number(before, "max"),
                       outcome->spec->kl_factor, &growth);
        list_kl_growth("mean", lc_member_number(now, "mean"), lc_member_number(before, "mean"),
                       outcome->spec->kl_factor, &growth);
        if (growth.count)
            lc_add_message(regressions, "prompt %d of the baseline: %s", index, growth.items[0]);
        regressions->failed |= growth.failed;
        lc_messages_free(&growth);
        index++;
    }
}

void lc_list_regressions(const cJSON *recorded, lc_case_outcome *outcome,
                         lc_messages *regressions) {
    const double factor = outcome->spec->kl_factor;
    outcome->baseline_max_kl = lc_member_number(lc_member(recorded, "kl"), "max");
    outcome->baseline_mean_kl = lc_member_number(lc_member(recorded, "kl"), "mean");
    list_kl_growth("largest", outcome->max_kl, outcome->baseline_max_kl, factor, regressions);
    list_kl_growth("mean", outcome->mean_kl, outcome->baseline_mean_kl, factor, regressions);
    if (!regressions->count)
        list_prompt_growth(recorded, outcome, regressions);
    bool has_few_samples = false;
    const cJSON *item;
    cJSON_ArrayForEach(item, lc_member(recorded, "metrics")) {
        const lc_metric *metric = outcome->metrics, *end = metric + outcome->metric_count;
        while (metric < end && strcmp(metric->name, lc_member_text(item, "name")) != 0)
            metric++;
        if (metric == end)
            lc_add_message(regressions, "'%s' of the baseline is no longer measured",
                           lc_member_text(item, "name"));
        else if (metric->is_suspect)
            lc_add_message(regressions,
                           "%s went from %.4g to %.4g (%+.0f%%, p = %.2g), in every round",
                           metric->name, metric->baseline_median, metric->median,
                           100 * metric->change, metric->p_value);
        else if (strcmp(metric->verdict, "too-few-samples") == 0)
            lc_add_message(&outcome->notes,
                           "%s changed by %+.0f%%, but there are too few samples to tell; `repeat: "
                           "4` is the least",
                           metric->name, 100 * metric->change);
        has_few_samples |= metric < end && strcmp(metric->verdict, "too-few-samples") == 0;
    }
    if (has_few_samples)
        lc_add_message(&outcome->warnings, "with so few samples, no slowdown can fail it");
}
