/* Rows of listed tokens, which a reply can have gigabytes of. They go to a temporary file as they
 * are parsed, and are shown as two padded tensors. */
#ifndef LC_GOLDEN_REPLIES_LISTS_H
#define LC_GOLDEN_REPLIES_LISTS_H

#include "golden/archive/stored_array.h"

typedef struct lc_listed_token {
    int64_t id;
    double logprob;
} lc_listed_token;

typedef struct lc_listed_row {
    int64_t first, count; /* among the store's tokens */
    /* The token that came next: -1 where the reply does not say. Its value is listed only
     * if `has_own`, and need not be among the others. */
    lc_listed_token own;
    bool has_own;
} lc_listed_row;

typedef struct lc_listed_rows {
    lc_listed_row *items; /* for free() */
    size_t count;
} lc_listed_rows;

/* Starts zeroed but for the loader's dump. */
typedef struct lc_list_store {
    lc_loader loader;
    lc_file_range written;
    lc_listed_token *pending; /* for free() */
    int64_t pending_count, count;
} lc_list_store;

/* Starts an empty row. *row stays valid until the next one. */
lc_status lc_start_listed_row(const lc_list_store *store, lc_listed_rows *rows, lc_listed_row **row,
                              lc_error *error);

/* For the row that was started last. */
lc_status lc_list_token(lc_list_store *store, lc_listed_row *row, lc_listed_token token,
                        lc_error *error);

/* Adds the tokens of `more` that `row` lacks, and then its own one. */
lc_status lc_complete_listed_row(lc_list_store *store, lc_listed_row *row,
                                 const lc_listed_row *more, lc_error *error);

/* Adds `top_ids` and `top_logprobs`, in which a row ends early with ids of -1. */
lc_status lc_add_listed_tensors(lc_list_store *store, const lc_listed_rows *rows, lc_record *record,
                                lc_error *error);

#endif
