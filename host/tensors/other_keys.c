/* Finds tensors that a conversion stored under the wrong key. */

#include "host/tensors/mistakes.h"

#include <stdio.h>
#include <stdlib.h>

/* Each search visits every key, so a checkpoint that is wrong throughout gets only so many. */
#define MAX_SEARCHES 2000

/* A few values that rule out nearly every wrong candidate without touching its file again. */
enum {
    MARKS = 4
};
typedef struct fingerprint {
    bool is_read;
    double marks[MARKS];
} fingerprint;

typedef struct search {
    const lc_keyed_set *reference;
    fingerprint *fingerprints;
    int searches;
} search;

static lc_status read_fingerprint(const lc_tensor *tensor, fingerprint *print, lc_error *error) {
    const int64_t count = lc_shape_count(&tensor->shape);
    for (int i = 0; i < MARKS && !print->is_read; i++)
        LC_TRY(lc_source_read_doubles(&tensor->source,
                                      (int64_t)((double)count * (0.13 + 0.237 * i)), 1,
                                      &print->marks[i], error));
    print->is_read = true;
    return LC_OK;
}

static lc_status is_copy_of(search *self, size_t candidate, const lc_tensor *port,
                            const fingerprint *own, bool *is_copy, lc_error *error) {
    const lc_tensor_pair pair = {self->reference->items[candidate].tensor, port};
    *is_copy = false;
    if (!lc_shapes_equal(&pair.reference->shape, &port->shape))
        return LC_OK;
    fingerprint *print = &self->fingerprints[candidate];
    LC_TRY(read_fingerprint(pair.reference, print, error));
    lc_agreement all = {lc_coarser_dtype(pair), .noise = lc_noise_of(pair, NULL)};
    for (int i = 0; i < MARKS; i++)
        if (!lc_may_agree(&all, print->marks[i], own->marks[i]))
            return LC_OK;
    if (all.errors > all.squares)
        return LC_OK;
    return lc_have_same_values(pair, is_copy, error);
}

/* *origin is for free(), or NULL. A key that nothing accounts for yet is the likelier one. */
static lc_status find_origin(search *self, const lc_keyed *port, char **origin, lc_error *error) {
    *origin = NULL;
    if (lc_shape_count(&port->tensor->shape) < 2 || self->searches++ >= MAX_SEARCHES)
        return LC_OK;
    fingerprint own = {0};
    LC_TRY(read_fingerprint(port->tensor, &own, error));
    for (int is_accounted_for = 0; is_accounted_for < 2; is_accounted_for++) {
        for (size_t i = 0; i < self->reference->count; i++) {
            lc_keyed *candidate = &self->reference->items[i];
            bool is_copy = false;
            if (candidate->is_accounted_for == is_accounted_for &&
                strcmp(candidate->key, port->key) != 0)
                LC_TRY(is_copy_of(self, i, port->tensor, &own, &is_copy, error));
            if (is_copy) {
                candidate->is_accounted_for = true;
                *origin = strdup(candidate->key);
                return *origin ? LC_OK : lc_out_of_memory(error);
            }
        }
    }
    return LC_OK;
}

static lc_status search_all(search *self, const lc_keyed_set *port, lc_tensor_comparison *result,
                            lc_error *error) {
    for (size_t i = 0; i < result->extra.count; i++) {
        lc_moved_key *moved = &result->moved[result->moved_count];
        LC_TRY(
            find_origin(self, lc_find_key(port, result->extra.items[i]), &moved->reference, error));
        moved->port = result->extra.items[i];
        result->moved_count += moved->reference != NULL;
    }
    for (size_t i = 0; i < result->tensor_count; i++) {
        lc_tensor_result *tensor = &result->tensors[i];
        lc_mistake *mistake = &tensor->mistake;
        if (tensor->passed || mistake->id || (tensor->was_compared && !tensor->state.bad))
            continue;
        LC_TRY(find_origin(self, lc_find_key(port, tensor->name), &mistake->other_key, error));
        if (mistake->other_key) {
            mistake->id = "other-key";
            mistake->value = NAN;
            snprintf(mistake->text, sizeof mistake->text,
                     "the same values under another key: these are the reference's '%s'",
                     mistake->other_key);
        }
    }
    return LC_OK;
}

lc_status lc_find_other_keys(const lc_keyed_set *reference, const lc_keyed_set *port,
                             lc_tensor_comparison *result, lc_error *error) {
    search self = {reference, lc_allocate((int64_t)reference->count, sizeof(fingerprint)), 0};
    result->moved = lc_allocate((int64_t)result->extra.count, sizeof *result->moved);
    const lc_status status = self.fingerprints && result->moved
                                 ? search_all(&self, port, result, error)
                                 : lc_out_of_memory(error);
    free(self.fingerprints);
    return status;
}
