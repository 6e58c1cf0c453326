/* Parses a reply of any server in one pass. No two servers give one key two meanings that its
 * value's shape does not tell apart, so one table of keys serves them all. */
#include "core/decimal.h"
#include "core/row_state.h"
#include "golden/json/json_values.h"
#include "golden/replies/reply.h"

#include <stddef.h>
#include <stdlib.h>

typedef struct parser {
    lc_json_cursor *cursor;
    lc_list_store *store;
    lc_reply *reply;
    int depth;
} parser;

/* `field` is the member of the reply that the table names. */
typedef lc_status field_reader(parser *self, void *field, lc_error *error);

static field_reader read_members;

static void show_dialect(lc_reply *reply, lc_dialect dialect) {
    reply->dialect = dialect > reply->dialect ? dialect : reply->dialect;
}

static lc_status read_count(parser *self, void *field, lc_error *error) {
    return lc_json_take_null(self->cursor) ? LC_OK : lc_json_read_count(self->cursor, field, error);
}

/* -1 unless the word is `prefix` and a token id. */
static int64_t id_in_word(const lc_json_word *word, const char *prefix) {
    const size_t length = strlen(prefix);
    const char *const end = word->text + word->length;
    int64_t id;
    return word->length > length && memcmp(word->text, prefix, length) == 0 &&
                   lc_parse_integer(word->text + length, end, &id) == end && id >= 0
               ? id
               : -1;
}

/* llama-server's "tokens" are the generated ids, and a completion's are each entry's text. */
static lc_status read_ids(parser *self, void *field, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);) {
        const bool is_text = lc_json_peek(self->cursor) == '"';
        lc_ids *ids = is_text ? &self->reply->spelled_ids : field;
        if (ids->count == LC_MAX_VOCAB)
            return lc_fail(error, LC_ERROR_LIMIT, "a reply exceeds the limit of 2^24 tokens");
        int64_t *items = lc_grow(ids->items, ids->count, sizeof *items);
        if (!items)
            return lc_out_of_memory(error);
        ids->items = items;
        int64_t *id = &items[ids->count++];
        if (is_text) {
            lc_json_word word;
            LC_TRY(lc_json_read_word(self->cursor, &word, error));
            *id = id_in_word(&word, "token_id:");
        } else {
            LC_TRY(lc_json_read_count(self->cursor, id, error));
        }
    }
    return loop.status;
}

static lc_status read_token(parser *self, lc_listed_token *token, lc_listed_row *row,
                            lc_error *error);

static lc_status list_token(parser *self, lc_listed_row *row, lc_listed_token token,
                            lc_error *error) {
    self->reply->lacks_ids |= token.id < 0;
    return token.id < 0 ? LC_OK : lc_list_token(self->store, row, token, error);
}

/* A list of tokens as objects, or as SGLang's [logprob, id, text]. */
static lc_status read_token_list(parser *self, lc_listed_row *row, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);) {
        lc_listed_token token = {-1, NAN};
        LC_TRY(read_token(self, &token, NULL, error));
        LC_TRY(list_token(self, row, token, error));
    }
    return loop.status;
}

static lc_status read_triple(parser *self, lc_listed_token *token, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);)
        LC_TRY(loop.index == 0   ? lc_json_read_number(self->cursor, &token->logprob, error)
               : loop.index == 1 ? lc_json_read_count(self->cursor, &token->id, error)
                                 : lc_json_skip_value(self->cursor, error));
    return loop.status;
}

/* With a `row`, the token may bring that row's likeliest ones. */
static lc_status read_token(parser *self, lc_listed_token *token, lc_listed_row *row,
                            lc_error *error) {
    lc_json_cursor *cursor = self->cursor;
    if (lc_json_peek(cursor) == '[')
        return read_triple(self, token, error);
    if (lc_json_peek(cursor) != '{')
        return lc_json_read_number(cursor, &token->logprob, error);
    lc_json_loop loop;
    for (lc_json_begin(&loop, cursor, '{'); lc_json_next(&loop, error);) {
        if (lc_json_word_is(loop.key, "logprob")) {
            LC_TRY(lc_json_read_number(cursor, &token->logprob, error));
        } else if (lc_json_word_is(loop.key, "id")) {
            show_dialect(self->reply, LC_LLAMA_SERVER);
            LC_TRY(lc_json_read_count(cursor, &token->id, error));
        } else if (lc_json_word_is(loop.key, "token") && token->id < 0 &&
                   lc_json_peek(cursor) == '"' && self->reply->dialect != LC_LLAMA_SERVER) {
            lc_json_word word;
            LC_TRY(lc_json_read_word(cursor, &word, error));
            token->id = id_in_word(&word, "token_id:");
        } else if (row && lc_json_word_is(loop.key, "top_logprobs")) {
            LC_TRY(read_token_list(self, row, error));
        } else {
            self->reply->has_sampled_probabilities |= lc_json_word_is(loop.key, "prob");
            LC_TRY(lc_json_skip_value(cursor, error));
        }
    }
    return loop.status;
}

static lc_status read_token_map(parser *self, const char *prefix, lc_listed_row *row,
                                lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '{'); lc_json_next(&loop, error);) {
        lc_listed_token token = {id_in_word(&loop.key, prefix), NAN};
        if (token.id < 0 && !*prefix)
            return lc_fail(error, LC_ERROR_FORMAT, "'%s' is not a token id", loop.key.text);
        LC_TRY(read_token(self, &token, NULL, error));
        LC_TRY(list_token(self, row, token, error));
    }
    return loop.status;
}

typedef enum row_layout {
    BY_ID,   /* {"7": {"logprob": x}} */
    BY_TEXT, /* {"token_id:7": x}; without the prefix a number would be a token's text */
    TOKEN_LIST,
    NEXT_TOKEN
} row_layout;

static lc_status read_rows(parser *self, row_layout layout, lc_listed_rows *rows, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);) {
        lc_listed_row *row;
        LC_TRY(lc_start_listed_row(self->store, rows, &row, error));
        if (layout == NEXT_TOKEN) {
            row->own.logprob = NAN;
            LC_TRY(read_token(self, &row->own, row, error));
            /* OpenAI gives -9999 for a token that is outside its list. */
            row->has_own = row->own.id >= 0 && !(row->own.logprob <= LC_SUPPRESSED);
            self->reply->lacks_ids |= row->own.id < 0;
        } else {
            LC_TRY(layout == TOKEN_LIST
                       ? read_token_list(self, row, error)
                       : read_token_map(self, layout == BY_ID ? "" : "token_id:", row, error));
        }
    }
    return loop.status;
}

static lc_status read_maps_by_id(parser *self, void *field, lc_error *error) {
    return read_rows(self, BY_ID, field, error);
}

static lc_status read_maps_by_text(parser *self, void *field, lc_error *error) {
    return read_rows(self, BY_TEXT, field, error);
}

static lc_status read_lists(parser *self, void *field, lc_error *error) {
    return read_rows(self, TOKEN_LIST, field, error);
}

/* "content" is also the generated text. */
static lc_status read_next_tokens(parser *self, void *field, lc_error *error) {
    return lc_json_peek(self->cursor) == '"' ? lc_json_skip_value(self->cursor, error)
                                             : read_rows(self, NEXT_TOKEN, field, error);
}

static lc_status read_logits(parser *self, void *field, lc_error *error) {
    lc_json_index *index = field;
    if (lc_json_take_null(self->cursor))
        return LC_OK;
    free(index->marks);
    return lc_index_json_array(self->cursor, index, error);
}

/* An error is text, or an object with a message or with another error. A choice's "message" is the
 * generated one. */
static lc_status read_error(parser *self, void *field, lc_error *error) {
    char **message = field;
    if (lc_json_peek(self->cursor) == '{')
        return read_members(self, NULL, error);
    return lc_json_peek(self->cursor) == '"' && !*message
               ? lc_json_read_string(self->cursor, message, error)
               : lc_json_skip_value(self->cursor, error);
}

static lc_status read_message(parser *self, void *field, lc_error *error) {
    return lc_json_peek(self->cursor) == '{' ? lc_json_skip_value(self->cursor, error)
                                             : read_error(self, field, error);
}

static lc_status read_choices(parser *self, void *field, lc_error *error) {
    lc_reply *reply = field;
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);) {
        lc_reply *choices = lc_grow(reply->choices, reply->choice_count, sizeof *choices);
        if (!choices)
            return lc_out_of_memory(error);
        reply->choices = choices;
        parser inner = *self;
        inner.reply = &choices[reply->choice_count++];
        LC_TRY(read_members(&inner, NULL, error));
        show_dialect(reply, inner.reply->dialect);
    }
    return loop.status;
}

#define AT(member) offsetof(lc_reply, member)

static const struct {
    const char *key;
    field_reader *read;
    size_t field;
    lc_dialect shows;
} fields[] = {
    {"choices", read_choices, 0, LC_OPENAI},
    {"logprobs", read_members, 0, LC_OPENAI},
    {"content", read_next_tokens, AT(generated.top), LC_OPENAI},
    {"top_logprobs", read_maps_by_text, AT(generated.top), LC_OPENAI},
    {"usage", read_members, 0, LC_OPENAI},
    {"prompt_tokens", read_count, AT(prompt_count), LC_OPENAI},
    {"completion_tokens", read_count, AT(generated_count), LC_OPENAI},
    {"error", read_error, AT(message), LC_OPENAI},
    {"message", read_message, AT(message), LC_OPENAI},
    {"response", read_members, 0, LC_OPENAI}, /* a line of a batch's results */
    {"body", read_members, 0, LC_OPENAI},

    {"prompt_logprobs", read_maps_by_id, AT(prompt.top), LC_VLLM},
    {"prompt_token_ids", read_ids, AT(prompt_ids), LC_VLLM},
    {"token_ids", read_ids, AT(generated_ids), LC_VLLM},

    {"completion_probabilities", read_next_tokens, AT(generated.top), LC_LLAMA_SERVER},
    {"tokens_evaluated", read_count, AT(prompt_count), LC_LLAMA_SERVER},
    {"tokens_predicted", read_count, AT(generated_count), LC_LLAMA_SERVER},
    {"tokens", read_ids, AT(generated_ids), LC_OPENAI},
    {"timings", NULL, 0, LC_LLAMA_SERVER},

    {"meta_info", read_members, 0, LC_SGLANG},
    {"output_ids", read_ids, AT(generated_ids), LC_SGLANG},
    {"input_token_logprobs", read_next_tokens, AT(prompt.own), LC_SGLANG},
    {"input_top_logprobs", read_lists, AT(prompt.top), LC_SGLANG},
    {"input_token_ids_logprobs", read_lists, AT(prompt.chosen), LC_SGLANG},
    {"output_token_logprobs", read_next_tokens, AT(generated.own), LC_SGLANG},
    {"output_top_logprobs", read_lists, AT(generated.top), LC_SGLANG},
    {"output_token_ids_logprobs", read_lists, AT(generated.chosen), LC_SGLANG},

    {"context_logits", read_logits, AT(logits), LC_TRTLLM},
};

static lc_status read_member(parser *self, const char *key, lc_error *error) {
    for (size_t i = 0; i < LC_COUNT_OF(fields); i++) {
        if (strcmp(key, fields[i].key) != 0)
            continue;
        show_dialect(self->reply, fields[i].shows);
        if (fields[i].read)
            return fields[i].read(self, (char *)self->reply + fields[i].field, error);
    }
    return lc_json_skip_value(self->cursor, error);
}

/* The members of nested objects count as the reply's own. */
static lc_status read_members(parser *self, void *field, lc_error *error) {
    (void)field;
    if (self->depth == LC_MAX_NESTING)
        return lc_fail(error, LC_ERROR_LIMIT, "exceeds the nesting limit of %d", LC_MAX_NESTING);
    self->depth++;
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '{'); lc_json_next(&loop, error);)
        LC_TRY(read_member(self, loop.key.text, error));
    self->depth--;
    return loop.status;
}

lc_status lc_parse_reply(lc_json_cursor *cursor, lc_list_store *store, lc_reply *reply,
                         lc_error *error) {
    return read_members(&(parser){cursor, store, reply, 0}, NULL, error);
}

static void free_scores(lc_scores *scores) {
    free(scores->top.items);
    free(scores->own.items);
    free(scores->chosen.items);
}

void lc_free_reply(lc_reply *reply) {
    for (size_t i = 0; i < reply->choice_count; i++)
        lc_free_reply(&reply->choices[i]);
    free(reply->choices);
    free(reply->prompt_ids.items);
    free(reply->generated_ids.items);
    free(reply->spelled_ids.items);
    free_scores(&reply->prompt);
    free_scores(&reply->generated);
    free(reply->logits.marks);
    free(reply->message);
}
