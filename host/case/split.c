/* Splits a side's records into prompts: finds the rows, the batch, and each entry's tokens. */
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/names.h"
#include "host/case/side.h"

#include <inttypes.h>
#include <stdlib.h>

/* A record's rows of logits, before they are dealt out to its entries. */
typedef struct record_rows {
    const lc_tensor *tensor;
    lc_row_content content;
    lc_rows first_block;
    int64_t block_count, block_stride;
} record_rows;

/* How a record's rows belong to the entries of its batch. */
typedef struct batch {
    int64_t entry_count;
    int64_t row_count; /* of all entries; 0 where nothing says */
    const char *runs;  /* the `row_entries` metadata, or NULL for equal blocks */
} batch;

static lc_row_content content_of(const lc_tensor *tensor) {
    const lc_name name = lc_name_of(tensor->name);
    return name == LC_NAME_LOGITS          ? LC_LOGITS
           : name == LC_NAME_HIDDEN_STATES ? LC_HIDDEN_STATES
           : name == LC_NAME_TOP_LOGPROBS  ? LC_LISTED_TOKENS
                                           : LC_UNNAMED_ROWS;
}

static lc_status pick_tensor(const lc_dump *dump, const lc_record *record, lc_wanted_rows wanted,
                             const lc_tensor **tensor, lc_error *error) {
    const char *const names[] = {lc_name_text(LC_NAME_LOGITS), lc_name_text(LC_NAME_HIDDEN_STATES),
                                 lc_name_text(LC_NAME_TOP_LOGPROBS), NULL};
    if (wanted == LC_ANY_ROWS || dump->selected) {
        LC_TRY(lc_dump_pick(dump, record, names, tensor, error));
        const lc_name_kind kind = lc_kind_of((*tensor)->name);
        return dump->selected || kind == LC_KIND_OUTPUT || kind == LC_KIND_ACTIVATION ||
                       !lc_dtype_is_float((*tensor)->source.dtype)
                   ? LC_OK
                   : lc_fail(error, LC_ERROR_INCOMPARABLE,
                             "it holds '%s' and no logits; `logitcheck diagnose` and `logitcheck "
                             "tensors` compare that",
                             (*tensor)->name);
    }
    *tensor = lc_record_tensor(record, LC_UNNAMED);
    for (size_t i = LC_COUNT_OF(names) - 1; i-- > 0;) {
        const lc_tensor *found = lc_record_tensor(record, names[i]);
        if (found && (wanted == LC_NAMED_ROWS || content_of(found) != LC_HIDDEN_STATES))
            *tensor = found;
    }
    return LC_OK;
}

static lc_status find_rows(const lc_side *side, const lc_record *record, lc_wanted_rows wanted,
                           record_rows *rows, lc_error *error) {
    const lc_logits *array = &side->array;
    *rows = (record_rows){.block_count = 1};
    if (array->data) {
        *rows =
            (record_rows){NULL,
                          array->dump ? LC_LOGITS : LC_UNNAMED_ROWS,
                          {&side->array_source, 0, array->row_stride, array->rows, array->vocab},
                          array->batch,
                          array->batch_stride};
        return LC_OK;
    }
    const lc_tensor *tensor = NULL;
    LC_TRY(pick_tensor(side->dump, record, wanted, &tensor, error));
    if (!tensor)
        return LC_OK;
    const int rank = tensor->shape.rank;
    const lc_dtype dtype = tensor->source.dtype;
    if (!lc_dtype_is_float(dtype) || dtype == LC_DTYPE_C64_PARTS || rank < 1 || rank > 3)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "'%s' is %s %s, but logits are floats of shape [V], [T, V] or [B, T, V]",
                       tensor->name, lc_dtype_name(dtype), lc_describe_shape(&tensor->shape).text);
    const int64_t *sizes = tensor->shape.sizes, vocab = sizes[rank - 1];
    const int64_t count = rank > 1 ? sizes[rank - 2] : 1;
    *rows = (record_rows){tensor,
                          content_of(tensor),
                          {&tensor->source, 0, vocab, count, vocab},
                          rank > 2 ? sizes[0] : 1,
                          count * vocab};
    return LC_OK;
}

static lc_status check_rows(const record_rows *rows, lc_error *error) {
    const lc_rows *block = &rows->first_block;
    if (block->columns > LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "a vocabulary of %" PRId64 " exceeds the vocabulary limit of 2^24",
                       block->columns);
    if (rows->content != LC_NO_ROWS && !(rows->block_count && block->count && block->columns))
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "the logits are empty: nothing to compare");
    return LC_OK;
}

/* Reads one ENTRYxCOUNT, and gives the text after it. NULL when there is no such run. */
static const char *read_run(const char *text, int64_t *entry, int64_t *count) {
    const char *const end = text + strcspn(text, ",");
    text = lc_parse_integer(text, end, entry);
    if (!text || *text != 'x' || lc_parse_integer(text + 1, end, count) != end || *entry < 0 ||
        *count < 1 || *count > INT32_MAX)
        return NULL;
    return *end ? end + 1 : end;
}

/* Entries are numbered in the order in which they first appear, so none is without rows. */
static lc_status count_runs(batch *found, lc_error *error) {
    const int64_t expected = found->row_count;
    found->entry_count = found->row_count = 0;
    for (const char *text = found->runs; *text;) {
        int64_t entry, count;
        if (!(text = read_run(text, &entry, &count)) || entry > found->entry_count)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "the metadata 'row_entries' is not a list of runs such as 0x40,1x40");
        found->entry_count = lc_max(found->entry_count, entry + 1);
        found->row_count += count;
    }
    if (found->row_count == expected)
        return LC_OK;
    return lc_fail(error, LC_ERROR_FORMAT,
                   "the metadata 'row_entries' lists %" PRId64 " rows, but there are %" PRId64,
                   found->row_count, expected);
}

static const lc_tensor *tokens_or_mask(const lc_record *record) {
    const lc_tensor *tokens = lc_record_named(record, LC_NAME_TOKENS);
    return tokens ? tokens : lc_record_named(record, LC_NAME_ATTENTION_MASK);
}

static lc_status find_batch(const lc_record *record, const record_rows *rows, batch *found,
                            lc_error *error) {
    const lc_tensor *tokens = tokens_or_mask(record);
    const int64_t token_count = tokens ? lc_shape_count(&tokens->shape) : 0;
    *found =
        (batch){rows->block_count,
                rows->content ? rows->block_count * rows->first_block.count : token_count, NULL};
    if (rows->block_count > 1 || !found->row_count)
        return LC_OK;
    const char *runs = lc_record_metadata(record, "row_entries");
    if (runs && *runs) {
        found->runs = runs;
        return count_runs(found, error);
    }
    if (tokens && tokens->shape.rank == 2 && token_count == found->row_count &&
        (!rows->tensor || rows->tensor->shape.rank < 3))
        found->entry_count = tokens->shape.sizes[0];
    return LC_OK;
}

/* Whatever is wrong with the other side is reported when that is split. */
static void borrow_batch(const lc_side *side, const lc_side *other, size_t index,
                         lc_wanted_rows wanted, batch *own) {
    if (own->entry_count > 1 || !other || other->dump->record_count != side->dump->record_count)
        return;
    const lc_record *twin = &other->dump->records[index];
    record_rows rows;
    batch theirs;
    if (find_rows(other, twin, wanted, &rows, NULL) == LC_OK && check_rows(&rows, NULL) == LC_OK &&
        find_batch(twin, &rows, &theirs, NULL) == LC_OK && theirs.entry_count > 1 &&
        (own->row_count == theirs.row_count || own->row_count == 0))
        *own = theirs;
}

static lc_status deal_out_rows(const batch *entries, lc_sequence *sequences, lc_error *error) {
    int64_t row = 0, entry = 0, count = 0;
    for (const char *text = entries->runs; *text; sequences[entry].own_row_count += count)
        text = read_run(text, &entry, &count);
    for (lc_sequence *each = sequences; each < sequences + entries->entry_count; each++) {
        if (!(each->own_rows = lc_allocate(each->own_row_count, sizeof *each->own_rows)))
            return lc_out_of_memory(error);
        each->own_row_count = 0;
    }
    for (const char *text = entries->runs; *text;)
        for (text = read_run(text, &entry, &count); count > 0; count--)
            sequences[entry].own_rows[sequences[entry].own_row_count++] = row++;
    return LC_OK;
}

static lc_status take_logits(const record_rows *rows, lc_sequence *sequence, lc_error *error) {
    lc_rows *own = &sequence->logits;
    *own = rows->first_block;
    sequence->content = rows->content;
    sequence->tensor = rows->tensor;
    if (rows->content == LC_NO_ROWS)
        return LC_OK;
    if (rows->block_count > 1) {
        own->first = sequence->entry * rows->block_stride;
        return LC_OK;
    }
    const int64_t *listed = sequence->own_rows;
    own->count = listed ? sequence->own_row_count : own->count / sequence->entry_count;
    own->first = (listed ? listed[0] : sequence->entry * own->count) * own->stride;
    if (!listed || listed[own->count - 1] - listed[0] == own->count - 1)
        return LC_OK;
    lc_view *view = sequence->gathered = lc_allocate(1, sizeof *view);
    if (!view)
        return lc_out_of_memory(error);
    const lc_matrix matrix = {own->source, LC_AS_STORED, .width = own->columns,
                              .stride = own->stride};
    lc_open_view(view, NULL, &matrix, listed, own->count);
    *own = (lc_rows){&view->tensor.source, 0, own->columns, own->count, own->columns};
    return LC_OK;
}

/* Whether the tensor is [T] or [B, T] for this batch, or flat with a number for each of its rows.
 */
static bool fits_batch(const lc_tensor *tensor, const batch *entries) {
    const lc_shape *shape = &tensor->shape;
    const int64_t blocks = shape->rank == 2 ? shape->sizes[0] : 1;
    return shape->rank <= 2 && ((blocks == entries->entry_count && !entries->runs) ||
                                (blocks == 1 && lc_shape_count(shape) == entries->row_count));
}

/* Gives each sequence its share of the tokens, or of the mask. */
static lc_status take_integers(lc_name name, const batch *entries, lc_sequence *sequences,
                               lc_error *error) {
    const lc_tensor *tensor = lc_record_named(sequences->record, name);
    if (!tensor)
        return LC_OK;
    if (!fits_batch(tensor, entries))
        return lc_fail(error, LC_ERROR_FORMAT, "'%s' has shape %s, which does not fit %s%s",
                       tensor->name, lc_describe_shape(&tensor->shape).text,
                       sequences->tensor ? "logits of " : "the other arrays",
                       sequences->tensor ? lc_describe_shape(&sequences->tensor->shape).text : "");
    int64_t *all;
    LC_TRY(lc_tensor_read_integers(tensor, &all, error));
    const int64_t count = lc_shape_count(&tensor->shape), block = count / entries->entry_count;
    lc_status status = LC_OK;
    /* An additive mask has 0 for the real tokens, so reading it as ours would drop just those. */
    for (int64_t i = 0; name == LC_NAME_ATTENTION_MASK && i < count && status == LC_OK; i++)
        if (all[i] < 0)
            status = lc_fail(error, LC_ERROR_FORMAT,
                             "%s must be 0 for padding and 1 for a token, but entry %" PRId64
                             " is %" PRId64,
                             tensor->name, i, all[i]);
    for (lc_sequence *each = sequences; each < sequences + entries->entry_count && status == LC_OK;
         each++) {
        const int64_t own_count = each->own_rows ? each->own_row_count : block;
        int64_t *own = lc_allocate(own_count, sizeof *own);
        for (int64_t i = 0; own && i < own_count; i++)
            own[i] = all[each->own_rows ? each->own_rows[i] : each->entry * block + i];
        *(name == LC_NAME_TOKENS ? &each->tokens : &each->attention_mask) = own;
        *(name == LC_NAME_TOKENS ? &each->token_count : &each->mask_count) = own_count;
        status = own ? LC_OK : lc_out_of_memory(error);
    }
    free(all);
    return status;
}

/* False when the record has the key, and its value is no count. */
static bool read_count(const lc_record *record, const char *key, int64_t *count) {
    const char *text = lc_record_metadata(record, key);
    const char *end = text ? text + strlen(text) : NULL;
    if (!text || (lc_parse_integer(text, end, count) == end && *count >= 0 && *count <= INT32_MAX))
        return true;
    *count = 0;
    return false;
}

static lc_status read_starts(lc_sequence *sequence, lc_error *error) {
    /* It only sorts rows into kinds, so a value that makes no sense does no harm. */
    (void)read_count(sequence->record, "prefill_rows", &sequence->prefill_rows);
    if (sequence->own_rows) { /* Then it counts the rows of all entries. */
        int64_t own = 0;
        while (own < sequence->own_row_count && sequence->own_rows[own] < sequence->prefill_rows)
            own++;
        sequence->prefill_rows = own;
    }
    /* Without them, more is asked of a port, never less. */
    (void)read_count(sequence->record, LC_PROMPT_TOKENS_KEY, &sequence->prompt_tokens);
    (void)read_count(sequence->record, LC_LOGPROB_RANGE_KEY, &sequence->logprob_range);
    const bool is_count = read_count(sequence->record, LC_FIRST_ROW_KEY, &sequence->first_row);
    const int64_t spare_tokens = sequence->token_count - sequence->logits.count;
    const bool has_only_own_tokens = !sequence->content || spare_tokens == 0 || spare_tokens == 1;
    if (is_count && (!sequence->tokens || !sequence->first_row || has_only_own_tokens ||
                     sequence->first_row < sequence->token_count))
        return LC_OK;
    return lc_fail(error, LC_ERROR_FORMAT,
                   "the metadata 'first_row' is not the position of a token");
}

static lc_status split_record(lc_side *side, const lc_side *other, size_t index,
                              lc_wanted_rows wanted, lc_error *error) {
    const lc_record *record = &side->dump->records[index];
    record_rows rows;
    batch entries;
    LC_TRY(find_rows(side, record, wanted, &rows, error));
    LC_TRY(check_rows(&rows, error));
    LC_TRY(find_batch(record, &rows, &entries, error));
    borrow_batch(side, other, index, wanted, &entries);
    for (int64_t entry = 0; entry < entries.entry_count; entry++) {
        lc_sequence *grown = lc_grow(side->sequences, side->sequence_count, sizeof *grown);
        if (!grown)
            return lc_out_of_memory(error);
        side->sequences = grown;
        grown[side->sequence_count++] = (lc_sequence){.dump = side->dump,
                                                      .record = record,
                                                      .entry = entry,
                                                      .entry_count = entries.entry_count,
                                                      .record_row_count = entries.row_count};
    }
    lc_sequence *sequences = side->sequences + side->sequence_count - entries.entry_count;
    if (entries.runs)
        LC_TRY(deal_out_rows(&entries, sequences, error));
    for (int64_t entry = 0; entry < entries.entry_count; entry++)
        LC_TRY(take_logits(&rows, &sequences[entry], error));
    LC_TRY(take_integers(LC_NAME_TOKENS, &entries, sequences, error));
    LC_TRY(take_integers(LC_NAME_ATTENTION_MASK, &entries, sequences, error));
    for (int64_t entry = 0; entry < entries.entry_count; entry++)
        LC_TRY(read_starts(&sequences[entry], error));
    return LC_OK;
}

lc_status lc_split_side(lc_side *side, const lc_side *other, lc_wanted_rows wanted,
                        lc_error *error) {
    const lc_dump *dump = side->dump;
    for (size_t i = 0; i < dump->record_count; i++) {
        const lc_status status = split_record(side, other, i, wanted, error);
        if (status == LC_OK)
            continue;
        if (error && strncmp(error->message, dump->path, strlen(dump->path)) == 0)
            return status; /* a failed read has named the place */
        if (dump->record_count > 1)
            lc_prefix_error(error, "record %zu", i);
        lc_prefix_error(error, "%s", side->label);
        return status;
    }
    return LC_OK;
}
