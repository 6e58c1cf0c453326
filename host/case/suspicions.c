#include "host/case/suspicions.h"

#include "core/dtype.h"
#include "golden/io/file.h"
#include "golden/names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* A toy vocabulary with a long prompt stays below one of these. */
#define LEAST_TRANSPOSED_ROWS 256
#define LEAST_TRANSPOSED_RATIO 8

static bool are_one_path(const char *path, const char *other) {
    struct stat first;
    struct stat second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool lc_are_one_file(const lc_dump *dump, const lc_dump *other) {
    if (!dump || !other || !dump->format || !other->format)
        return false;
    if (dump->part && other->part && strcmp(dump->part, other->part) != 0)
        return false;
    /* A folder may hold just the other side's file, or links to all of its files. */
    bool has_same_files = dump->file_count && dump->file_count == other->file_count;
    for (size_t i = 0; has_same_files && i < dump->file_count; i++)
        has_same_files = are_one_path(dump->files[i]->path, other->files[i]->path);
    return has_same_files || are_one_path(dump->path, other->path);
}

bool lc_are_one_output(const lc_tensor *tensor, const lc_tensor *other) {
    if (!tensor->source.data || tensor->source.data != other->source.data)
        return false;
    const lc_name_kind kind = lc_kind_of(tensor->name);
    return (kind == LC_KIND_ACTIVATION || kind == LC_KIND_OUTPUT) &&
           lc_dtype_is_float(tensor->source.dtype) && lc_shape_count(&tensor->shape) > 0;
}

/* Not that of `logits`, whose place a check may have given to a projection. */
static const void *address_of_rows(const lc_side *side, size_t index) {
    const lc_tensor *tensor = side->sequences[index].tensor;
    return tensor ? tensor->source.data : side->array.data;
}

static const char *name_of_rows(const lc_side *side) {
    const lc_tensor *tensor = side->sequence_count ? side->sequences->tensor : NULL;
    return tensor ? tensor->name : side->dump->selected ? side->dump->selected : "";
}

const char *lc_shared_origin(const lc_side *side, const lc_side *other) {
    if (lc_are_one_file(side->dump, other->dump))
        return strcmp(name_of_rows(side), name_of_rows(other)) == 0 ? "file" : NULL;
    for (size_t i = 0; i < side->sequence_count && i < other->sequence_count; i++)
        if (address_of_rows(side, i) && address_of_rows(side, i) == address_of_rows(other, i))
            return "array";
    return NULL;
}

void lc_warn_of_shared_origin(const char *origin, lc_messages *warnings) {
    if (origin)
        lc_add_message(warnings, "the golden and the port are the same %s", origin);
}

void lc_warn_of_shared_outputs(const char *first_name, size_t count, lc_messages *warnings) {
    if (count)
        lc_add_message(warnings,
                       "'%s' is the same array on both sides, so it could not differ; tensors like "
                       "that: %zu",
                       first_name, count);
}

static bool holds_output(const lc_record *record, const lc_tensor *tensor) {
    for (size_t i = 0; i < record->tensor_count; i++)
        if (*record->tensors[i].name && lc_are_one_output(tensor, &record->tensors[i]))
            return true;
    return false;
}

void lc_warn_of_shared_activations(const lc_side *golden, const lc_side *port,
                                   lc_messages *warnings) {
    if (golden->is_file || port->is_file)
        return;
    const char *first = NULL;
    size_t count = 0;
    for (size_t r = 0; r < golden->dump->record_count && r < port->dump->record_count; r++) {
        const lc_record *record = &golden->dump->records[r];
        for (size_t i = 0; i < record->tensor_count; i++) {
            const lc_tensor *tensor = &record->tensors[i];
            if (*tensor->name && lc_kind_of(tensor->name) == LC_KIND_ACTIVATION &&
                holds_output(&port->dump->records[r], tensor) && count++ == 0)
                first = tensor->name;
        }
    }
    lc_warn_of_shared_outputs(first, count, warnings);
}

/* Padding is one token over and over, and a prompt is not. */
static bool is_inverted(const int64_t *mask, const int64_t *tokens, int64_t count) {
    int64_t firsts[2] = {-1, -1}, counts[2] = {0};
    bool varies[2] = {false};
    for (int64_t i = 0; i < count && tokens; i++) {
        const bool is_kept = mask[i] != 0;
        firsts[is_kept] = counts[is_kept]++ ? firsts[is_kept] : tokens[i];
        varies[is_kept] |= tokens[i] != firsts[is_kept];
    }
    return varies[false] && !varies[true] && counts[true] > 0;
}

static void warn_of_mask(const char *owner, lc_messages *warnings) {
    lc_add_message(warnings,
                   "the %sattention_mask looks inverted: the rows that it keeps all have one "
                   "token. It must be 1 for a token and 0 for padding",
                   owner);
}

void lc_warn_of_prompt(const lc_prompt *prompt, lc_messages *warnings) {
    for (int64_t entry = 0; prompt->attention_mask && entry < prompt->batch; entry++) {
        const int64_t start = entry * prompt->length;
        if (is_inverted(prompt->attention_mask + start, prompt->tokens + start, prompt->length)) {
            warn_of_mask("", warnings);
            return;
        }
    }
}

/* A side without tokens is held against the other's, if its mask is as long as they are. */
static bool has_inverted_mask(const lc_sequence *own, const lc_sequence *other) {
    const lc_sequence *prompt = !own->tokens && other->token_count == own->mask_count ? other : own;
    return is_inverted(own->attention_mask, prompt->tokens,
                       lc_min(own->mask_count, prompt->token_count));
}

static bool looks_transposed(const lc_sequence *sequence) {
    const lc_rows *rows = &sequence->logits;
    return sequence->content != LC_HIDDEN_STATES && sequence->content != LC_LISTED_TOKENS &&
           (!sequence->tokens || sequence->token_count == rows->columns) &&
           rows->count >= LEAST_TRANSPOSED_ROWS &&
           rows->count / LEAST_TRANSPOSED_RATIO > rows->columns;
}

void lc_warn_of_layout(const lc_sequence *golden, const lc_sequence *port, lc_messages *warnings) {
    if (has_inverted_mask(golden, port))
        warn_of_mask("", warnings);
    else if (has_inverted_mask(port, golden))
        warn_of_mask("port's ", warnings);
    const lc_sequence *odd = looks_transposed(golden) ? golden : port;
    if (looks_transposed(odd))
        lc_add_message(warnings,
                       "%s%" PRId64 " rows for a vocabulary of %" PRId64
                       " look transposed; logits are [T, V]",
                       odd == golden ? "" : "the port's ", odd->logits.count, odd->logits.columns);
}
