/* Tells apart the formats that are written in JSON, and hands a file to the reader of its kind. */
#include "golden/json/json_document.h"
#include "golden/json/readers.h"

#include <stdlib.h>
#include <string.h>

/* How far into a file a key is looked for: past the text and ids of the longest prompt. */
#define SNIFFED_BYTES (8 << 20)

/* A later one is shown by more particular keys, and outranks an earlier one. */
typedef enum json_kind {
    UNTOLD,
    LIKELY_REPLY,
    LIKELY_DUMP,
    REPLY,
    DUMP,
    POLYGRAPHY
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
        {DUMP, "\"logits\" : ["},
        {DUMP, "\"hidden_states\" : ["},
        {DUMP, "\"top_ids\" : ["},
        {POLYGRAPHY, "\"lst\" : [ ["},
        {REPLY, "\"prompt_logprobs\" :"},
        {REPLY, "\"completion_probabilities\" :"},
        {REPLY, "\"tokens_evaluated\" :"},
        {LIKELY_DUMP, "\"tokens\" : ["},
        {LIKELY_DUMP, "\"input_ids\" : ["},
        {LIKELY_REPLY, "\"choices\" : [ {"},
        {LIKELY_REPLY, "\"meta_info\" : {"},
        {LIKELY_REPLY, "\"custom_id\" :"},
        {LIKELY_REPLY, "\"error\" : {"},
        {LIKELY_REPLY, "\"error\" : \""},
        {LIKELY_REPLY, "\"object\" : \"error\""},
    };
    for (size_t i = 0; i < LC_COUNT_OF(marks); i++)
        if (starts_like(text, marks[i].pattern))
            return marks[i].kind;
    return UNTOLD;
}

/* The base64 spells the magic of a .npy file, or of torch.save's zip archive. */
static bool starts_encoded_array(const char *text) {
    return starts_like(text, "\"polygraphy_class\" :") ||
           starts_like(text, "\"array\" : \"k05VTVBZ") || starts_like(text, "\"tensor\" : \"UEsDB");
}

/* By the first object's own keys, since a golden may carry a question's "choices". Polygraphy's
 * inputs have any keys, and are known by their first value. */
static json_kind kind_of_json(const char *text, size_t length) {
    const char *const end = text + length;
    text += lc_byte_order_mark_length(text, length);
    text += strspn(text, "[ \t\r\n");
    if (*text != '{')
        return DUMP;
    json_kind kind = UNTOLD;
    text++;
    for (int64_t depth = 1; depth > 0 && kind < DUMP && text < end;) {
        const json_kind told = *text == '"' && depth == 1 ? kind_of_member(text) : UNTOLD;
        kind = told > kind ? told : kind;
        if (depth == 2 && kind == UNTOLD && *text == '"' && starts_encoded_array(text))
            return POLYGRAPHY;
        depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
        text = *text == '"' ? lc_skip_json_string(text, end) : text + 1;
    }
    return kind == LIKELY_REPLY ? REPLY : kind;
}

static bool recognises(const lc_file_head *head) {
    /* The header length of a safetensors file can start with a bracket, but has zero bytes. */
    if (memchr(head->bytes, '\0', (size_t)lc_min((int64_t)head->length, 8)))
        return false;
    const char *text = head->bytes + lc_byte_order_mark_length(head->bytes, head->length);
    while (lc_is_json_space(*text))
        text++;
    const bool is_all_space = text == head->bytes + sizeof head->bytes - 1;
    return *text == '{' || *text == '[' || is_all_space;
}

static lc_status read_json(lc_dump *dump, lc_file *file, const lc_read_options *options,
                           lc_error *error) {
    (void)options;
    const int64_t length = lc_min(file->size, SNIFFED_BYTES);
    char *text;
    LC_TRY(lc_file_read_text(file, 0, length, &text, error));
    const json_kind kind = kind_of_json(text, (size_t)length);
    free(text);
    return lc_json_walk(file,
                        kind == REPLY        ? lc_read_replies
                        : kind == POLYGRAPHY ? lc_read_polygraphy
                                             : lc_read_jsonl,
                        dump, error);
}

const lc_reader lc_json_reader = {recognises, read_json};
