#include "golden/json/tokenizer.h"

#include "core/memory.h"
#include "core/text.h"
#include "golden/json/json_document.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SENTENCEPIECE_SPACE "\xe2\x96\x81"

typedef struct token {
    int64_t id;
    size_t start, length; /* in the tokenizer's bytes */
} token;

struct lc_tokenizer {
    token *tokens; /* by id, and for one id in order of definition */
    size_t count;
    lc_text bytes;
};

/* Appends the bytes that a vocabulary entry stands for. */
typedef void (*piece_decoder)(lc_text *bytes, const char *piece);

/* Byte-level BPE shows a printable Latin-1 byte as itself, and the other 68 as U+0100 and up.
 * Returns -1 for a code point that stands for no byte. */
static int byte_of_code_point(uint32_t code_point) {
    if (code_point < 0x100)
        return (int)code_point;
    const int rank = (int)code_point - 0x100;
    if (rank <= ' ')
        return rank;
    if (rank < 67)
        return 0x7f + rank - (' ' + 1);
    return rank == 67 ? 0xad : -1;
}

static void decode_byte_level(lc_text *bytes, const char *piece) {
    for (const char *end = piece + strlen(piece); piece < end;) {
        uint32_t code_point;
        size_t length = lc_utf8_decode(piece, (size_t)(end - piece), &code_point);
        const int byte = length ? byte_of_code_point(code_point) : -1;
        length += length == 0;
        if (byte >= 0)
            lc_text_append(bytes, &(char){(char)byte}, 1);
        else
            lc_text_append(bytes, piece, length);
        piece += length;
    }
}

static void decode_sentencepiece(lc_text *bytes, const char *piece) {
    if (strlen(piece) == 6 && strncmp(piece, "<0x", 3) == 0 && isxdigit((uint8_t)piece[3]) &&
        isxdigit((uint8_t)piece[4]) && piece[5] == '>') {
        lc_text_append(bytes, &(char){(char)strtol(piece + 3, NULL, 16)}, 1);
        return;
    }
    for (const char *space; (space = strstr(piece, SENTENCEPIECE_SPACE));) {
        lc_text_append(bytes, piece, (size_t)(space - piece));
        lc_text_add(bytes, " ");
        piece = space + strlen(SENTENCEPIECE_SPACE);
    }
    lc_text_add(bytes, piece);
}

static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

/* A step may be a sequence of steps. The nesting limit bounds the recursion. */
static bool has_byte_level_step(const cJSON *step) {
    const char *type = cJSON_GetStringValue(member(step, "type"));
    if (type && strcmp(type, "ByteLevel") == 0)
        return true;
    for (const cJSON *child = step ? step->child : NULL; child; child = child->next)
        if (has_byte_level_step(child))
            return true;
    return false;
}

static lc_status add_token(lc_tokenizer *tokenizer, int64_t id, const char *piece,
                           piece_decoder decode, lc_error *error) {
    if (id < 0 || !piece)
        return lc_fail(error, LC_ERROR_FORMAT, "a token lacks its id or its text");
    if (id >= LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_LIMIT, "a token id exceeds the vocabulary limit of 2^24");
    token *tokens = lc_grow(tokenizer->tokens, tokenizer->count, sizeof *tokens);
    if (!tokens)
        return lc_out_of_memory(error);
    tokenizer->tokens = tokens;
    lc_text *bytes = &tokenizer->bytes;
    const size_t start = bytes->length;
    decode(bytes, piece);
    tokens[tokenizer->count++] = (token){id, start, bytes->length - start};
    lc_text_append(bytes, "", 1);
    return bytes->failed ? lc_out_of_memory(error) : LC_OK;
}

static int64_t id_or_negative(const cJSON *item) {
    int64_t id;
    return lc_json_count(item, &id) ? id : -1;
}

static int compare_tokens(const void *left, const void *right) {
    const token *a = left, *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static lc_status read_tokens(lc_tokenizer *tokenizer, const cJSON *document, lc_error *error) {
    const cJSON *vocab = member(member(document, "model"), "vocab");
    if (!vocab || !vocab->child)
        return lc_fail(error, LC_ERROR_FORMAT, "not a tokenizer.json: it has no model.vocab");
    const bool is_byte_level = has_byte_level_step(member(document, "decoder")) ||
                               has_byte_level_step(member(document, "pre_tokenizer"));
    const piece_decoder decode = is_byte_level ? decode_byte_level : decode_sentencepiece;

    /* Unigram lists [piece, score] in order of id; the other models map each piece to its id. */
    const bool is_list = cJSON_IsArray(vocab);
    int64_t position = 0;
    for (const cJSON *item = vocab->child; item; item = item->next, position++)
        LC_TRY(add_token(tokenizer, is_list ? position : id_or_negative(item),
                         is_list ? cJSON_GetStringValue(item->child) : item->string, decode,
                         error));

    const cJSON *added = member(document, "added_tokens");
    for (const cJSON *item = added ? added->child : NULL; item; item = item->next)
        LC_TRY(add_token(tokenizer, id_or_negative(member(item, "id")),
                         cJSON_GetStringValue(member(item, "content")), lc_text_add, error));
    qsort(tokenizer->tokens, tokenizer->count, sizeof *tokenizer->tokens, compare_tokens);
    return LC_OK;
}

lc_status lc_tokenizer_open(const char *path, lc_tokenizer **tokenizer, lc_error *error) {
    *tokenizer = NULL;
    char in_folder[PATH_MAX + 16];
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        snprintf(in_folder, sizeof in_folder, "%s/tokenizer.json", path);
        path = in_folder;
    }
    cJSON *document;
    LC_TRY(lc_load_json(path, &document, error));
    lc_tokenizer *opened = lc_allocate(1, sizeof *opened);
    const lc_status status =
        opened ? read_tokens(opened, document, error) : lc_out_of_memory(error);
    cJSON_Delete(document);
    if (status != LC_OK) {
        lc_prefix_error(error, "%s", path);
        lc_tokenizer_close(opened);
        return status;
    }
    *tokenizer = opened;
    return LC_OK;
}

const char *lc_token_bytes(const lc_tokenizer *tokenizer, int64_t id, size_t *length) {
    /* Finds the last definition, so that an added token overrides the vocabulary. */
    size_t low = 0, high = tokenizer->count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        if (tokenizer->tokens[middle].id <= id)
            low = middle;
        else
            high = middle;
    }
    const token *found = &tokenizer->tokens[low];
    *length = found->id == id ? found->length : 0;
    return found->id == id ? tokenizer->bytes.data + found->start : NULL;
}

int64_t lc_token_id(const lc_tokenizer *tokenizer, const char *text) {
    const size_t length = strlen(text);
    for (size_t i = tokenizer->count; i-- > 0;) {
        const token *each = &tokenizer->tokens[i];
        if (each->length == length &&
            memcmp(tokenizer->bytes.data + each->start, text, length) == 0)
            return each->id;
    }
    return -1;
}

void lc_tokenizer_close(lc_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    free(tokenizer->tokens);
    lc_text_free(&tokenizer->bytes);
    free(tokenizer);
}
