#include "suite/report/phrases.h"

#include <math.h>
#include <string.h>

const char *lc_status_word(lc_case_status status) {
    static const char *const words[] = {"FAIL", "ERROR", "SKIP", "PASS"};
    return words[status];
}

LC_PRINTF(2) static void extend(lc_phrase *phrase, const char *format, ...) {
    const size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

lc_phrase lc_make_phrase(const char *format, ...) {
    lc_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

lc_phrase lc_tally_phrase(const cJSON *report) {
    static const char *const words[] = {"failed", "not judged", "skipped", "passed"};
    const lc_suite_tally tally = lc_tally_suite(report);
    lc_phrase phrase = lc_make_phrase("%s", tally.nothing_ran ? "nothing ran" : "");
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++)
        if (tally.cases[status])
            extend(&phrase, "%s%d %s", phrase.text[0] ? ", " : "", tally.cases[status],
                   words[status]);
    const double seconds = lc_member_number(report, "seconds");
    if (isfinite(seconds) && !tally.nothing_ran)
        extend(&phrase, " in %.1f s", seconds);
    const cJSON *shard = lc_member(report, "shard");
    if (cJSON_IsObject(shard))
        extend(&phrase, ", shard %g/%g", lc_member_number(shard, "index"),
               lc_member_number(shard, "count"));
    return phrase;
}

lc_phrase lc_number_phrase(double value) {
    if (isnan(value))
        return (lc_phrase){0};
    return lc_make_phrase(fabs(value) >= 1e3 && fabs(value) < 1e9 ? "%.0f" : "%.3g", value);
}

lc_phrase lc_change_phrase(double share) {
    if (isnan(share))
        return (lc_phrase){0};
    return lc_make_phrase(fabs(share) < 1e3 ? "%+.1f%%" : "%+.2g%%", 100 * share);
}

lc_phrase lc_metric_phrase(const cJSON *metric) {
    lc_phrase phrase = lc_number_phrase(lc_member_number(metric, "median"));
    const double baseline = lc_member_number(metric, "baseline_median");
    const double change = lc_member_number(metric, "change");
    const double p_value = lc_member_number(metric, "p_value");
    if (isnan(baseline))
        return phrase;
    extend(&phrase, " (baseline %s", lc_number_phrase(baseline).text);
    if (!isnan(change))
        extend(&phrase, ", %s", lc_change_phrase(change).text);
    if (!isnan(p_value))
        extend(&phrase, ", p = %.2g", p_value);
    extend(&phrase, ")");
    return phrase;
}

lc_phrase lc_kl_phrase(const cJSON *item) {
    const cJSON *kl = lc_member(item, "kl");
    if (!lc_member(kl, "max"))
        return (lc_phrase){0};
    lc_phrase phrase = lc_make_phrase("max %.3g", lc_member_number(kl, "max"));
    const double baseline = lc_member_number(kl, "baseline_max");
    if (!isnan(baseline))
        extend(&phrase, " (baseline %.3g)", baseline);
    return phrase;
}
