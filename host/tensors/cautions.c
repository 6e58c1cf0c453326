#include "host/tensors/cautions.h"

#include "golden/formats.h"
#include "host/case/suspicions.h"

/* Each is looked up among all of the other side's. */
#define MAX_CHECKED_TEXTS 1000

/* A port of zeros has a relative L2 error of 1. */
#define UNRELATED_L2 0.5

/* Text is not compared, but a record's may be a quoted number, or show that the inputs differ.
 * The metadata of safetensors and GGUF describes the writer. */
static void note_differing_text(const lc_dump *reference, const lc_dump *port,
                                lc_messages *warnings) {
    if (!reference || !port || reference->selected || port->selected ||
        lc_is_format(reference->format, LC_FORMAT_SAFETENSORS) ||
        lc_is_format(reference->format, LC_FORMAT_GGUF))
        return;
    for (size_t r = 0; r < reference->record_count && r < port->record_count; r++) {
        const lc_record *record = &reference->records[r];
        for (size_t i = 0; i < record->metadata_count && i < MAX_CHECKED_TEXTS; i++) {
            const lc_metadata *item = &record->metadata[i];
            const char *other = lc_record_metadata(&port->records[r], item->key);
            if (!other || strcmp(other, item->value) == 0)
                continue;
            lc_add_message(warnings,
                           "text is not part of the verdict, but '%s' differs: '%.60s' against "
                           "'%.60s'",
                           item->key, item->value, other);
            return;
        }
    }
}

static void note_loose_tolerances(lc_tensor_comparison *result) {
    const lc_tensor_result *worst = NULL;
    size_t count = 0;
    for (const lc_tensor_result *each = result->tensors;
         each < result->tensors + result->tensor_count; each++)
        if (each->passed && each->method != LC_RESCALED && each->rule.kind != LC_RULE_TOP_K &&
            each->state.reference_squares > 0 && each->relative_l2 > UNRELATED_L2 && count++ == 0)
            worst = each;
    if (worst)
        lc_add_message(&result->warnings,
                       "'%s' passes with a relative L2 error of %.2g, so its tolerance hardly "
                       "tests it; tensors like that: %zu",
                       worst->name, worst->relative_l2, count);
}

static void note_uncompared_tensors(lc_tensor_comparison *result) {
    const lc_tensor_result *first = NULL;
    size_t count = 0;
    for (const lc_tensor_result *each = result->tensors;
         each < result->tensors + result->tensor_count; each++)
        if (each->passed && each->count == 0 && lc_shape_count(&each->shape) > 0 && count++ == 0)
            first = each;
    if (first)
        lc_add_message(&result->warnings,
                       "'%s' has no valid rows, so none of its values met the reference's; tensors "
                       "like that: %zu",
                       first->name, count);
}

/* Two tensors of one file may well be meant, as with FILE:NAME on both sides. */
static void note_shared_data(const lc_keyed_set *reference, const lc_keyed_set *other,
                             lc_messages *warnings) {
    const bool is_one_file = lc_are_one_file(reference->dump, other->dump);
    bool meets_itself = false;
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < reference->count; i++) {
        const lc_keyed *item = &reference->items[i], *port = lc_find_key(other, item->key);
        meets_itself |= port && is_one_file && strcmp(item->tensor->name, port->tensor->name) == 0;
        if (port && lc_are_one_output(item->tensor, port->tensor) && count++ == 0)
            first = item->key;
    }
    lc_warn_of_shared_origin(meets_itself ? "file" : NULL, warnings);
    lc_warn_of_shared_outputs(first, count, warnings);
}

static void note_methods(lc_tensor_comparison *result) {
    size_t counts[LC_RESCALED + 1] = {0};
    for (size_t i = 0; i < result->tensor_count; i++)
        counts[result->tensors[i].method]++;
    if (counts[LC_CALIBRATED])
        lc_add_message(&result->warnings,
                       "%zu tensors were calibrated, as by GPTQ, so each group's error was "
                       "checked, but not each value's",
                       counts[LC_CALIBRATED]);
    if (counts[LC_RESCALED])
        lc_add_message(
            &result->warnings,
            "%zu tensors match only up to a factor for each row and column, as after AWQ or "
            "SmoothQuant. Whether those cancel between the tensors was not checked: compare logits",
            counts[LC_RESCALED]);
}

void lc_add_tensor_cautions(const lc_keyed_set *reference, const lc_keyed_set *port,
                            lc_tensor_comparison *result) {
    note_differing_text(reference->dump, port->dump, &result->warnings);
    note_loose_tolerances(result);
    note_uncompared_tensors(result);
    note_methods(result);
    note_shared_data(reference, port, &result->warnings);
}
