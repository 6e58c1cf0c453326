/* What a server's reply says, in terms that all servers share. parse.c fills it, and records.c
 * makes records of it. */
#ifndef LC_GOLDEN_REPLIES_REPLY_H
#define LC_GOLDEN_REPLIES_REPLY_H

#include "golden/json/json_array.h"
#include "golden/replies/lists.h"

/* A later one is shown by more particular keys, and outranks an earlier one. */
typedef enum lc_dialect {
    LC_OPENAI,
    LC_VLLM,
    LC_LLAMA_SERVER,
    LC_SGLANG,
    LC_TRTLLM
} lc_dialect;

typedef struct lc_ids {
    int64_t *items;
    size_t count;
} lc_ids;

/* A server may give a row in up to three lists. */
typedef struct lc_scores {
    lc_listed_rows top;    /* the likeliest tokens */
    lc_listed_rows own;    /* the token that came next */
    lc_listed_rows chosen; /* those that the request named */
} lc_scores;

/* A reply, or one of its choices, whose fields then stand before the reply's. */
typedef struct lc_reply {
    lc_dialect dialect;
    lc_ids prompt_ids, generated_ids;
    lc_ids spelled_ids; /* one for each entry of `generated`; -1 where it is spelled as text */
    int64_t prompt_count, generated_count; /* 0 where they are not given */
    lc_scores prompt, generated; /* entry i scores token i, so the prompt's first is empty */
    lc_json_index logits;        /* of the whole prompt; without marks where there are none */
    char *message;               /* of an error */
    bool lacks_ids, has_sampled_probabilities;
    struct lc_reply *choices;
    size_t choice_count;
} lc_reply;

/* `reply` starts zeroed. Free it whatever this returns. */
lc_status lc_parse_reply(lc_json_cursor *cursor, lc_list_store *store, lc_reply *reply,
                         lc_error *error);
void lc_free_reply(lc_reply *reply);

#endif
