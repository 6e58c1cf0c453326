/* The public view of a comparison. */
#include "host/compare/result.h"

#include "core/memory.h"
#include "host/compare/per_token.h"
#include "host/strict.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lc_case_prefix_text lc_case_prefix(size_t index, size_t count) {
    lc_case_prefix_text prefix = {""};
    if (count > 1)
        snprintf(prefix.text, sizeof prefix.text, "case %zu: ", index);
    return prefix;
}

static void free_case(lc_case *result) {
    lc_messages_free(&result->failures);
    lc_messages_free(&result->warnings);
    free(result->prompt);
    free(result->rows);
    free(result->measures);
    free(result->vision.ids);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(result->top_k.tables[role]);
}

void lc_comparison_free(lc_comparison **result) {
    if (!result || !*result)
        return;
    lc_comparison *comparison = *result;
    for (size_t i = 0; i < comparison->case_count; i++)
        free_case(&comparison->cases[i]);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        free(comparison->labels[role]);
        free(comparison->tensors[role]);
        free(comparison->heads[role]);
    }
    free(comparison->cases);
    free((void *)comparison->overall.worst_first);
    lc_messages_free(&comparison->warnings);
    lc_tokenizer_close(comparison->tokenizer);
    free(comparison);
    *result = NULL;
}

bool lc_comparison_passed(const lc_comparison *result) {
    return result && result->passed;
}

bool lc_comparison_is_inconclusive(const lc_comparison *result) {
    return result && result->is_inconclusive;
}

size_t lc_comparison_case_count(const lc_comparison *result) {
    return result ? result->case_count : 0;
}

static lc_status find_case(const lc_comparison *result, size_t index, const lc_case **found,
                           lc_error *error) {
    if (!result || index >= result->case_count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "there is no case %zu", index);
    *found = &result->cases[index];
    return LC_OK;
}

lc_status lc_comparison_summary(const lc_comparison *result, size_t case_index,
                                lc_case_summary *summary, lc_error *error) {
    const lc_case *found = NULL;
    LC_TRY(find_case(result, case_index, &found, error));
    if (!summary || summary->size <= sizeof summary->size || summary->size > sizeof *summary)
        return lc_fail(error, LC_ERROR_ARGUMENT, "set the summary's size to its sizeof");
    const lc_case_summary whole = {
        .size = summary->size,
        .passed = found->passed,
        .rows = found->row_count,
        .vocab = found->vocab,
        .compared_rows = found->compared_rows,
        .max_kl = found->max_kl.value,
        .max_kl_row = found->max_kl.row,
        .mean_kl = found->mean_kl,
        .max_abs_diff = found->max_abs_diff.value,
    };
    memcpy(summary, &whole, whole.size);
    return LC_OK;
}

lc_status lc_comparison_per_token(const lc_comparison *result, size_t case_index, const char *name,
                                  double *values, size_t capacity, lc_error *error) {
    const lc_case *found = NULL;
    LC_TRY(find_case(result, case_index, &found, error));
    if (!name || !values || capacity < (size_t)found->row_count)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a name and room for %" PRId64 " values are needed", found->row_count);
    for (int array = 0; array < LC_PER_TOKEN_COUNT; array++) {
        if (strcmp(name, lc_per_token_name(array)) != 0)
            continue;
        for (int64_t i = 0; i < found->row_count; i++)
            values[i] = lc_per_token_value(array, &found->rows[i]);
        return LC_OK;
    }
    return lc_fail(error, LC_ERROR_ARGUMENT, "there is no per-token array '%s'", name);
}

lc_status lc_comparison_add_warning(lc_comparison *result, const char *text, lc_error *error) {
    if (!result || !text)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a result and a text are needed");
    lc_add_message(&result->warnings, "%s", text);
    return result->warnings.failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_comparison_check_strict(const lc_comparison *result, lc_error *error) {
    return result ? lc_check_strict(result->passed, &result->warnings, error)
                  : lc_fail(error, LC_ERROR_ARGUMENT, "a result is needed");
}
