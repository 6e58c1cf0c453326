/* What a file format implements, and what it builds a dump with. Everything that was added to a
 * dump is freed with it, so a reader that fails cleans up only its own scratch. */
#ifndef LC_GOLDEN_READER_H
#define LC_GOLDEN_READER_H

#include "golden/dump.h"
#include "golden/formats.h"
#include "golden/io/file.h"

/* The first bytes of a file. */
typedef struct lc_file_head {
    char bytes[512]; /* zero past `length` */
    size_t length;
} lc_file_head;

typedef struct lc_reader {
    bool (*recognises)(const lc_file_head *head);
    /* Adds at least one record. Messages leave out the path. */
    lc_status (*read)(lc_dump *dump, lc_file *file, const lc_read_options *options,
                      lc_error *error);
} lc_reader;

extern const lc_reader lc_gguf_reader, lc_json_reader, lc_llama_base_reader, lc_npy_reader,
    lc_onnx_reader, lc_pickle_reader, lc_safetensors_reader, lc_zip_reader;

lc_status lc_read_file_head(const lc_file *file, lc_file_head *head, lc_error *error);

/* The name of the format that it reads. */
const char *lc_reader_name(const lc_reader *reader);

/* Finds the reader for a file, or says what the file is instead. */
lc_status lc_find_reader(const lc_file *file, const lc_reader **reader, lc_error *error);

/* The two halves of lc_dump_open(), for callers that look at the file in between: a pipe can be
 * opened only once. The file is dump->files[0]; a folder has no files yet. After the first
 * succeeds, close the dump. */
lc_status lc_dump_open_file(const char *location, lc_dump **dump, lc_error *error);
lc_status lc_dump_read_records(lc_dump *dump, const lc_read_options *options, lc_error *error);

/* Takes over `file`, also when it fails. */
lc_status lc_dump_add_file(lc_dump *dump, lc_file *file, lc_error *error);

/* *record stays valid until the next record is added. */
lc_status lc_dump_add_record(lc_dump *dump, lc_record **record, lc_error *error);

/* Forgets the records, and the notes on them. */
void lc_dump_clear_records(lc_dump *dump);

/* Notes an entry that cannot be read as a tensor, and why. */
void lc_dump_leave_out(lc_dump *dump, const char *name, const char *reason);

/* Under these names a comparison must not miss that there is something it cannot use. */
bool lc_must_be_array(const char *name);

/* Copies `name`. Takes over `source`, also when it fails. */
lc_status lc_record_add_tensor(lc_record *record, const char *name, const lc_shape *shape,
                               const lc_source *source, lc_error *error);
lc_status lc_record_add_metadata(lc_record *record, const char *key, const char *value,
                                 lc_error *error);

lc_status lc_record_add_count(lc_record *record, const char *key, int64_t count, lc_error *error);

/* Moves the files of `part`, which is about to be closed, to `dump`. */
lc_status lc_dump_take_files(lc_dump *dump, lc_dump *part, lc_error *error);

/* Moves a tensor of another record to `record`, under a new name. */
lc_status lc_record_take_tensor(lc_record *record, const char *name, lc_tensor *tensor,
                                lc_error *error);

/* Their metadata stays. */
void lc_record_swap_tensors(lc_record *record, lc_record *other);

/* For a record that is not part of a dump. */
void lc_record_free(lc_record *record);

/* Sorts `names`, and fails when one occurs twice. */
lc_status lc_check_unique_names(const char **names, size_t count, lc_error *error);

/* Tensors and metadata together. */
lc_status lc_check_record_names(const lc_record *record, lc_error *error);

/* As formats count: a complex number is one element, where a tensor has two. */
int64_t lc_stored_element_size(lc_dtype dtype);
bool lc_stored_shape_is_valid(const lc_shape *shape, lc_dtype dtype);

/* Fails when `shape` has no room for another axis. */
lc_status lc_add_axis(lc_shape *shape, int64_t size, lc_error *error);

#endif
