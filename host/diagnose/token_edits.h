/* The fewest edits that turn the golden's prompt into the port's. */
#ifndef LC_HOST_DIAGNOSE_TOKEN_EDITS_H
#define LC_HOST_DIAGNOSE_TOKEN_EDITS_H

#include "golden/json/tokenizer.h"
#include "host/diagnose/walk.h"

typedef struct lc_token_pair {
    const lc_walk *walk;
    lc_token_list golden, port;
    const lc_tokenizer *tokenizer; /* may be NULL */
} lc_token_pair;

/* Fills the result's edits, for lists that differ. Prompts that have little in common get one. */
void lc_find_token_edits(const lc_token_pair *pair);

/* Appends the raw text of the tokens. One that the tokenizer lacks becomes <ID>. */
void lc_spell_tokens(const lc_tokenizer *tokenizer, lc_token_list tokens, lc_text *text);

#endif
