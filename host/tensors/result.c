#include "host/tensors/result.h"

#include "host/strict.h"

#include <stdlib.h>

void lc_tensor_comparison_free(lc_tensor_comparison **result) {
    if (!result || !*result)
        return;
    lc_tensor_comparison *self = *result;
    for (size_t i = 0; i < self->tensor_count; i++) {
        free(self->tensors[i].name);
        free(self->tensors[i].mistake.other_key);
    }
    for (size_t i = 0; i < self->moved_count; i++)
        free(self->moved[i].reference);
    lc_messages_free(&self->missing);
    lc_messages_free(&self->extra);
    lc_messages_free(&self->unreadable);
    lc_messages_free(&self->warnings);
    for (size_t i = 0; i < self->subtree_count; i++)
        free(self->subtrees[i].prefix);
    free(self->subtrees);
    free(self->moved);
    free(self->tensors);
    free(self->reference_label);
    free(self->port_label);
    free(self);
    *result = NULL;
}

bool lc_tensor_comparison_passed(const lc_tensor_comparison *result) {
    return result && result->passed;
}

lc_status lc_tensor_comparison_add_warning(lc_tensor_comparison *result, const char *text,
                                           lc_error *error) {
    if (!result || !text)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a result and a text are needed");
    lc_add_message(&result->warnings, "%s", text);
    return result->warnings.failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_tensor_comparison_check_strict(const lc_tensor_comparison *result, lc_error *error) {
    return result ? lc_check_strict(result->passed, &result->warnings, error)
                  : lc_fail(error, LC_ERROR_ARGUMENT, "a result is needed");
}
