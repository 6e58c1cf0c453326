/* Mistakes that strike a whole part of a model, as when a wrong prefix leaves it unloaded. */
#include "host/tensors/mistakes.h"

#include <stdlib.h>

#define SAMPLES 4096
#define FEWEST_SAMPLES 64
#define FEWEST_IN_A_SUBTREE 3

/* Standard errors within which a sample counts as drawn from a distribution. */
#define SURE 5

/* A constant of 0 or 1, or values around 0 with tails no heavier than a normal distribution's. */
static bool looks_initialised(const float *values, int64_t count, bool *is_constant) {
    double sum = 0, squares = 0, fourths = 0;
    *is_constant = values[0] == 0 || values[0] == 1;
    for (int64_t i = 0; i < count; i++) {
        const double square = (double)values[i] * values[i];
        *is_constant &= values[i] == values[0];
        sum += values[i];
        squares += square;
        fourths += square * square;
    }
    const double n = (double)count, kurtosis = n * fourths / (squares * squares);
    return *is_constant || (count >= FEWEST_SAMPLES && fabs(sum) < SURE * sqrt(squares) &&
                            kurtosis < 3 + SURE * sqrt(24 / n));
}

/* Values that are only shuffled look unrelated too, but keep their norm. */
static bool is_unrelated(const lc_tensor_result *tensor) {
    const double kept = tensor->port_encoding ? 0.05 : 1e-4;
    return fabs(tensor->cosine) < SURE / sqrt((double)tensor->count) &&
           fabs(tensor->state.port_squares / tensor->state.reference_squares - 1) > kept;
}

lc_status lc_find_never_loaded(const lc_keyed_set *port, lc_tensor_comparison *result,
                               lc_error *error) {
    for (lc_tensor_result *each = result->tensors; each < result->tensors + result->failed_count;
         each++) {
        const bool is_zero = each->state.port_squares == 0;
        const bool is_weight =
            lc_has_suffix(each->name, "weight") || lc_has_suffix(each->name, "bias");
        if (!each->was_compared || !each->count || !is_weight || (each->mistake.id && !is_zero))
            continue;
        float values[SAMPLES];
        const int64_t count = lc_min(each->count, SAMPLES);
        LC_TRY(lc_source_read_floats(&lc_find_key(port, each->name)->tensor->source,
                                     (each->count - count) / 2, count, values, error));
        bool is_constant;
        if (!looks_initialised(values, count, &is_constant))
            continue;
        if (is_constant && each->state.port_squares == values[0] * (double)each->count)
            lc_name_mistake(&each->mistake, "never-loaded", NAN,
                            "never loaded: every value is %g, as when it was initialised",
                            (double)values[0]);
        else if (!is_constant && is_unrelated(each))
            lc_name_mistake(
                &each->mistake, "never-loaded", NAN,
                "never loaded: it is unrelated to the reference, and looks freshly initialised");
    }
    return LC_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(lc_tensor_result *const *)a)->name, (*(lc_tensor_result *const *)b)->name);
}

/* How many from `first` on start with the same `length` bytes, if they are all that do and have one
 * mistake; else 0. */
static size_t count_alike(lc_tensor_result *const *sorted, size_t total, size_t first,
                          size_t length) {
    const lc_tensor_result *leader = sorted[first];
    if (first && strncmp(sorted[first - 1]->name, leader->name, length) == 0)
        return 0;
    size_t end = first;
    for (; end < total && strncmp(sorted[end]->name, leader->name, length) == 0; end++)
        if (!sorted[end]->mistake.id || strcmp(sorted[end]->mistake.id, leader->mistake.id) != 0)
            return 0;
    return end - first;
}

static lc_status add_subtree(lc_tensor_comparison *result, lc_tensor_result *const *members,
                             size_t count, size_t length, lc_error *error) {
    lc_subtree *subtrees = lc_grow(result->subtrees, result->subtree_count, sizeof *subtrees);
    if (!subtrees)
        return lc_out_of_memory(error);
    result->subtrees = subtrees;
    lc_subtree *added = &subtrees[result->subtree_count++];
    *added = (lc_subtree){strndup(members[0]->name, length), members[0]->mistake.id, count};
    for (size_t i = 0; i < count; i++)
        members[i]->is_in_subtree = true;
    return added->prefix ? LC_OK : lc_out_of_memory(error);
}

/* Tensors that pass are left out where they are as initialised, since they pass when unloaded too.
 */
lc_status lc_find_subtrees(lc_tensor_comparison *result, lc_error *error) {
    lc_tensor_result **sorted =
        lc_allocate((int64_t)result->tensor_count, sizeof(lc_tensor_result *));
    if (!sorted)
        return lc_out_of_memory(error);
    size_t total = 0;
    for (lc_tensor_result *each = result->tensors;
         result->failed_count && each < result->tensors + result->tensor_count; each++)
        if (!each->passed ||
            (each->state.port_squares != 0 && each->state.port_squares != (double)each->count))
            sorted[total++] = each;
    qsort(sorted, total, sizeof(lc_tensor_result *), compare_names);
    lc_status status = LC_OK;
    for (size_t i = 0; i < total && status == LC_OK; i++) {
        const char *name = sorted[i]->name;
        for (const char *dot = strchr(name, '.');
             dot && sorted[i]->mistake.id && !sorted[i]->is_in_subtree && status == LC_OK;
             dot = strchr(dot + 1, '.')) {
            const size_t length = (size_t)(dot - name),
                         count = count_alike(sorted, total, i, length + 1);
            if (count >= FEWEST_IN_A_SUBTREE)
                status = add_subtree(result, sorted + i, count, length, error);
        }
    }
    free(sorted);
    return status;
}
