#include "suite/verdict.h"

#include "suite/members.h"

#include <string.h>

const char *lc_case_status_name(lc_case_status status) {
    static const char *const names[] = {"failed", "error", "skipped", "passed"};
    return names[status];
}

lc_case_status lc_status_of_case(const cJSON *item) {
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++)
        if (strcmp(lc_member_text(item, "status"), lc_case_status_name(status)) == 0)
            return status;
    return LC_CASE_ERROR;
}

lc_suite_tally lc_tally_suite(const cJSON *report) {
    lc_suite_tally tally = {0};
    const cJSON *cases = lc_member_list(report, "cases"), *item;
    cJSON_ArrayForEach(item, cases) {
        tally.cases[lc_status_of_case(item)]++;
        tally.total++;
    }
    tally.nothing_ran = tally.cases[LC_CASE_SKIPPED] == tally.total;
    if (tally.cases[LC_CASE_FAILED] || cJSON_GetArraySize(lc_member_list(report, "failures")))
        tally.outcome = LC_OUTCOME_FAIL;
    else if (tally.nothing_ran || tally.cases[LC_CASE_ERROR])
        tally.outcome = LC_OUTCOME_INCONCLUSIVE;
    else
        tally.outcome = LC_OUTCOME_PASS;
    return tally;
}

bool lc_add_sentence(cJSON *report, const char *key, const char *sentence) {
    cJSON *list = cJSON_GetObjectItemCaseSensitive(report, key);
    const cJSON *item;
    cJSON_ArrayForEach(item, list) {
        if (strcmp(lc_node_text(item), sentence) == 0)
            return true;
    }
    return cJSON_AddItemToArray(list, cJSON_CreateString(sentence));
}

static bool set_member(cJSON *object, const char *key, cJSON *value) {
    if (lc_member(object, key))
        return value && cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    return cJSON_AddItemToObject(object, key, value);
}

lc_status lc_conclude_report(cJSON *report, lc_error *error) {
    const lc_suite_tally tally = lc_tally_suite(report);
    cJSON *counts = cJSON_CreateObject();
    bool added = set_member(report, "counts", counts) &&
                 set_member(report, "passed", cJSON_CreateBool(tally.outcome == LC_OUTCOME_PASS));
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT && added; status++)
        added = cJSON_AddNumberToObject(counts, lc_case_status_name(status), tally.cases[status]);
    return added ? LC_OK : lc_out_of_memory(error);
}

lc_status lc_check_conclusive(const cJSON *report, lc_error *error) {
    const lc_suite_tally tally = lc_tally_suite(report);
    if (tally.outcome != LC_OUTCOME_INCONCLUSIVE)
        return LC_OK;
    if (tally.nothing_ran)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "no case ran, which is not a pass");
    return lc_fail(error, LC_ERROR_INCOMPARABLE, "%d of the cases could not be judged",
                   tally.cases[LC_CASE_ERROR]);
}
