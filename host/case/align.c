#include "host/case/align.h"

#include "host/case/timeline.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct aligner {
    lc_timeline golden, port;
    const lc_compare_options *options;
    lc_alignment *result;
    int64_t last_before_start; /* the last golden row before the port's first */
    int64_t needed;            /* how many real positions reach up to the last that is compared */
    int64_t followed;          /* and how many the port can be asked for: see follow_generation() */
} aligner;

static lc_status check_golden(const lc_timeline *golden, lc_error *error) {
    const lc_sequence *sequence = golden->sequence;
    const int64_t length = golden->length - golden->token_start;
    if (sequence->tokens && sequence->token_count != length && sequence->token_count != length + 1)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the golden has %" PRId64 " rows of logits for %" PRId64 " tokens",
                       sequence->logits.count,
                       sequence->token_count + golden->token_start - golden->first_row);
    if (sequence->attention_mask && sequence->mask_count != length &&
        sequence->mask_count != sequence->token_count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "the golden has %" PRId64
                       " rows of logits for an attention_mask of %" PRId64,
                       length, sequence->mask_count);
    return LC_OK;
}

/* Engines that embed a picture themselves put 0, or one past the vocabulary, in its place. Without
 * logits the vocabulary is unknown, but the placeholder itself lies within it. */
static bool tokens_agree(const aligner *self, int64_t golden, int64_t port) {
    /* A reply need not give its prompt's tokens, only their number. */
    if (golden == port || (port == -1 && self->port.sequence->prompt_tokens))
        return true;
    const int64_t vocab = self->golden.sequence->logits.columns;
    const int64_t port_vocab = self->port.sequence->logits.columns;
    const bool is_past_vocab =
        vocab || port_vocab ? (vocab && port == vocab + 1) || (port_vocab && port == port_vocab + 1)
                            : port > golden + 1;
    return lc_kind_of_token(&self->result->vision, golden) == LC_IMAGE_ROW &&
           (port == 0 || is_past_vocab);
}

/* Whether the port has the golden's real tokens at the same positions, or else packed from 0. */
static bool port_has_tokens(const aligner *self, bool is_packed) {
    const lc_timeline *golden = &self->golden;
    for (int64_t i = 0; i < golden->count; i++) {
        const int64_t position = is_packed ? i : golden->real[i];
        if (i > 0 && position >= self->port.length &&
            self->port.length == self->options->token_size)
            break;
        if (!lc_is_real(&self->port, position) ||
            !tokens_agree(self, lc_token_at(golden, i),
                          lc_token_at_position(&self->port, position)))
            return false;
    }
    return golden->sequence->tokens != NULL;
}

/* Whose attention mask says where the port's padding is. */
static const lc_timeline *port_padding(aligner *self) {
    const lc_timeline *golden = &self->golden, *port = &self->port;
    const bool has_mask = port->sequence->attention_mask != NULL;
    const int64_t size = self->options->token_size;
    const bool is_cut_to_size = !has_mask && port->length == size && size != golden->count;
    /* A port that is shorter cannot be padded alike, unless it was cut from one that was. */
    if (port->length < golden->length && !is_cut_to_size)
        return port;
    if (!has_mask) {
        if (!lc_is_real(golden, 0) && !port->sequence->tokens)
            lc_add_message(&self->result->warnings,
                           "the port has no attention_mask and was taken to be padded on the left "
                           "like the golden");
        return !port_has_tokens(self, false) && port_has_tokens(self, true) ? port : golden;
    }
    if (port->length == golden->length && lc_count_real(port) > golden->count &&
        port_has_tokens(self, false)) {
        int64_t first = 0;
        while (lc_is_real(golden, first) == lc_is_real(port, first))
            first++;
        lc_add_message(
            &self->result->warnings,
            "the attention masks differ from token %" PRId64 " on; the golden's was used", first);
        return golden;
    }
    /* The port's mask may remove its extra rows, but none that the golden needs. */
    if (golden->sequence->attention_mask || lc_count_real(port) >= golden->length)
        return port;
    lc_add_message(&self->result->warnings, "only the port has an attention_mask; rows that it "
                                            "calls padding were compared all the same");
    return golden;
}

static bool port_has_token(const aligner *self, int64_t index) {
    const lc_timeline *port = &self->port;
    return index <= port->count && port->real[index] < port->token_end;
}

/* A KL base file starts halfway through its context, and hides which token came first. */
static bool is_hidden_bos(const aligner *self, int64_t index) {
    return index == 0 && ((self->golden.first_row > 0 && !self->golden.sequence->prompt_tokens) ||
                          self->port.sequence->logprob_range);
}

static void compare_tokens(aligner *self) {
    const lc_timeline *golden = &self->golden, *port = &self->port;
    lc_alignment *result = self->result;
    /* The token after the last row counts only if both have it. */
    for (int64_t i = 0; i < lc_min(golden->count + 1, port->count + (port->count >= golden->count));
         i++) {
        const int64_t wanted = lc_token_at(golden, i), found = lc_token_at(port, i);
        if (!port_has_token(self, i)) {
            if (i < self->needed)
                lc_add_message(&result->failures,
                               "tokens differ at position %" PRId64 ": the port's tokens end there",
                               golden->real[i]);
            return;
        }
        if (golden->real[i] == INT64_MAX || golden->real[i] < golden->token_start ||
            port->real[i] < port->token_start || tokens_agree(self, wanted, found))
            continue;
        if (is_hidden_bos(self, i)) {
            lc_add_message(&result->warnings,
                           "the first tokens differ, which is right only if the port has the BOS "
                           "token that llama.cpp puts there without recording it");
            continue;
        }
        lc_add_message(&result->failures,
                       "tokens differ at position %" PRId64 ": the golden has %" PRId64
                       ", the port %" PRId64,
                       golden->real[i], wanted, found);
        return;
    }
}

/* Whether all that the port has after the golden's tokens is one id, over and over. */
static bool ends_in_padding(const lc_token_list *port, int64_t from) {
    for (int64_t i = from + 1; i < port->count; i++)
        if (port->ids[i] != port->ids[from])
            return false;
    return port->count > from;
}

static lc_status list_tokens(aligner *self, lc_error *error) {
    const lc_timeline *lines[] = {&self->golden, &self->port};
    lc_token_list *lists = self->result->tokens, *golden = lists, *port = lists + 1;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_timeline *line = lines[role];
        const int64_t end = line->token_end;
        if (!(lists[role].ids = lc_allocate(end, sizeof *lists[role].ids)))
            return lc_out_of_memory(error);
        for (int64_t i = 0; line->real[i] < end; i++)
            lists[role].ids[lists[role].count++] = lc_token_at_position(line, line->real[i]);
    }
    int64_t equal = 0, guessed = 0;
    const bool lacks_vocab =
        !self->golden.sequence->logits.count && !self->port.sequence->logits.count;
    for (int64_t i = 0; i < lc_min(golden->count, port->count); i++) {
        if (lacks_vocab && port->ids[i] > golden->ids[i] &&
            tokens_agree(self, golden->ids[i], port->ids[i]) && !guessed++)
            lc_add_message(&self->result->warnings,
                           "the port's id %" PRId64
                           " was taken for a rewritten placeholder; without logits the "
                           "vocabulary's size is unknown",
                           port->ids[i]);
        if (self->golden.real[i] < self->golden.token_start)
            golden->ids[i] = port->ids[i];
        if (self->port.real[i] < self->port.token_start || is_hidden_bos(self, i) ||
            tokens_agree(self, golden->ids[i], port->ids[i]))
            port->ids[i] = golden->ids[i];
        equal += equal == i && port->ids[i] == golden->ids[i];
    }
    /* One list may go on: with padding that no mask denies, a token never fed back, or what
     * --token-size leaves out. */
    const bool may_be_padded = !self->port.sequence->attention_mask || self->port.count <= equal;
    const bool is_padded = equal == golden->count && may_be_padded && ends_in_padding(port, equal);
    if (is_padded && !(self->golden.sequence->logits.count && self->port.sequence->logits.count))
        lc_add_message(&self->result->warnings,
                       "the port's last %" PRId64 " tokens were taken for padding",
                       port->count - equal);
    if (is_padded || (equal == port->count && equal >= self->needed))
        golden->count = port->count = equal;
    return LC_OK;
}

/* Where decoding starts, as an index; 0 if that side does not say. */
static int64_t first_decoded(const lc_timeline *line) {
    int64_t index = 0;
    while (index < line->count && line->real[index] < line->sequence->prefill_rows)
        index++;
    return index;
}

/* An engine that chooses its own tokens may leave the golden's, or stop before their end. From
 * there on its rows answer another question, so the port is cut off. Its prompt must still be
 * whole. */
static void follow_generation(aligner *self) {
    const lc_timeline *golden = &self->golden;
    lc_timeline *port = &self->port;
    const int64_t prompt = port->sequence->prompt_tokens;
    int64_t index = 0;
    while (index < port->count && port->real[index] < prompt)
        index++;
    const int64_t golden_prompt =
        first_decoded(golden) ? first_decoded(golden) : golden->sequence->prompt_tokens;
    if (!prompt || port->token_end <= prompt || !golden->sequence->tokens ||
        index < (golden_prompt ? golden_prompt : golden->count))
        return;
    while (index < lc_min(port->count, golden->count) &&
           lc_token_at(port, index) == lc_token_at(golden, index))
        index++;
    const int64_t chosen = lc_token_at(port, index);
    if (index < golden->count && chosen >= 0 && chosen != lc_token_at(golden, index))
        lc_add_message(
            &self->result->warnings,
            "the port generated token %" PRId64 " at position %" PRId64
            ", where the golden has %" PRId64 ", so the last %" PRId64 " rows were not compared",
            chosen, golden->real[index], lc_token_at(golden, index), golden->count - index);
    else if (index < golden->count)
        lc_add_message(&self->result->warnings,
                       "the port stopped generating, so the last %" PRId64
                       " rows were not compared",
                       golden->count - index);
    self->followed = port->count = index;
    port->token_end = lc_min(port->token_end, port->real[index]);
}

/* Each entry of a reply or a KL base scores the token after it, so the last token has no row. */
static bool cannot_have_row(const aligner *self, int64_t position) {
    const lc_sequence *port = self->port.sequence;
    const bool is_last = position == self->port.first_row + port->logits.count &&
                         position == self->port.token_end - 1;
    return is_last && (port->content == LC_LISTED_TOKENS || port->logprob_range) &&
           port->logits.count;
}

static void mark_onset(aligner *self, int64_t index, lc_onset onset) {
    if (index > 0 && index < self->golden.count)
        self->result->places[self->golden.real[index]].onset = onset;
}

static void mark_onsets(aligner *self) {
    const char *window = lc_record_metadata(self->golden.sequence->record, "attention_window");
    mark_onset(self, first_decoded(&self->port), LC_ONSET_CALL);
    mark_onset(self, first_decoded(&self->golden), LC_ONSET_DECODING);
    mark_onset(self, window ? strtoll(window, NULL, 10) : 0, LC_ONSET_WINDOW);
}

static void describe_places(aligner *self) {
    const lc_timeline *golden = &self->golden;
    const lc_timeline *with_tokens = golden->sequence->tokens ? golden : &self->port;
    lc_alignment *result = self->result;
    const int64_t decoded = first_decoded(first_decoded(golden) ? golden : &self->port);
    result->prefill_rows = decoded && decoded < golden->count ? golden->real[decoded] : 0;
    for (int64_t position = 0; position < golden->length; position++)
        result->places[position] = (lc_place){-1, -1, -1, -1, -1, .kind = LC_PADDING_ROW};
    /* A lone row without tokens is as far into the prompt as the port's. */
    const int64_t skipped =
        golden->length == 1 && self->port.holds_last_row_only && with_tokens != golden
            ? lc_max(self->port.count - 1, 0)
            : 0;
    result->padding_rows = golden->sequence->logits.count;
    for (int64_t i = 0; i < golden->count; i++) {
        lc_place *place = &result->places[golden->real[i]];
        place->token =
            i + skipped < with_tokens->count ? lc_token_at(with_tokens, i + skipped) : -1;
        place->next_token = lc_token_at(with_tokens, i + skipped + 1);
        place->kind = lc_kind_of_token(&result->vision, place->token);
        if (place->kind == LC_TEXT_ROW && result->prefill_rows && i >= decoded)
            place->kind = LC_DECODED_ROW;
        place->row = lc_row_at(golden, i);
        result->padding_rows -= place->row >= 0;
    }
}

static void report_rows(aligner *self, int64_t missing, int64_t before_start, int64_t shared) {
    const lc_timeline *golden = &self->golden, *port = &self->port;
    lc_alignment *result = self->result;
    const int64_t rows = golden->sequence->logits.count - result->padding_rows;
    /* A KL base file does not store the row of its last token. */
    const int64_t extra = port->count - golden->count;
    const bool is_unstored = extra == 1 && golden->first_row > 0 && rows > 1;
    result->lacks_rows = missing > 0;
    if (missing)
        lc_add_message(&result->failures,
                       "too few rows: the port lacks %" PRId64 " of the golden's %" PRId64 "%s",
                       missing, rows,
                       shared && !port->holds_last_row_only
                           ? "; if it is meant to stop there, say so with --token-size"
                           : "");
    else if (before_start && !shared)
        lc_add_message(&result->failures,
                       "too few rows: the port's start at position %" PRId64
                       ", after the golden's last",
                       port->first_row);
    else if (extra > 0 && !is_unstored && golden->sequence->logits.count)
        lc_add_message(&result->warnings,
                       "the port has %" PRId64 " extra rows, which were ignored%s", extra,
                       golden->count == 1 && !golden->sequence->tokens
                           ? "; if the golden is a prompt's last row, give its --tokens"
                           : "");
    if (port->sequence->prompt_tokens && lc_token_at(port, 0) < 0)
        lc_add_message(&result->warnings, "the reply does not give all of its prompt's tokens, so "
                                          "they were checked by their number");
    if (before_start && shared)
        lc_add_message(&result->warnings,
                       "the port starts at position %" PRId64 ", so %" PRId64
                       " of the golden's rows, from 0 to %" PRId64 ", were not compared",
                       port->first_row, before_start, self->last_before_start);
}

static void match_places(aligner *self) {
    const lc_timeline *golden = &self->golden, *port = &self->port;
    const lc_compare_options *options = self->options;
    const bool has_rows = golden->sequence->logits.count && port->sequence->logits.count;
    /* Two lone rows belong together, unless the tokens of both say otherwise. */
    const bool are_lone = golden->sequence->logits.count == 1 &&
                          port->sequence->logits.count == 1 &&
                          !(golden->sequence->tokens && port->sequence->tokens) &&
                          !(golden->first_row && port->first_row);
    int64_t missing = 0, before_start = 0, shared = 0;
    for (int64_t i = 0, first = -1; i < golden->count; i++) {
        const int64_t position = golden->real[i];
        lc_place *place = &self->result->places[position];
        first = first < 0 && position >= golden->first_row ? i : first;
        if (i >= self->followed || (options->skip_first_token && i == first) ||
            (options->token_size != LC_UNSET &&
             position - golden->first_row >= options->token_size))
            continue;
        self->needed = i + 1;
        place->port_position = i < port->count ? port->real[i] : -1;
        if (i < port->count)
            self->result->reached_rows = position - golden->first_row + 1;
        self->result->lacking_count += i >= port->count;
        if (place->row < 0 || !has_rows)
            continue;
        place->port_row = are_lone ? 0 : lc_row_at(port, i);
        if (place->port_row >= 0) {
            shared++;
        } else if (place->port_position >= 0 && place->port_position < port->first_row) {
            before_start++;
            self->last_before_start = place->row;
        } else if (!cannot_have_row(self, place->port_position)) {
            missing++;
        }
    }
    if (golden->sequence->tokens && port->sequence->tokens)
        compare_tokens(self);
    if (!are_lone)
        report_rows(self, missing, before_start, shared);
}

static lc_status align(aligner *self, lc_error *error) {
    lc_timeline *golden = &self->golden, *port = &self->port;
    lc_alignment *result = self->result;
    LC_TRY(check_golden(golden, error));
    /* A side that holds only activations is laid out like the other. */
    const bool port_tells = port->length > 0;
    golden->length = golden->length ? golden->length : port->length;
    port->length = port->length ? port->length : golden->length;
    port->length += cannot_have_row(self, port->length);
    LC_TRY(lc_list_real(golden, *golden, error));
    LC_TRY(lc_list_real(port, *(port_tells ? port_padding(self) : golden), error));
    if (!(result->places = lc_allocate(golden->length, sizeof *result->places)))
        return lc_out_of_memory(error);
    follow_generation(self);
    describe_places(self);
    mark_onsets(self);
    match_places(self);

    result->has_padding = golden->count < golden->length || port->count < port->length;
    result->is_identity =
        golden->sequence->entry_count == 1 && port->sequence->entry_count == 1 &&
        golden->length == port->length && golden->count == port->count &&
        golden->first_row == port->first_row &&
        memcmp(golden->real, port->real, (size_t)golden->count * sizeof(int64_t)) == 0;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        result->lengths[role] = (role == LC_GOLDEN ? golden : port)->length;
        result->first_rows[role] = (role == LC_GOLDEN ? golden : port)->first_row;
    }
    return golden->sequence->tokens && port->sequence->tokens ? list_tokens(self, error) : LC_OK;
}

lc_status lc_align(const lc_sequence *golden, const lc_sequence *port,
                   const lc_compare_options *options, const int64_t *model_ids,
                   lc_alignment *alignment, lc_error *error) {
    assert(golden->entry < golden->entry_count && port->entry < port->entry_count);
    assert((golden->tokens || !golden->token_count) &&
           (golden->attention_mask || !golden->mask_count));
    alignment->sides[LC_GOLDEN] = golden;
    alignment->sides[LC_PORT] = port;
    LC_TRY(lc_find_vision_ids(options, model_ids, golden, port, &alignment->vision, error));
    /* Beside a golden that starts late, a port with just as many rows holds the same ones. */
    const bool starts_alike =
        !port->first_row && !port->prompt_tokens && port->logits.count == golden->logits.count;
    aligner self = {.golden = lc_lay_out(golden, golden->first_row, 0),
                    .options = options,
                    .result = alignment,
                    .followed = INT64_MAX};
    self.port =
        lc_lay_out(port, starts_alike ? golden->first_row : port->first_row, self.golden.length);
    const lc_status status = align(&self, error);
    free(self.golden.real);
    free(self.port.real);
    if (status == LC_OK && (alignment->failures.failed || alignment->warnings.failed))
        return lc_out_of_memory(error);
    return status;
}

void lc_free_alignment(lc_alignment *alignment) {
    free(alignment->places);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(alignment->tokens[role].ids);
    free(alignment->vision.ids);
    lc_messages_free(&alignment->failures);
    lc_messages_free(&alignment->warnings);
}

void lc_cut_golden_to_last_row(lc_sequence *golden, const lc_side *port, lc_messages *notes) {
    const lc_timeline line = lc_lay_out(golden, 0, 0);
    const int64_t rows = golden->logits.count;
    /* Prompts of different lengths stay as they are, and fail for that. */
    if (!port->dump->is_last_row_dump || rows == 1 || check_golden(&line, NULL) != LC_OK ||
        lc_count_real(&line) != port->sequences->token_count || !port->sequences->token_count)
        return;
    int64_t last = rows - 1;
    while (!lc_is_real(&line, last))
        last--;
    golden->logits.first = lc_row_start(&golden->logits, last);
    golden->logits.count = 1;
    golden->token_count = lc_min(golden->token_count, rows);
    golden->mask_count = lc_min(golden->mask_count, golden->token_count);
    golden->attention_mask = golden->tokens ? golden->attention_mask : NULL;
    lc_add_message(notes,
                   "only the golden's last row, %" PRId64
                   ", was compared, and is shown as row 0; its other %" PRId64
                   " rows are unchecked",
                   last, port->sequences->token_count - 1);
}
