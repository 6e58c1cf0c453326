/* The data that a pickle builds. Values form any graph, cycles included, and are freed together.
 * Strings, array data and long runs of numbers stay in files. */
#ifndef LC_GOLDEN_PICKLE_VALUE_H
#define LC_GOLDEN_PICKLE_VALUE_H

#include "golden/pickle/pickle.h"

typedef enum lc_value_kind {
    LC_VALUE_ABSENT, /* an unused memo slot, or an item past the end */
    LC_VALUE_NONE,
    LC_VALUE_BOOL,
    LC_VALUE_INTEGER,
    LC_VALUE_FLOAT,
    LC_VALUE_OPAQUE, /* harmless but not representable, such as a set */
    /* The kinds from here on have an object. */
    LC_VALUE_TEXT,
    LC_VALUE_BYTES,
    LC_VALUE_OLD_STRING, /* Python 2's, which may be text or bytes */
    LC_VALUE_TUPLE,
    LC_VALUE_LIST,
    LC_VALUE_DICT,
    LC_VALUE_RUN, /* an item of a list that stands for many numbers */
    LC_VALUE_GLOBAL,
    LC_VALUE_DTYPE,
    LC_VALUE_STORAGE,
    LC_VALUE_ARRAY
} lc_value_kind;

typedef struct lc_value {
    lc_value_kind kind;
    union {
        int64_t integer; /* also a bool */
        double real;
        const char *what; /* of an opaque value: "it is a set" */
        struct lc_object *object;
    };
} lc_value;

typedef struct lc_values {
    lc_value *items;
    size_t count, capacity;
} lc_values;

typedef struct lc_pickled_type {
    lc_dtype dtype;
    bool is_supported, is_big_endian;
    char name[32];
} lc_pickled_type;

typedef struct lc_pickled_array {
    lc_pickled_type type;
    lc_stored_array stored;
    lc_value storage_key; /* text for a tensor, whose bytes are looked up later */
    bool is_numpy_scalar, is_complete;
} lc_pickled_array;

typedef struct lc_pickle lc_pickle;

/* What stands in for calling a global. */
typedef lc_status lc_builder(lc_pickle *pickle, lc_value arguments, lc_value *result,
                             lc_error *error);

/* Only as much is allocated as its kind needs. */
typedef struct lc_object {
    struct lc_object *older;
    lc_value_kind kind;
    bool takes_state; /* a dict that stands for an object, whose entries may come as its state */
    union {
        lc_file_range range; /* a string of any kind */
        lc_values values;    /* a tuple, a list, or a dict's keys and values in turn */
        struct {
            lc_file_range range; /* of int64 or double */
            lc_value_kind kind;
        } run;
        struct {
            const char *name;
            lc_builder *build; /* NULL when it can only be passed around */
        } global;
        lc_pickled_type type;
        lc_pickled_array array; /* also a storage, as an array of one axis */
    };
} lc_object;

struct lc_pickle {
    lc_loader *loader;
    lc_object *newest;
    int64_t bytes_used;
    int64_t steps_left; /* for all work that the memo can make a pickle repeat */
    lc_values storages; /* every mention of one */
};

#define lc_bad_pickle(error, what) lc_fail(error, LC_ERROR_FORMAT, "bad pickle: %s", what)

lc_pickle lc_start_pickle(lc_loader *loader, int64_t size);
void lc_free_pickle(lc_pickle *pickle);

/* Both count towards the limits of one pickle. */
lc_status lc_pickle_use_memory(lc_pickle *pickle, size_t bytes, lc_error *error);
lc_status lc_pickle_use_steps(lc_pickle *pickle, int64_t steps, lc_error *error);

/* For the kinds that have an object, which starts zeroed. */
lc_status lc_new_value(lc_pickle *pickle, lc_value_kind kind, lc_value *value, lc_error *error);
lc_status lc_push_value(lc_pickle *pickle, lc_values *values, lc_value value, lc_error *error);

static inline bool lc_is_plain_number(lc_value_kind kind) {
    return kind == LC_VALUE_BOOL || kind == LC_VALUE_INTEGER || kind == LC_VALUE_FLOAT;
}

static inline bool lc_is_sequence(lc_value value) {
    return value.kind == LC_VALUE_TUPLE || value.kind == LC_VALUE_LIST;
}

static inline bool lc_is_string(lc_value value) {
    return value.kind == LC_VALUE_TEXT || value.kind == LC_VALUE_BYTES ||
           value.kind == LC_VALUE_OLD_STRING;
}

static inline size_t lc_item_count(lc_value sequence) {
    return lc_is_sequence(sequence) ? sequence.object->values.count : 0;
}

static inline lc_value lc_item(lc_value sequence, size_t index) {
    return index < lc_item_count(sequence) ? sequence.object->values.items[index]
                                           : (lc_value){.kind = LC_VALUE_ABSENT};
}

/* A name, a key or a code. */
typedef struct lc_word {
    char text[1024];
} lc_word;

/* Fails unless `value` is a string that fits and has no NUL. */
lc_status lc_read_word(lc_value value, lc_word *word, lc_error *error);

/* From a sequence of integers that are not negative. */
lc_status lc_read_sizes(lc_value value, lc_shape *shape, lc_error *error);

#endif
