/* One side, as tensors under the keys by which they are paired. */
#ifndef LC_HOST_TENSORS_KEYED_H
#define LC_HOST_TENSORS_KEYED_H

#include "golden/quant/checkpoint.h"
#include "host/context.h"
#include "host/tensors/rules.h"

#include <logitcheck/tensors.h>

typedef struct lc_keyed {
    char *key;
    const lc_tensor *tensor;
    bool is_accounted_for; /* whoever pairs the keys is done with it */
} lc_keyed;

typedef struct lc_keyed_set {
    const char *label;
    lc_dump *dump;    /* NULL for arrays */
    lc_record arrays; /* the caller's */
    lc_dequantising decoding;
    int gpu;
    lc_keyed *items;
    size_t count, ignored_count;
} lc_keyed_set;

/* `set` starts zeroed. Close it whatever this returns. */
lc_status lc_open_keyed_set(lc_context *context, const lc_tensor_set *given, const char *label,
                            void *stream, lc_keyed_set *set, lc_error *error);
void lc_close_keyed_set(lc_keyed_set *set);

/* The two halves of lc_open_keyed_set(), for a caller that changes the tensors in between. */
lc_status lc_open_tensors(lc_context *context, const lc_tensor_set *given, const char *label,
                          void *stream, lc_keyed_set *set, lc_error *error);
lc_status lc_list_keys(lc_keyed_set *set, lc_error *error);

/* Adds a record that stays open, to a set that has only its label. */
lc_status lc_add_keys(const lc_record *record, lc_keyed_set *set, lc_error *error);

/* Renames the port's keys, drops the ignored ones and sorts the rest. */
lc_status lc_settle_keys(const lc_tensor_rules *rules, bool is_port, lc_keyed_set *set,
                         lc_error *error);

/* In a sorted set. NULL when there is none. */
lc_keyed *lc_find_key(const lc_keyed_set *set, const char *key);

/* As strcmp, but "layers.2" comes before "layers.10". */
int lc_compare_keys(const char *a, const char *b);

#endif
