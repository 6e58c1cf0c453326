/* The text of each token id, from a Hugging Face tokenizer.json. */
#ifndef LC_GOLDEN_JSON_TOKENIZER_H
#define LC_GOLDEN_JSON_TOKENIZER_H

#include <logitcheck/base.h>

typedef struct lc_tokenizer lc_tokenizer;

/* `path` is the file, or a model folder that holds it. */
lc_status lc_tokenizer_open(const char *path, lc_tokenizer **tokenizer, lc_error *error);

/* The bytes that the token decodes to, or NULL for an unknown id. They are untrusted, and may
 * hold a NUL or only part of a UTF-8 sequence. */
const char *lc_token_bytes(const lc_tokenizer *tokenizer, int64_t id, size_t *length);

/* The highest id that decodes to `text`, so an added token's if there is one; or -1. */
int64_t lc_token_id(const lc_tokenizer *tokenizer, const char *text);

/* Closing NULL is harmless. */
void lc_tokenizer_close(lc_tokenizer *tokenizer);

#endif
