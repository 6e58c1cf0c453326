/* Servers' replies: one, a list, or one on each line. Each prompt becomes a record with `tokens`,
 * those of the prompt and then the generated ones, and either `logits` or `top_ids` and
 * `top_logprobs`. Row t predicts token t + 1, and -1 is a token that the reply does not give. */
#include "golden/json/json_values.h"
#include "golden/json/readers.h"
#include "golden/names.h"
#include "golden/replies/reply.h"

#include <inttypes.h>
#include <stdlib.h>

/* SGLang replaces a picture's placeholders by hashes from here on. */
#define FIRST_SGLANG_HASH 1000000

static const struct {
    const char *name;
    const char *advice; /* what a request needs for its reply to be of use */
    bool sums_in_float32;
} dialects[] = {
    [LC_OPENAI] = {"openai",
                   "the server must give token ids. vLLM does with \"prompt_logprobs\": 20 and "
                   "\"return_token_ids\": true, and llama-server with \"logprobs\"",
                   false},
    [LC_VLLM] = {"vllm",
                 "add \"prompt_logprobs\": 20 and \"return_token_ids\": true to the request, and "
                 "for generated rows \"logprobs\" and \"return_tokens_as_token_ids\": true",
                 false},
    [LC_LLAMA_SERVER] = {"llama-server",
                         "send /completion \"n_probs\": 20, or the vocabulary's size, with "
                         "\"return_tokens\": true and without \"post_sampling_probs\"",
                         true},
    [LC_SGLANG] = {"sglang",
                   "send /generate \"return_logprob\": true, \"logprob_start_len\": 0 and "
                   "\"top_logprobs_num\": 20",
                   false},
    [LC_TRTLLM] = {"trtllm-serve", "send /v1/completions \"return_context_logits\": true", false},
};

/* One prompt on its way to a record. */
typedef struct builder {
    lc_dump *dump;
    lc_list_store *store;
    lc_reply *reply, *choice; /* the same for a reply without choices */
    int64_t prompt_count, token_count, first_row;
    int64_t *tokens;
    lc_listed_rows rows;
} builder;

static lc_status refuse(const builder *self, const char *lack, lc_error *error) {
    return lc_fail(error, LC_ERROR_FORMAT, "the reply has no %s: %s", lack,
                   dialects[self->reply->dialect].advice);
}

static size_t count_entries(const lc_scores *scores) {
    return (size_t)lc_max((int64_t)scores->top.count,
                          lc_max((int64_t)scores->own.count, (int64_t)scores->chosen.count));
}

static lc_listed_row entry_at(const lc_scores *scores, size_t index) {
    lc_listed_row row =
        index < scores->top.count ? scores->top.items[index] : (lc_listed_row){.own.id = -1};
    if (index < scores->own.count) {
        row.own = scores->own.items[index].own;
        row.has_own = scores->own.items[index].has_own;
    }
    return row;
}

/* `chosen` may be NULL. Rows in between, which the reply skips, stay empty. */
static lc_status add_row(builder *self, int64_t position, lc_listed_row entry,
                         const lc_listed_row *chosen, lc_error *error) {
    if (entry.has_own || (chosen && chosen->count))
        LC_TRY(lc_complete_listed_row(self->store, &entry, chosen, error));
    if (!entry.count)
        return LC_OK;
    self->first_row = self->rows.count ? self->first_row : position;
    lc_listed_row *row = NULL;
    while (self->first_row + (int64_t)self->rows.count <= position)
        LC_TRY(lc_start_listed_row(self->store, &self->rows, &row, error));
    if (row)
        *row = entry;
    return LC_OK;
}

static const lc_listed_row *chosen_at(const lc_scores *scores, size_t index) {
    return index < scores->chosen.count ? &scores->chosen.items[index] : NULL;
}

/* Completing a row with a token that it lists leaves it as long as it was. */
static lc_status check_lists_token(builder *self, lc_listed_row entry, size_t index,
                                   lc_error *error) {
    const int64_t count = entry.count;
    entry.own = (lc_listed_token){self->tokens[index], 0};
    entry.has_own = true;
    LC_TRY(lc_complete_listed_row(self->store, &entry, NULL, error));
    return entry.count == count ? LC_OK
                                : lc_fail(error, LC_ERROR_FORMAT,
                                          "entry %zu of prompt_logprobs does not list the prompt's "
                                          "token there, %" PRId64,
                                          index, entry.own.id);
}

/* The entries are those of the prompt's last tokens. */
static lc_status add_prompt_rows(builder *self, const lc_scores *scores, lc_error *error) {
    const size_t count = count_entries(scores);
    const int64_t start = self->prompt_count - (int64_t)count;
    const bool is_vllm = count && !scores->own.count && self->reply->dialect != LC_SGLANG;
    if (start < 0 || (is_vllm && start))
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the prompt has %zu entries for %" PRId64 " tokens; it needs one each",
                       count, self->prompt_count);
    for (size_t i = 0; i < count; i++) {
        lc_listed_row entry = entry_at(scores, i);
        int64_t *token = &self->tokens[start + (int64_t)i];
        *token = *token < 0 ? entry.own.id : *token;
        /* SGLang reports a placeholder as token 0, with the value of yet another token. */
        entry.has_own &= entry.own.id != 0;
        if (i == 0)
            continue;
        /* vLLM always lists the prompt's own token, so this finds entries that are out of step. */
        if (is_vllm && entry.count)
            LC_TRY(check_lists_token(self, entry, i, error));
        LC_TRY(add_row(self, start + (int64_t)i - 1, entry, chosen_at(scores, i), error));
    }
    return LC_OK;
}

/* llama-server gives no entry for a token that ends inside a UTF-8 character, so its entries are
 * matched with its tokens. An entry surely belongs to a token if matching from either end
 * gives the same one. `places` gets the index of that token, or -1. */
static void match_entries(const lc_listed_rows *entries, const lc_ids *ids, int64_t *places) {
    size_t at = 0;
    for (size_t i = 0; i < entries->count; i++, at++) {
        while (at < ids->count && ids->items[at] != entries->items[i].own.id)
            at++;
        places[i] = at < ids->count ? (int64_t)at : -1;
    }
    int64_t back = (int64_t)ids->count - 1;
    for (size_t i = entries->count; i-- > 0; back--) {
        while (back >= 0 && ids->items[back] != entries->items[i].own.id)
            back--;
        places[i] = places[i] == back ? back : -1;
    }
}

/* `places` has room for each entry. */
static lc_status add_generated_rows(builder *self, int64_t *places, lc_error *error) {
    const lc_scores *scores = &self->choice->generated;
    const lc_ids *ids = &self->choice->generated_ids;
    const size_t count = count_entries(scores);
    const lc_ids *spelled = &self->choice->spelled_ids;
    /* With "echo", the entries of the prompt come first, and nothing scores its first token. */
    const bool echoes = self->reply->dialect <= LC_VLLM && count >= (size_t)self->prompt_count &&
                        !entry_at(scores, 0).count && !entry_at(scores, 0).has_own;
    const bool is_matched =
        self->reply->dialect == LC_LLAMA_SERVER && count < ids->count && count == scores->top.count;
    /* Where tokens may be missing and nothing lists them, only a complete reply can be placed. */
    const bool is_unsure = self->reply->dialect == LC_LLAMA_SERVER && !ids->count &&
                           (int64_t)count < self->reply->generated_count /
                                                lc_max((int64_t)self->reply->choice_count, 1);
    if (is_unsure)
        return refuse(self, "entry for some of its tokens, which end inside a character", error);
    if (is_matched)
        match_entries(&scores->top, ids, places);
    for (size_t i = 0; i < count; i++) {
        const int64_t place =
            is_matched ? places[i] : (int64_t)i - (echoes ? self->prompt_count : 0);
        const int64_t position = self->prompt_count + place;
        const lc_listed_row entry = entry_at(scores, i);
        if (is_matched && place < 0)
            continue;
        const int64_t id =
            entry.own.id < 0 && i < spelled->count ? spelled->items[i] : entry.own.id;
        self->tokens[position] = id >= 0 ? id : self->tokens[position];
        if (position < 1 || (place < 0 && self->choice->prompt.top.count))
            continue;
        /* Such a row could answer any text, and would be held against the golden's. */
        if (place > 0 && entry.count && self->tokens[position - 1] < 0)
            return refuse(self, "ids for the tokens that it generated", error);
        self->token_count = lc_max(self->token_count, position + 1);
        LC_TRY(add_row(self, position - 1, entry, chosen_at(scores, i), error));
    }
    return LC_OK;
}

/* Takes over the builder's tokens. */
static lc_status add_tokens(builder *self, lc_record *record, lc_error *error) {
    static const lc_source_ops owned = {.destroy = free};
    const lc_source source = {LC_DTYPE_I64, self->tokens, LC_MEMORY_HOST, &owned, self->tokens};
    self->tokens = NULL;
    return lc_record_add_tensor(record, lc_name_text(LC_NAME_TOKENS),
                                &(lc_shape){1, {self->token_count}}, &source, error);
}

static lc_status add_logits(builder *self, lc_record *record, lc_error *error) {
    lc_json_index index = self->choice->logits;
    self->choice->logits.marks = NULL;
    index.dtype = LC_DTYPE_F32;
    lc_source source;
    LC_TRY(lc_open_json_source(self->dump->files[0], "context_logits", &index, &source, error));
    return lc_record_add_tensor(record, lc_name_text(LC_NAME_LOGITS), &index.shape, &source, error);
}

static lc_status add_listed(builder *self, const lc_scores *prompt, lc_record *record,
                            lc_error *error) {
    int64_t *places = lc_allocate((int64_t)count_entries(&self->choice->generated), sizeof *places);
    lc_status status = places ? add_prompt_rows(self, prompt, error) : lc_out_of_memory(error);
    status = status == LC_OK ? add_generated_rows(self, places, error) : status;
    free(places);
    LC_TRY(status);
    if (!self->rows.count)
        return refuse(self,
                      self->choice->lacks_ids ? "token ids beside its log-probabilities"
                                              : "log-probabilities",
                      error);
    self->token_count =
        lc_min(self->token_count,
               lc_max(self->prompt_count, self->first_row + (int64_t)self->rows.count + 1));
    LC_TRY(add_tokens(self, record, error));
    LC_TRY(lc_add_listed_tensors(self->store, &self->rows, record, error));
    if (self->first_row)
        LC_TRY(lc_record_add_count(record, LC_FIRST_ROW_KEY, self->first_row, error));
    if (dialects[self->reply->dialect].sums_in_float32)
        LC_TRY(lc_record_add_metadata(record, LC_SOFTMAX_KEY, "float32", error));
    return lc_record_add_count(record, LC_PROMPT_TOKENS_KEY, self->prompt_count, error);
}

static lc_status build_record(builder *self, lc_error *error) {
    const lc_reply *reply = self->reply, *choice = self->choice;
    const lc_ids *ids = choice->prompt_ids.count ? &choice->prompt_ids : &reply->prompt_ids;
    const lc_scores *prompt = count_entries(&choice->prompt) ? &choice->prompt : &reply->prompt;
    const bool is_sglang = reply->dialect == LC_SGLANG;
    /* SGLang's ids may be those of the request, before its placeholders were expanded. */
    const bool has_ids = ids->count && !(is_sglang && reply->prompt_count &&
                                         reply->prompt_count != (int64_t)ids->count);
    self->token_count = self->prompt_count = has_ids ? (int64_t)ids->count : reply->prompt_count;
    if (choice->has_sampled_probabilities)
        return refuse(self, "probabilities from before sampling", error);
    if (!choice->logits.marks && !count_entries(prompt) && !count_entries(&choice->generated))
        return refuse(self, "log-probabilities", error);
    if (!choice->logits.marks &&
        (!self->prompt_count || (!has_ids && !is_sglang && prompt->top.count)))
        return refuse(self, "prompt_token_ids", error);
    if (self->prompt_count > LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT, "a reply exceeds the limit of 2^24 tokens");

    const lc_ids *generated = &choice->generated_ids;
    const int64_t room = self->prompt_count + lc_max((int64_t)generated->count,
                                                     (int64_t)count_entries(&choice->generated));
    if (!(self->tokens = lc_allocate(room, sizeof *self->tokens)))
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < room; i++) {
        const int64_t later = i - self->prompt_count;
        self->tokens[i] = later < 0                          ? (has_ids ? ids->items[i] : -1)
                          : (size_t)later < generated->count ? generated->items[later]
                                                             : -1;
        self->tokens[i] = is_sglang && self->tokens[i] >= FIRST_SGLANG_HASH ? 0 : self->tokens[i];
    }
    lc_record *record;
    LC_TRY(lc_dump_add_record(self->dump, &record, error));
    if (!choice->logits.marks)
        return add_listed(self, prompt, record, error);
    if (has_ids)
        LC_TRY(add_tokens(self, record, error));
    return add_logits(self, record, error);
}

/* The request's `n`. Choices do not say which prompt they continue, but the reply counts each
 * prompt's tokens once. */
static size_t count_choices_of_a_prompt(const lc_reply *reply) {
    int64_t total = 0;
    for (const lc_reply *each = reply->choices; each < reply->choices + reply->choice_count;
         each++) {
        const lc_shape *logits = &each->logits.shape;
        total +=
            logits->rank > 1 ? logits->sizes[logits->rank - 2] : (int64_t)each->prompt_ids.count;
    }
    if (!total)
        return reply->choice_count;
    const size_t n = reply->prompt_count && total % reply->prompt_count == 0
                         ? (size_t)(total / reply->prompt_count)
                         : 1;
    return reply->choice_count % n == 0 ? n : 1;
}

static lc_status add_records(lc_list_store *store, lc_reply *reply, lc_error *error) {
    lc_dump *dump = store->loader.dump;
    if (reply->message && !reply->choice_count)
        return lc_fail(error, LC_ERROR_FORMAT, "the server answered with an error: %s",
                       reply->message);
    dump->format = dialects[reply->dialect].name;
    const size_t step = reply->choice_count ? count_choices_of_a_prompt(reply) : 1;
    for (size_t i = 0; i == 0 || i < reply->choice_count; i += step) {
        builder self = {dump, store, reply, reply->choice_count ? &reply->choices[i] : reply,
                        .rows = {0}};
        const lc_status status = build_record(&self, error);
        free(self.tokens);
        free(self.rows.items);
        LC_TRY(status);
    }
    return LC_OK;
}

static lc_status read_reply(lc_json_cursor *cursor, lc_list_store *store, lc_error *error) {
    lc_reply reply = {0};
    lc_status status = lc_parse_reply(cursor, store, &reply, error);
    status = status == LC_OK ? add_records(store, &reply, error) : status;
    lc_free_reply(&reply);
    return status;
}

static lc_status read_all(lc_json_cursor *cursor, lc_list_store *store, lc_error *error) {
    while (lc_json_peek(cursor) != LC_JSON_END) {
        if (lc_json_peek(cursor) != '[') {
            LC_TRY(read_reply(cursor, store, error));
            continue;
        }
        lc_json_loop loop;
        for (lc_json_begin(&loop, cursor, '['); lc_json_next(&loop, error);)
            LC_TRY(read_reply(cursor, store, error));
        LC_TRY(loop.status);
    }
    return store->loader.dump->record_count
               ? LC_OK
               : lc_fail(error, LC_ERROR_FORMAT, "the file holds no reply");
}

lc_status lc_read_replies(lc_json_cursor *cursor, void *user, lc_error *error) {
    lc_list_store store = {.loader.dump = user};
    const lc_status status = read_all(cursor, &store, error);
    free(store.pending);
    return status;
}
