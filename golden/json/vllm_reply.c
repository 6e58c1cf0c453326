/* vLLM's replies with prompt_logprobs, chat or completions: one, a list, or one on each line. Each
 * prompt becomes `tokens` [T], and `top_ids` and `top_logprobs` [T - 1, K], padded with id -1. */
#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/json/json_document.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <stdlib.h>

/* How far into a file a key is looked for: past the text and ids of the longest prompt. */
#define SNIFFED_BYTES (8 << 20)

/* All entries are padded to the longest, which would let a small file fill the memory. */
#define MAX_PADDING 64

typedef enum json_kind {
    UNTOLD,
    DUMP,
    REPLY
} json_kind;

/* Whether `text` starts with `pattern`, in which a space stands for any white space or none. */
static bool starts_like(const char *text, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == ' ')
            text += strspn(text, " \t\r\n");
        else if (*text++ != *pattern)
            return false;
    }
    return true;
}

static json_kind kind_of_member(const char *text) {
    static const struct {
        json_kind kind;
        const char *pattern;
    } marks[] = {
        {DUMP, "\"logits\" :"},
        {DUMP, "\"hidden_states\" :"},
        {DUMP, "\"tokens\" :"},
        {DUMP, "\"input_ids\" :"},
        {REPLY, "\"prompt_logprobs\" :"},
        {REPLY, "\"choices\" : [ {"},
        {REPLY, "\"custom_id\" :"},
        {REPLY, "\"error\" : {"},
        {REPLY, "\"object\" : \"error\""},
    };
    for (size_t i = 0; i < LC_COUNT_OF(marks); i++)
        if (starts_like(text, marks[i].pattern))
            return marks[i].kind;
    return UNTOLD;
}

/* By the first object's own keys alone: a reply has "tokens" further in, and a golden may carry a
 * question's "choices". */
static json_kind kind_of_json(const char *text, size_t length) {
    const char *const end = text + length;
    text += lc_byte_order_mark_length(text, length);
    text += strspn(text, "[ \t\r\n");
    if (*text != '{')
        return DUMP;
    json_kind kind = UNTOLD;
    text++;
    for (int64_t depth = 1; depth > 0 && kind != DUMP && text < end;) {
        const json_kind told = *text == '"' && depth == 1 ? kind_of_member(text) : UNTOLD;
        kind = told == UNTOLD ? kind : told;
        depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
        text = *text == '"' ? lc_skip_json_string(text, end) : text + 1;
    }
    return kind;
}

/* The head is too short to be sure, so read_json() looks again. */
static bool recognises(const lc_file_head *head) {
    return lc_jsonl_reader.recognises(head) && kind_of_json(head->bytes, head->length) != DUMP;
}

static const cJSON *member(const cJSON *object, const char *key) {
    const cJSON *item =
        cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

static lc_status add_array(lc_record *record, const char *name, lc_dtype dtype, lc_shape shape,
                           void **data, lc_error *error) {
    static const lc_source_ops owned = {.destroy = free};
    *data = lc_allocate(lc_shape_count(&shape), lc_dtype_size(dtype));
    if (!*data)
        return lc_out_of_memory(error);
    const lc_source source = {dtype, *data, LC_MEMORY_HOST, &owned, *data};
    return lc_record_add_tensor(record, name, &shape, &source, error);
}

static lc_status read_entry(const cJSON *entry, int64_t token, int64_t k, int64_t *ids,
                            double *logprobs, lc_error *error) {
    bool has_token = false;
    int64_t count = 0;
    for (const cJSON *item = cJSON_IsObject(entry) ? entry->child : NULL; item;
         item = item->next, count++) {
        const char *end = item->string + strlen(item->string);
        const cJSON *logprob =
            cJSON_IsObject(item) ? cJSON_GetObjectItemCaseSensitive(item, "logprob") : item;
        if (lc_parse_integer(item->string, end, &ids[count]) != end || ids[count] < 0 ||
            !(cJSON_IsNumber(logprob) || cJSON_IsNull(logprob)))
            return lc_fail(error, LC_ERROR_FORMAT, "'%s' is not a token id with a logprob",
                           item->string);
        logprobs[count] = cJSON_GetNumberValue(logprob); /* null is how NaN is written */
        has_token |= ids[count] == token;
    }
    for (; count < k; count++) {
        ids[count] = -1;
        logprobs[count] = -INFINITY;
    }
    /* vLLM always lists the prompt's own token, so this finds entries that are out of step. */
    return has_token ? LC_OK
                     : lc_fail(error, LC_ERROR_FORMAT,
                               "it does not list the prompt's token there, %lld", (long long)token);
}

static lc_status read_prompt(const cJSON *entries, const cJSON *token_ids, lc_record *record,
                             lc_error *error) {
    if (!token_ids)
        return lc_fail(
            error, LC_ERROR_FORMAT,
            "the reply has no prompt_token_ids: add \"return_token_ids\": true to the request");
    const int64_t count = cJSON_GetArraySize(token_ids);
    if (!cJSON_IsArray(entries) || !cJSON_IsArray(token_ids) ||
        cJSON_GetArraySize(entries) != count || count < 2)
        return lc_fail(
            error, LC_ERROR_FORMAT,
            "prompt_logprobs has %d entries for %d tokens; it needs one each, and at least two",
            cJSON_GetArraySize(entries), (int)count);
    int64_t k = 1, listed = 0;
    for (const cJSON *entry = entries->child; entry; entry = entry->next) {
        k = lc_max(k, cJSON_GetArraySize(entry));
        listed += lc_max(1, cJSON_GetArraySize(entry));
    }
    if (count * k > MAX_PADDING * listed)
        return lc_fail(
            error, LC_ERROR_LIMIT,
            "an entry of prompt_logprobs exceeds the limit of %d times their mean length",
            MAX_PADDING);
    void *tokens, *ids, *logprobs;
    LC_TRY(add_array(record, lc_name_text(LC_NAME_TOKENS), LC_DTYPE_I64, (lc_shape){1, {count}},
                     &tokens, error));
    LC_TRY(add_array(record, lc_name_text(LC_NAME_TOP_IDS), LC_DTYPE_I64,
                     (lc_shape){2, {count - 1, k}}, &ids, error));
    LC_TRY(add_array(record, lc_name_text(LC_NAME_TOP_LOGPROBS), LC_DTYPE_F64,
                     (lc_shape){2, {count - 1, k}}, &logprobs, error));
    const cJSON *entry = entries->child, *id = token_ids->child;
    for (int64_t i = 0; entry && id; i++, entry = entry->next, id = id->next) {
        int64_t *token = (int64_t *)tokens + i;
        if (!lc_json_count(id, token))
            return lc_fail(error, LC_ERROR_FORMAT, "entry %d of prompt_token_ids is not a token id",
                           (int)i);
        if (i > 0 && read_entry(entry, *token, k, (int64_t *)ids + (i - 1) * k,
                                (double *)logprobs + (i - 1) * k, error) != LC_OK) {
            lc_prefix_error(error, "entry %d of prompt_logprobs", (int)i);
            return LC_ERROR_FORMAT;
        }
    }
    return LC_OK;
}

static lc_status add_prompt(lc_dump *dump, const cJSON *holder, const cJSON *reply,
                            lc_error *error) {
    const cJSON *entries = member(holder, "prompt_logprobs"),
                *ids = member(holder, "prompt_token_ids");
    if (!entries)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the reply has no prompt_logprobs by token id: add \"prompt_logprobs\": 20 "
                       "and \"return_token_ids\": true to a vLLM request");
    lc_record *record;
    LC_TRY(lc_dump_add_record(dump, &record, error));
    return read_prompt(entries, ids ? ids : member(reply, "prompt_token_ids"), record, error);
}

static lc_status add_reply(lc_dump *dump, const cJSON *reply, lc_error *error) {
    const cJSON *body = member(member(reply, "response"), "body"); /* a line of run-batch */
    reply = body ? body : reply;
    const cJSON *failure = member(reply, "error"), *choices = member(reply, "choices");
    const char *message = cJSON_GetStringValue(
        cJSON_IsString(failure) ? failure : member(failure ? failure : reply, "message"));
    if (message && !choices)
        return lc_fail(error, LC_ERROR_FORMAT, "the server answered with an error: %s", message);
    if (member(reply, "prompt_logprobs") || !cJSON_IsArray(choices) || !choices->child)
        return add_prompt(dump, reply, reply, error);
    for (const cJSON *choice = choices->child; choice; choice = choice->next)
        LC_TRY(add_prompt(dump, choice, reply, error));
    return LC_OK;
}

static lc_status add_document(lc_dump *dump, const char *text, size_t length, lc_error *error) {
    cJSON *document;
    LC_TRY(lc_parse_json(text, length, &document, error));
    lc_status status = LC_OK;
    for (const cJSON *reply = cJSON_IsArray(document) ? document->child : document;
         reply && status == LC_OK; reply = reply->next)
        status = add_reply(dump, reply, error);
    cJSON_Delete(document);
    return status;
}

static lc_status read_replies(lc_dump *dump, const lc_file *file, lc_error *error) {
    char *text;
    LC_TRY(lc_file_read_text(file, 0, file->size, &text, error));
    lc_status status = LC_OK;
    for (size_t at = 0, number = 1; at < (size_t)file->size && status == LC_OK; number++) {
        const size_t length = lc_measure_json(text + at, (size_t)file->size - at).length;
        status = add_document(dump, text + at, length, error);
        if (status != LC_OK && number > 1)
            lc_prefix_error(error, "reply %zu", number);
        at += length + strspn(text + at + length, " \t\r\n");
    }
    free(text);
    return status;
}

static lc_status read_json(lc_dump *dump, lc_file *file, const lc_read_options *options,
                           lc_error *error) {
    const int64_t length = lc_min(file->size, SNIFFED_BYTES);
    char *text;
    LC_TRY(lc_file_read_text(file, 0, length, &text, error));
    const json_kind kind = kind_of_json(text, (size_t)length);
    free(text);
    if (kind == REPLY)
        return read_replies(dump, file, error);
    dump->format = lc_format_name(LC_FORMAT_JSON);
    return lc_jsonl_reader.read(dump, file, options, error);
}

const lc_reader lc_vllm_reader = {LC_FORMAT_VLLM, recognises, read_json};
