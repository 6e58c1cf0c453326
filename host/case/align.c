#include "host/case/align.h"

#include "core/decimal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The positions of a sequence that take part, in order. */
typedef struct positions {
    const lc_sequence *sequence;
    int64_t *at;
    int64_t count;
    int64_t origin; /* added to the positions in messages */
} positions;

/* A lone row beside a whole prompt is the prediction after its last token. */
static bool holds_last_row_only(const lc_sequence *sequence) {
    return sequence->logits.count == 1 && sequence->token_count > 1;
}

static int64_t position_count(const lc_sequence *sequence) {
    return holds_last_row_only(sequence) ? sequence->token_count : sequence->logits.count;
}

static bool is_kept(const lc_sequence *sequence, int64_t position) {
    return position >= sequence->mask_count || sequence->attention_mask[position] != 0;
}

static int64_t kept_count(const lc_sequence *sequence) {
    int64_t count = 0;
    for (int64_t position = 0; position < position_count(sequence); position++)
        count += is_kept(sequence, position);
    return count;
}

/* Lists the positions of `sequence` that the mask of `padded_like` keeps. */
static lc_status list_positions(const lc_sequence *sequence, const lc_sequence *padded_like,
                                positions *list, lc_error *error) {
    list->sequence = sequence;
    list->at = lc_allocate(position_count(sequence), sizeof *list->at);
    if (!list->at)
        return lc_out_of_memory(error);
    for (int64_t position = 0; position < position_count(sequence); position++)
        if (is_kept(padded_like, position))
            list->at[list->count++] = position;
    return LC_OK;
}

static bool has_token(const positions *list, int64_t index) {
    return index < list->count && list->at[index] < list->sequence->token_count;
}

static int64_t token_at(const positions *list, int64_t index) {
    return has_token(list, index) ? list->sequence->tokens[list->at[index]] : -1;
}

/* The row of logits at a listed position, or -1. */
static int64_t row_at(const positions *list, int64_t index) {
    if (index >= list->count)
        return -1;
    if (holds_last_row_only(list->sequence))
        return index == list->count - 1 ? 0 : -1;
    return list->at[index];
}

static lc_status check_golden(const lc_sequence *golden, lc_error *error) {
    const int64_t length = position_count(golden);
    /* Generation leaves one token more than rows: the last one was never fed back. */
    if (golden->tokens && golden->token_count != length && golden->token_count != length + 1)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the golden has %" PRId64 " rows of logits for %" PRId64 " tokens",
                       golden->logits.count, golden->token_count);
    if (golden->attention_mask && golden->mask_count != length &&
        golden->mask_count != golden->token_count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the golden has %" PRId64
                       " rows of logits for an attention_mask of %" PRId64,
                       golden->logits.count, golden->mask_count);
    return LC_OK;
}

/* Whose attention mask says where the port's padding is. */
static const lc_sequence *port_padding(const lc_sequence *golden, const lc_sequence *port,
                                       int64_t token_size, lc_messages *warnings) {
    const int64_t length = position_count(golden);
    const bool is_cut_to_size = !port->attention_mask && position_count(port) == token_size &&
                                token_size != kept_count(golden);
    if (position_count(port) < length && !is_cut_to_size)
        return port;
    if (!port->attention_mask) {
        if (!is_kept(golden, 0) && !port->tokens)
            lc_add_message(warnings, "the port has no attention_mask and was taken to be padded "
                                     "on the left like the golden");
        return golden;
    }
    if (golden->attention_mask || kept_count(port) >= length)
        return port;
    lc_add_message(warnings, "only the port has an attention_mask; rows that it calls padding "
                             "were compared all the same");
    return golden;
}

static int64_t token_after(const positions *list, int64_t index) {
    const lc_sequence *sequence = list->sequence;
    const int64_t end = position_count(sequence);
    if (index + 1 < list->count)
        return token_at(list, index + 1);
    return index + 1 == list->count && end < sequence->token_count && is_kept(sequence, end)
               ? sequence->tokens[end]
               : -1;
}

static void report_tokens(int64_t position, int64_t golden, int64_t port, lc_case *result) {
    lc_add_message(&result->failures,
                   "tokens differ at position %" PRId64 ": the golden has %" PRId64
                   ", the port %" PRId64,
                   position, golden, port);
}

static void compare_tokens(const positions *golden, const positions *port, int64_t needed,
                           lc_case *result) {
    if (!golden->sequence->tokens || !port->sequence->tokens)
        return;
    for (int64_t i = 0; i < lc_min(golden->count, port->count); i++) {
        if (!has_token(port, i) && i >= needed)
            return;
        if (has_token(port, i) && token_at(golden, i) == token_at(port, i))
            continue;
        if (has_token(port, i))
            report_tokens(golden->origin + golden->at[i], token_at(golden, i), token_at(port, i),
                          result);
        else
            lc_add_message(&result->failures,
                           "tokens differ at position %" PRId64 ": the port's tokens end there",
                           golden->origin + golden->at[i]);
        return;
    }
    const int64_t golden_last = token_after(golden, golden->count - 1);
    const int64_t port_last = token_after(port, golden->count - 1);
    if (golden_last >= 0 && port_last >= 0 && golden_last != port_last)
        report_tokens(golden->origin + position_count(golden->sequence), golden_last, port_last,
                      result);
}

static void pair_rows(const positions *golden, const positions *port,
                      const lc_compare_options *options, lc_case *result, lc_messages *warnings) {
    const positions *with_tokens = golden->sequence->tokens ? golden : port;
    const bool both_lone = result->row_count == 1 && port->sequence->logits.count == 1 &&
                           !(golden->sequence->tokens && port->sequence->tokens);
    int64_t needed = 0;
    int64_t missing = 0;
    result->padding_rows = result->row_count;
    for (int64_t i = 0; i < golden->count; i++) {
        if (row_at(golden, i) < 0)
            continue;
        lc_row *row = &result->rows[row_at(golden, i)];
        const int64_t token_index = both_lone ? lc_max(with_tokens->count - 1, 0) : i;
        row->token = token_at(with_tokens, token_index);
        row->next_token = token_after(with_tokens, token_index);
        result->padding_rows--;
        if ((options->skip_first_token && i == 0) ||
            (options->token_size != LC_UNSET && golden->at[i] >= options->token_size))
            continue;
        row->port_row = both_lone ? 0 : row_at(port, i);
        missing += row->port_row < 0;
        needed = i + 1;
    }
    compare_tokens(golden, port, needed, result);
    if (missing)
        lc_add_message(&result->failures,
                       "too few rows: the port lacks %" PRId64 " of the golden's %" PRId64, missing,
                       result->row_count - result->padding_rows);
    else if (port->count > golden->count && !both_lone)
        lc_add_message(warnings, "the port has %" PRId64 " extra rows, which were ignored%s",
                       port->count - golden->count,
                       golden->count == 1 && !golden->sequence->tokens
                           ? "; if the golden is a prompt's last row, give its --tokens"
                           : "");
}

static lc_status align(const lc_sequence *golden, const lc_sequence *port, int64_t origin,
                       const lc_compare_options *options, lc_case *result, lc_messages *warnings,
                       lc_error *error) {
    LC_TRY(check_golden(golden, error));
    positions golden_list = {.origin = origin};
    positions port_list = {0};
    lc_status status = list_positions(golden, golden, &golden_list, error);
    if (status == LC_OK)
        status = list_positions(port, port_padding(golden, port, options->token_size, warnings),
                                &port_list, error);
    if (status == LC_OK)
        pair_rows(&golden_list, &port_list, options, result, warnings);
    free(golden_list.at);
    free(port_list.at);
    return status;
}

/* The position of row 0 among the tokens, for a file that lacks the rows before it. */
static lc_status read_first_row(const lc_sequence *sequence, int64_t *first_row, lc_error *error) {
    const char *text = sequence->record ? lc_record_metadata(sequence->record, "first_row") : NULL;
    *first_row = 0;
    if (!text)
        return LC_OK;
    const char *end = text + strlen(text);
    if (lc_parse_integer(text, end, first_row) != end || *first_row < 0 || *first_row > INT32_MAX ||
        (sequence->tokens && *first_row >= sequence->token_count))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the metadata 'first_row' is not the position of a token");
    return LC_OK;
}

/* The rows have been computed from the tokens before them too. */
static void compare_context(const lc_sequence *golden, const lc_sequence *port, int64_t length,
                            lc_case *result, lc_messages *warnings) {
    if (!golden->tokens || !port->tokens)
        return;
    if (port->token_count > 0 && golden->tokens[0] != port->tokens[0])
        lc_add_message(warnings, "the first tokens differ, which is right only if the port has the "
                                 "BOS token that llama.cpp puts there without recording it");
    for (int64_t i = 1; i < lc_min(length, port->token_count); i++) {
        if (golden->tokens[i] != port->tokens[i]) {
            report_tokens(i, golden->tokens[i], port->tokens[i], result);
            return;
        }
    }
}

/* A view without the first tokens and rows. Rows are paired by position, so it has no mask. */
static lc_sequence tail_of(const lc_sequence *sequence, int64_t tokens, int64_t rows) {
    lc_sequence tail = {.logits = sequence->logits, .record = sequence->record};
    tail.logits.count = lc_max(tail.logits.count - rows, 0);
    if (sequence->tokens) {
        tokens = lc_min(tokens, sequence->token_count);
        tail.tokens = sequence->tokens + tokens;
        tail.token_count = sequence->token_count - tokens;
    }
    if (holds_last_row_only(&tail))
        tail.token_count = 1;
    return tail;
}

lc_status lc_align_rows(const lc_sequence *golden, const lc_sequence *port,
                        const lc_compare_options *options, lc_case *result, lc_messages *warnings,
                        lc_error *error) {
    int64_t first, port_first;
    LC_TRY(read_first_row(golden, &first, error));
    LC_TRY(read_first_row(port, &port_first, error));
    if (port_first > first) {
        lc_add_message(&result->failures,
                       "too few rows: the port's start at position %" PRId64
                       ", the golden's at %" PRId64,
                       port_first, first);
        return LC_OK;
    }
    if (first == 0)
        return align(golden, port, 0, options, result, warnings, error);

    /* A port with just as many rows holds the same ones, with all tokens or only theirs. */
    const int64_t rows = golden->logits.count;
    const bool holds_same_rows = port_first == 0 && port->logits.count == rows;
    const bool has_context = !holds_same_rows || port->token_count >= first + rows;
    const int64_t skipped = holds_same_rows ? 0 : first - port_first;
    const lc_sequence golden_tail = tail_of(golden, first, 0);
    lc_sequence port_tail = tail_of(port, has_context ? first : 0, skipped);
    if (port_tail.logits.count == rows + 1 && rows > 1)
        port_tail.logits.count = rows; /* The row of the last token is not stored. */
    if (has_context)
        compare_context(golden, port, first, result, warnings);
    LC_TRY(align(&golden_tail, &port_tail, first, options, result, warnings, error));
    for (int64_t i = 0; i < rows; i++)
        if (result->rows[i].port_row >= 0)
            result->rows[i].port_row += skipped;
    return LC_OK;
}

lc_status lc_cut_golden_to_last_row(lc_side *golden, lc_side *port, lc_error *error) {
    lc_sequence *whole = golden->sequences;
    const int64_t rows = whole->logits.count;
    if (!port->dump || !port->dump->is_last_row_dump || rows == 1 ||
        (whole->tokens && whole->token_count != rows && whole->token_count != rows + 1) ||
        (whole->attention_mask && whole->mask_count != rows &&
         whole->mask_count != whole->token_count))
        return LC_OK;
    int64_t kept = 0;
    int64_t last = 0;
    for (int64_t row = 0; row < rows; row++) {
        if (!whole->attention_mask || whole->attention_mask[row]) {
            kept++;
            last = row;
        }
    }
    /* Prompts of different lengths stay as they are, and fail for that. */
    if (kept != port->sequences->token_count)
        return LC_OK;
    whole->logits.first = lc_row_start(&whole->logits, last);
    whole->logits.count = 1;
    whole->token_count = lc_min(whole->token_count, rows);
    whole->mask_count = lc_min(whole->mask_count, whole->token_count);
    if (!whole->tokens) {
        free(whole->attention_mask);
        whole->attention_mask = NULL;
    }
    lc_add_message(&port->dump->notes,
                   "only the golden's last row, %" PRId64
                   ", was compared, and is shown as row 0; its other %" PRId64
                   " rows are unchecked",
                   last, kept - 1);
    return port->dump->notes.failed ? lc_out_of_memory(error) : LC_OK;
}
