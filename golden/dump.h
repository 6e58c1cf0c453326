/* A file of any supported format, or a folder of them, opened as records of named tensors. Tensor
 * data stays in the file until its source is read. */
#ifndef LC_GOLDEN_DUMP_H
#define LC_GOLDEN_DUMP_H

#include "core/tensor.h"
#include "core/text.h"

typedef struct lc_metadata {
    const char *key, *value;
} lc_metadata;

/* One prompt of a JSONL file, or all of a file in another format. */
typedef struct lc_record {
    lc_tensor *tensors; /* in file order, with unique names */
    size_t tensor_count;
    lc_metadata *metadata; /* safetensors metadata; a JSON record's strings, such as "prompt" */
    size_t metadata_count;
} lc_record;

typedef struct lc_dump {
    char *path;
    char *selected;     /* the NAME of FILE:NAME, or NULL */
    char *part;         /* which of several dumps in the file this is, or NULL */
    const char *format; /* such as "safetensors", "npy", "json" or "raw" */
    lc_record *records; /* at least one */
    size_t record_count;
    lc_messages notes;    /* what a report should tell the user about how the file was read */
    lc_messages left_out; /* names of the entries that cannot be read as tensors */
    struct lc_file **files;
    size_t file_count;
    size_t null_count;     /* JSON members that were null, and so became nothing */
    bool is_last_row_dump; /* llama.cpp's: one row of logits, for the end of its tokens */
} lc_dump;

typedef struct lc_read_options {
    int threads;    /* at least 1 */
    bool map_files; /* see lc_options */
    lc_dtype raw_dtype;
    lc_shape raw_shape; /* of rank 0 unless files of no known format are to be read as raw */
} lc_read_options;

/* `location` is FILE or FILE:NAME; a file whose own name has a colon wins. The format is
 * recognised by content. Errors name the file, here and when a tensor is read later. */
lc_status lc_dump_open(const char *location, const lc_read_options *options, lc_dump **dump,
                       lc_error *error);

/* Fails when a file has changed since it was opened. Call it after the last read, since a
 * mapped file that is cut short or rewritten can yield wrong values without any error. */
lc_status lc_dump_check_unchanged(const lc_dump *dump, lc_error *error);

/* Lets go of all mapped pages that nobody holds. Each file otherwise keeps its last few. */
void lc_dump_drop_pages(const lc_dump *dump);

/* Puts the path before a failure's message unless a source has done so. Returns `status`. */
lc_status lc_dump_name_failure(const lc_dump *dump, lc_status status, lc_error *error);

/* Closing NULL is harmless. */
void lc_dump_close(lc_dump *dump);

/* Both return NULL when there is none. */
const lc_tensor *lc_record_tensor(const lc_record *record, const char *name);
const char *lc_record_metadata(const lc_record *record, const char *key);

/* The tensor that the user means: the dump's selected name, else the first of `usual_names`
 * (which ends in NULL) that the record holds, else its only tensor. No other tensor stands in
 * for one that was left out. The error lists what the record does hold. */
lc_status lc_dump_pick(const lc_dump *dump, const lc_record *record, const char *const *usual_names,
                       const lc_tensor **tensor, lc_error *error);

#endif
