#include "host/tensors/checkpoints.h"

#include "golden/llama/gguf_names.h"
#include "golden/llama/unconvert.h"

#include <inttypes.h>

/* Gemma 3's converter drops the embedding's rows that no token has. */
#define MAX_TRIMMED_ROWS 64

/* NULL for a dump of several cases, which is no checkpoint. */
static lc_record *record_of(lc_keyed_set *set) {
    return !set->dump ? &set->arrays : set->dump->record_count == 1 ? set->dump->records : NULL;
}

static bool is_converted(const lc_keyed_set *set, const lc_keyed_set *other) {
    return lc_is_gguf_model(set->dump) && !lc_is_gguf_model(other->dump) && !set->dump->selected;
}

static lc_status decode_side(lc_keyed_set *set, lc_keyed_set *other, lc_error *error) {
    set->decoding.twin = record_of(other);
    set->decoding.only = set->dump ? set->dump->selected : NULL;
    const lc_status status =
        record_of(set) ? lc_dequantise(record_of(set), &set->decoding, error) : LC_OK;
    if (status != LC_OK)
        lc_prefix_error(error, "%s", set->label);
    return status;
}

static void trim_embedding(const lc_record *gguf, lc_record *original, lc_messages *warnings) {
    if (strcmp(lc_record_metadata(gguf, "general.architecture"), "gemma3") != 0)
        return;
    for (lc_tensor *each = original->tensors; each < original->tensors + original->tensor_count;
         each++) {
        const lc_tensor *kept = lc_has_suffix(each->name, "embed_tokens.weight")
                                    ? lc_record_tensor(gguf, each->name)
                                    : NULL;
        const int64_t trimmed =
            kept && each->shape.rank == 2 ? each->shape.sizes[0] - kept->shape.sizes[0] : 0;
        if (trimmed <= 0 || trimmed > MAX_TRIMMED_ROWS)
            continue;
        each->shape.sizes[0] -= trimmed;
        lc_add_message(warnings, "the GGUF leaves out the last %" PRId64 " rows of '%s'", trimmed,
                       each->name);
    }
}

static lc_status unconvert_side(lc_keyed_set *set, lc_keyed_set *other, lc_messages *warnings,
                                lc_error *error) {
    if (!is_converted(set, other) || !record_of(other))
        return LC_OK;
    /* Their counterparts would pass for missing. */
    if (set->dump->left_out.count && set->dump->notes.count)
        return lc_fail(error, LC_ERROR_FORMAT, "%s", set->dump->notes.items[0]);
    LC_TRY(lc_dump_name_failure(
        set->dump, lc_unconvert(record_of(set), record_of(other), &set->decoding.parts, error),
        error));
    trim_embedding(record_of(set), record_of(other), warnings);
    return LC_OK;
}

lc_status lc_decode_sides(lc_keyed_set *reference, lc_keyed_set *port, lc_messages *warnings,
                          lc_error *error) {
    lc_quantiser *first = &reference->decoding.quantiser, *second = &port->decoding.quantiser;
    LC_TRY(lc_read_quantiser(reference->dump ? reference->dump->path : NULL, first, error));
    LC_TRY(lc_read_quantiser(port->dump ? port->dump->path : NULL, second, error));
    if (!lc_is_known_quantiser(first) && strcmp(first->name, second->name) == 0) {
        lc_add_message(warnings,
                       "the quantisation method '%s' is not known, so its codes and scales were "
                       "compared as they are stored",
                       first->name);
        return LC_OK;
    }
    LC_TRY(decode_side(reference, port, error));
    LC_TRY(decode_side(port, reference, error));
    LC_TRY(unconvert_side(reference, port, warnings, error));
    return unconvert_side(port, reference, warnings, error);
}

lc_absence lc_explain_absence(const lc_keyed_set *lacking, const lc_keyed_set *other,
                              const char *key) {
    if (!is_converted(lacking, other))
        return LC_MISSING;
    if (lc_is_projector_weight(key) != lc_is_gguf_projector(lacking->dump))
        return LC_IN_OTHER_FILE;
    return lc_find_gguf_names(key).count ? LC_MISSING : LC_NOT_MAPPED;
}
